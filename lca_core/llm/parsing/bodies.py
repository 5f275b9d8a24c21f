"""The calls that follow a marker: JSON, Python, or an element for each argument."""

import re
from typing import Any

from lca_core.llm.parsing import formats, literals
from lca_core.llm.parsing.literals import Malformed, Unfinished, skip_space
from lca_core.llm.parsing.markers import Found, markers
from lca_core.llm.parsing.offered import Offered, typed
from lca_core.protocol.messages import Json

Written = list[tuple[str, Any]]
"""Names and arguments."""

_MOST_ITEMS = 200
_BOOKKEEPING = {"id", "type", "index", "tool_call_id"}
_CLOSER = re.compile(formats.CLOSER)
_FENCE = re.compile(r"\s*```\w*")
_FENCE_END = re.compile(r"\s*```(?!\w)")
_ENDING = re.compile(rf"(?:[\s}}]*+(?:{formats.CLOSER}))*+")
_NEXT_OBJECT = re.compile(r"""\s*+[;,]?\s*+(?=\{\s*["']?(?:name|tool|type|function))""")
_FUNCTION = re.compile(r"[\s,;]*+(print\()?([\w.-]+)(?=\()")
_REMNANT = re.compile(rf"""["']\s*+\}}|{formats.CLOSER}""")
_ELEMENT_END = re.compile("|".join(style.closer for style in formats.PARAMETERS))
_NAME = re.compile(rf"""["']?(?:{"|".join(formats.NAME_KEYS)})["']?\s*:\s*["']([^"'\n]{{1,100}})["']""")


def read(text: str, found: Found, fenced: bool, offered: Offered) -> tuple[Written, int]:
    """The calls, and where their markup ends. `fenced` says that the head opened a fence. Raises Malformed."""
    at = found.end
    if fence := _FENCE.match(text, at):
        at, fenced = fence.end(), True
    at = skip_space(text, at)
    if found.name:
        arguments, at = _arguments(text, at, offered.properties(found.name))
        calls = [(found.name, arguments)]
    elif text[at : at + 100].lstrip("[ \t\r\n").startswith("{"):
        calls, at = _objects(text, at, found.format.explicit)
    else:
        calls, at = _python(text, at)
    if fenced and (fence := _FENCE_END.match(text, at)):
        at = fence.end()
    if (ending := _ENDING.match(text, at)) and ending[0]:
        at = ending.end()
    if remnant := (_ELEMENT_END if ending and ending[0] else _REMNANT).search(text, at, markers(True).next(text, at)):
        # An unescaped quote or tag made a value, and the call, seem to end early.
        raise Malformed(f"unexpected {text[at : min(remnant.end(), at + 20)]!r} after their end")
    return calls, at


def name_of(text: str, found: Found) -> str:
    """As far as it can be told of a call that cannot be read."""
    inside = _NAME.search(text, found.end, found.end + 200)
    return found.seen or (inside[1] if inside else "")


def has_body(text: str, found: Found) -> bool:
    return text.startswith(tuple("{[(<"), skip_space(text, found.end)) or bool(_CLOSER.search(text, found.end))


def _arguments(text: str, at: int, properties: Json) -> tuple[Any, int]:
    if _CLOSER.match(text, at):
        return {}, at
    for style in formats.PARAMETERS:
        if re.compile(style.opener).match(text, at):
            return _elements(text, at, style, properties)
    if text.startswith("<", at) and text.find("</", at, len(text) - 8) < 0:
        raise Unfinished
    return literals.read_keywords(text, at) if text.startswith("(", at) else literals.read(text, at)


def _elements(text: str, at: int, style: formats.Parameter, properties: Json) -> tuple[Json, int]:
    opener, arguments = re.compile(style.opener), {}
    while element := opener.match(text, at):
        end, at = _element_end(text, element.end(), style)
        value = text[element.end() : end]
        if style.own_lines:
            newline = "\r\n" if value.startswith("\r\n") else "\n"
            value = value[len(newline) :].removesuffix(newline) if value.startswith(newline) else value
        stated = {"true": {"type": "string"}, "false": {"type": "object"}}.get(element.groupdict().get("string") or "")
        if (key := element["key"]) in arguments:
            raise Malformed(f"{key} is given twice")
        arguments[key] = typed(value, properties.get(key) or stated)
    return arguments, at


def _element_end(text: str, at: int, style: formats.Parameter) -> tuple[int, int]:
    """Where a value ends and the next tag begins. Values are not escaped, so they may hold these same tags."""
    opener, nested = re.compile(style.opener), 0
    for tag in re.compile(f"{style.opener}|(?P<closer>{style.closer})").finditer(text, at):
        if not tag["closer"]:
            nested += 1
        elif nested:
            nested -= 1
        elif opener.match(text, after := skip_space(text, tag.end())) or _CLOSER.match(text, after):
            return tag.start(), after
    if any(closer.end() == len(text.rstrip()) for closer in list(_CLOSER.finditer(text, at))[-1:]):
        raise Malformed("a parameter is not closed")
    raise Unfinished


def _objects(text: str, at: int, explicit: bool) -> tuple[Written, int]:
    calls: Written = []
    for _ in range(_MOST_ITEMS):
        value, at = literals.read(text, at)
        if isinstance(value, dict) and len(value) == 1:
            value = value.get("tool_calls") or value.get("tool_call") or value
        calls += [_call(item, explicit) for item in (value if isinstance(value, list) else [value])]
        if not (following := _NEXT_OBJECT.match(text, at)):
            break
        at = following.end()
    return calls, at


def _call(item: Any, explicit: bool) -> tuple[str, Any]:
    if not isinstance(item, dict):
        raise Malformed("the call is not an object")
    if isinstance(item.get("function"), dict):
        item = item["function"]
    name_key = next((key for key in formats.NAME_KEYS if isinstance(item.get(key), str)), "")
    rest = {key: value for key, value in item.items() if key != name_key}
    key = next((key for key in formats.ARGUMENT_KEYS if key in rest), None)
    if key and rest.keys() - _BOOKKEEPING == {key}:
        return item.get(name_key, ""), rest[key]
    if key in ("arguments", "parameters") or not explicit:
        raise Malformed('a call has a "name", its "arguments" and nothing else')
    return item.get(name_key, ""), rest


def _python(text: str, at: int) -> tuple[Written, int]:
    listed = text.startswith("[", at)
    at += listed
    calls: Written = []
    while function := _FUNCTION.match(text, at):
        arguments, at = literals.read_keywords(text, function.end())
        at += bool(function[1]) and text.startswith(")", at)
        calls.append((function[2], arguments))
    if calls and not listed:
        return calls, at
    at = skip_space(text, at + text.startswith(",", at))
    if calls and text.startswith("]", at):
        return calls, at + 1
    raise Malformed("this is no list of calls") if text.find("]", at) >= 0 else Unfinished()
