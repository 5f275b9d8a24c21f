"""From the arguments that a model wrote to a call that can run, or to a correction."""

import json
import re
from itertools import zip_longest
from typing import Any

from lca_core.config.nesting import MAX_DEPTH
from lca_core.llm.parsing import formats, literals
from lca_core.llm.parsing.draft import CUT_OFF, PartialCall
from lca_core.llm.parsing.literals import Malformed, Unfinished
from lca_core.llm.parsing.offered import Offered
from lca_core.protocol.messages import Json, ToolCall, new_call_id
from lca_core.protocol.text import fix_surrogates

MOST_CALLS = 200

_FENCE = re.compile(r"\s*```\w*")
_BETWEEN = re.compile(rf"(?:[\s,;}}]|```|{formats.CLOSER})*+")


def native(partial: PartialCall, offered: Offered, cut_off: bool) -> list[ToolCall]:
    """Several, if the server ran calls together. `cut_off` is for the last call of a reply that did not end well."""
    call_id, name = fix_surrogates(partial.id), offered.name(partial.name)
    try:
        values = _candidates(partial.arguments, repair=not cut_off)
        if cut_off and (partial.parsed or not values):
            raise Unfinished
    except Malformed as error:
        return [refused(name, error, call_id)]
    if partial.parsed:
        values = [value for value, later in zip_longest(values, values[1:]) if not _grew(value, later, MAX_DEPTH)]
    calls: list[ToolCall] = []
    for value in values or [{}]:
        call = finished(name, value, offered, "" if calls else call_id, repair=not cut_off)
        if not any((call.name, call.arguments) == (earlier.name, earlier.arguments) for earlier in calls):
            calls.append(call)
    return calls


def finished(name: str, value: Any, offered: Offered, call_id: str = "", repair: bool = True) -> ToolCall:
    name = offered.name(name)
    try:
        for _ in range(4):
            if isinstance(value, str):  # Encoded twice.
                if len(inner := _values(value, repair)) > 1:
                    break
                value = inner[0] if inner else {}
            elif isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
                value = value[0]
            elif key := _wrapper(name, value, offered):
                name, value = name or offered.name(str(value.get("name", ""))), value[key]
            else:
                break
        if not isinstance(value, dict | None):
            raise Malformed("they are not an object")
        return ToolCall(call_id or new_call_id(), name, _cleaned(value or {}, MAX_DEPTH))
    except Malformed as error:
        return refused(name, error, call_id)


def refused(name: str, error: Malformed, call_id: str = "") -> ToolCall:
    problem = fix_surrogates(f"The arguments are not a valid JSON object ({error}). Send the call again.")
    return ToolCall(call_id or new_call_id(), name, {}, CUT_OFF if isinstance(error, Unfinished) else problem)


def _candidates(pieces: list[str], repair: bool) -> list[Any]:
    """The pieces joined, or else the last alone, if it is a longer copy of what came before it."""
    try:
        return _values("".join(pieces), repair)
    except Malformed:
        *earlier, last = [piece for piece in pieces if piece.strip() != "{}"] or [""]
        cumulative = all(map(str.startswith, [*earlier[1:], last], earlier))
        if repair and earlier and (cumulative or last.startswith("".join(earlier))):
            return _values(last, repair)
        raise


def _values(text: str, repair: bool) -> list[Any]:
    """Every value in the text but the empty ones, which servers send as placeholders."""
    values: list[Any] = []
    at = fence.end() if (fence := _FENCE.match(text)) else literals.skip_space(text, 0)
    for _ in range(MOST_CALLS):
        if at == len(text):
            return values
        value, at = literals.read(text, at, repair)
        at = between.end() if (between := _BETWEEN.match(text, at)) else at
        if text[at : at + 1] not in ("", "{") and value not in ({}, None, ""):
            raise Malformed(f"unexpected {text[at : at + 20]!r} after their end")
        if value not in ({}, [], None, ""):
            values.append(value)
    raise Malformed("there are too many of them")


def _grew(value: Any, later: Any, depth: int) -> bool:
    """Whether the one is an earlier state of the other, from a server that streams its parse so far."""
    if depth and isinstance(value, dict) and isinstance(later, dict):
        return all(
            key in later and (item == later[key] or _grew(item, later[key], depth - 1)) for key, item in value.items()
        )
    return isinstance(value, str | list) and type(later) is type(value) and later[: len(value)] == value


def _wrapper(name: str, value: Any, offered: Offered) -> str:
    """The key under which the real arguments are, if they were wrapped as a whole call is."""
    if not isinstance(value, dict) or len(keys := value.keys() - {"name"}) != 1:
        return ""
    key: str = keys.pop()
    properties = offered.properties(name)
    if key not in formats.ARGUMENT_KEYS or key in properties:
        return ""
    if name and (not properties or offered.name(str(value.get("name", name))) != name):
        # A tool that lists no properties may take anything.
        return key if key == "arguments" and value[key] in ({}, "{}") else ""
    inner = value[key]
    return key if isinstance(inner, dict) or (isinstance(inner, str) and inner.startswith("{")) else ""


def _cleaned(value: Any, depth: int) -> Any:
    if not depth:
        raise Malformed(literals.TOO_DEEP)
    if isinstance(value, dict):
        return {fix_surrogates(key): _cleaned(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, depth - 1) for item in value]
    if isinstance(value, float) and value in (float("inf"), float("-inf")):
        return str(value)
    return fix_surrogates(value) if isinstance(value, str) else value


def likeness(arguments: Json) -> str:
    """Equal for two readings of one call, which differ in types and in the space around values."""
    texts = {key: value.strip() if isinstance(value, str) else json.dumps(value) for key, value in arguments.items()}
    return json.dumps(texts, sort_keys=True)
