"""Reading what a person or a model wrote into a pydantic model, with errors that say where and why."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from lca_core.config.layer import FIX_HINT, ConfigNode, normalize_key
from lca_core.llm.parsing import literals
from lca_core.protocol.errors import SettingsError

Location = Sequence[str | int]
"""The keys and indexes that lead to a value."""

_MAX_JSON_CANDIDATES = 50
_MEANT_AS_JSON = re.compile(r"""[{\[]\s*["'{]""")
_REASONS = {"missing": "is missing", "model_type": "should hold lines of the form `key: value`"}


class SchemaError(ValueError):
    def __init__(self, reason: str, *location: str | int) -> None:
        super().__init__(reason)
        self.location: Location = location


class UnknownNameError(SchemaError):
    """A key, a tool or an agent that does not exist."""


class LenientModel(BaseModel):
    """Keys may be in any case, with or without `_` and `-`. One that is left empty counts as missing."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        aliases = {}
        for name, field in cls.model_fields.items():
            alias = field.alias or to_camel(name)
            aliases[normalize_key(name)] = alias
            aliases[normalize_key(alias)] = alias
        normalized = {}
        for key, value in given.items():
            alias = aliases.get(normalize_key(str(key)), "")
            if not alias and cls.model_config["extra"] == "forbid":
                raise _unknown_key(key, aliases)
            if alias and value is not None:
                normalized[alias] = value
        return normalized

    @classmethod
    def parse(cls, given: object) -> Self:
        """Validate a value. Raises SchemaError."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise _schema_error(error.errors()[0]) from None


def with_line_number(error: SchemaError, source: str, document: ConfigNode) -> SettingsError:
    """Say on which line of a YAML document an error is."""
    node = document
    for part in error.location:
        if isinstance(part, str):
            members = {normalize_key(key): member for key, member in node.members}
            node = members.get(normalize_key(part), node)
        elif part < len(node.items):
            node = node.items[part]
    reason = str(error)
    if not reason.endswith("?"):
        reason += "."
    return SettingsError(f"{source}, line {node.line or 1}: {reason}", FIX_HINT, line=node.line or 1)


def extract_json(text: str, openers: str = "{[") -> Any:
    """Return the longest JSON value in a model's reply, whatever prose or fence is around it. None if there is none."""
    value, _ = max(_json_values(text, openers), key=lambda found: found[1], default=(None, 0))
    return value


def split_commas(value: object) -> object:
    """Read `a, b` as `[a, b]`."""
    if not isinstance(value, str):
        return value
    return [part.strip() for part in value.split(",") if part.strip()]


def _unknown_key(key: Any, aliases: dict[str, str]) -> SchemaError:
    similar = get_close_matches(normalize_key(str(key))[:80], aliases, 1)
    hint = f'did you mean "{aliases[similar[0]]}"?' if similar else f"the keys are {', '.join(aliases.values())}"
    return UnknownNameError(f'there is no key "{str(key)[:80]}"; {hint}', key)


def _schema_error(details: ErrorDetails) -> SchemaError:
    location = details["loc"]
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, SchemaError):
        return type(cause)(str(cause), *location, *cause.location)
    subject = next((f'"{part}"' for part in reversed(location) if isinstance(part, str)), "it")
    message = str(cause or details["msg"]).removeprefix("Input ").removeprefix("List ")
    return SchemaError(f"{subject} {_REASONS.get(details['type'], message)}", *location)


def _json_values(text: str, openers: str) -> Iterator[tuple[Any, int]]:
    """Yield each JSON value with its length."""
    opener = re.compile(f"[{re.escape(openers)}]")
    position = 0
    for _ in range(_MAX_JSON_CANDIDATES):
        found = opener.search(text, position)
        if not found:
            return
        start = found.start()
        try:
            value, position = literals.read(text, start)
        except literals.MalformedError:
            if _MEANT_AS_JSON.match(text, start):
                return  # What follows is only a part of it.
            position = start + 1
            continue
        line_start = text[text.rfind("\n", 0, start) + 1 : start]
        is_footnote = isinstance(value, list) and line_start.strip(" `") and "{" not in text[start:position]
        if not is_footnote:  # Such as `[3]` in a sentence.
            yield value, position - start
