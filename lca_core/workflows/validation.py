"""Reading what a person or a model wrote into a pydantic model, with errors that say where and why."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from lca_core.config.layer import FIX_HINT, ConfigNode, normalize_key
from lca_core.llm.parsing import literals
from lca_core.protocol.errors import SettingsError

Place = Sequence[str | int]
"""The keys and indexes that lead to a value."""

_MOST_STARTS = 50
_MEANT_AS_JSON = re.compile(r"""[{\[]\s*["'{]""")


class SchemaError(ValueError):
    def __init__(self, why: str, *place: str | int) -> None:
        super().__init__(why)
        self.place: Place = place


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
    def _respelled(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        known, found = {normalize_key(name): to_camel(name) for name in cls.model_fields}, dict[str, object]()
        for key, value in given.items():
            if not (name := known.get(normalize_key(str(key)))) and cls.model_config["extra"] == "forbid":
                near = get_close_matches(normalize_key(str(key))[:80], known, 1)
                hint = f'did you mean "{known[near[0]]}"?' if near else f"the keys are {', '.join(known.values())}"
                raise SchemaError(f'there is no key "{str(key)[:80]}"; {hint}', key)
            if name and value is not None:
                found[name] = value
        return found

    @classmethod
    def of(cls, given: object) -> Self:
        """Raises SchemaError."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            place, cause = first["loc"], first.get("ctx", {}).get("error")
            if isinstance(cause, SchemaError):
                raise SchemaError(str(cause), *place, *cause.place) from None
            key = next((f'"{part}"' for part in reversed(place) if isinstance(part, str)), "it")
            why = {"missing": "is missing", "model_type": "should hold lines of the form `key: value`"}.get(
                first["type"], str(cause or first["msg"]).removeprefix("Input ").removeprefix("List ")
            )
            raise SchemaError(f"{key} {why}", *place) from None


def located(misfit: SchemaError, source: str, top: ConfigNode) -> SettingsError:
    """`top` is the YAML that was read."""
    entry = top
    for part in misfit.place:
        inside = {normalize_key(key): member for key, member in entry.members}
        found = inside.get(normalize_key(part)) if isinstance(part, str) else next(iter(entry.items[part:]), None)
        entry = found or entry
    why = str(misfit)
    return SettingsError(f"{source}, line {entry.line or 1}: {why}{'' if why.endswith('?') else '.'}", FIX_HINT)


def json_in(text: str, openers: str = "{[") -> Any:
    """The longest JSON value in a model's reply, whatever prose or fence is around it. None if there is none."""
    return max(_values(text, openers), key=lambda found: found[1], default=(None, 0))[0]


def _values(text: str, openers: str) -> Iterator[tuple[Any, int]]:
    end = 0
    for start in islice((at for at, mark in enumerate(text) if mark in openers and at >= end), _MOST_STARTS):
        try:
            value, end = literals.read(text, start)
        except literals.Malformed:
            if _MEANT_AS_JSON.match(text, start):
                return  # What follows is only a part of it.
            continue
        # In a sentence, `[3]` is a footnote.
        if (
            not isinstance(value, list)
            or not text[text.rfind("\n", 0, start) + 1 : start].strip(" `")
            or "{" in text[start:end]
        ):
            yield value, end - start


def listed(value: object) -> object:
    """`a, b` stands for `[a, b]`."""
    return [part for part in map(str.strip, value.split(",")) if part] if isinstance(value, str) else value
