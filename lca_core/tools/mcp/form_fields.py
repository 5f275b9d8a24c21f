"""The fields of a server's form: how each is described, and how typed text becomes its value."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from pydantic import AnyUrl

from lca_core.protocol.json_fields import dict_at, list_at
from lca_core.protocol.messages import Json

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
_BOOLEAN_WORDS = {"y": True, "true": True, "n": False, "false": False}
_TYPE_NAMES = {"integer": "a whole number", "number": "a number"}
_FORMAT_NAMES = {
    "email": "an email address",
    "uri": "an address such as https://example.com",
    "date": "a date such as 2030-12-31",
    "date-time": "a time such as 2030-12-31 18:30",
}
_LIMIT_KEYS = {
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
}


@dataclass(frozen=True, slots=True)
class FormField:
    name: str
    schema: Json
    is_required: bool

    @property
    def title(self) -> str:
        return str(self.schema.get("title") or self.name)

    @property
    def kind(self) -> str:
        return str(self.schema.get("type", "string"))

    @property
    def default(self) -> Any:
        return self.schema.get("default")

    @property
    def options(self) -> list[tuple[str, Any]]:
        """The label and the value of each thing that can be chosen. Empty for a field that is typed."""
        if self.kind == "boolean":
            return [("Yes", True), ("No", False)]
        schema = dict_at(self.schema, "items") if self.kind == "array" else self.schema
        titled = [option for key in ("oneOf", "anyOf") for option in list_at(schema, key) if isinstance(option, dict)]
        if titled:
            return [(str(each.get("title") or each["const"]), each["const"]) for each in titled if "const" in each]
        values = list_at(schema, "enum")
        labels = list_at(schema, "enumNames")
        if len(labels) != len(values):
            labels = values
        return [(str(label), value) for label, value in zip(labels, values, strict=True)]

    @property
    def expectation(self) -> str:
        """What an answer should be, such as "a whole number, from 1 to 5"."""
        if self.kind == "array":
            description = "any of the choices, separated by commas" if self.options else "words separated by commas"
        elif self.options:
            return "one of the choices"
        else:
            description = _TYPE_NAMES.get(self.kind) or _FORMAT_NAMES.get(str(self.schema.get("format")), "text")
        lowest, highest = self._limits
        unit = " characters" if self.kind == "string" else ""
        if lowest is not None and highest is not None:
            return f"{description}, from {lowest} to {highest}{unit}"
        if lowest is not None:
            return f"{description}, at least {lowest}{unit}"
        if highest is not None:
            return f"{description}, at most {highest}{unit}"
        return description

    def parse(self, text: str) -> Any:
        """Convert an answer to the field's value. Raises ValueError if it is not what `expectation` says."""
        value: Any
        if self.kind == "array":
            value = self._parse_list(text)
            self._check_limits(len(value))
        elif self.options:
            value = self._parse_option(text)
        elif self.kind in _TYPE_NAMES:
            value = _parse_number(text, is_whole=self.kind == "integer")
            self._check_limits(value)
        else:
            value = _parse_text(text, str(self.schema.get("format")))
            self._check_limits(len(value))
        return value

    def format(self, value: Any) -> str:
        """Word a value as the user would choose or type it."""
        if isinstance(value, list):
            return ", ".join(map(self.format, value)) or "none"
        return next((label for label, option in self.options if option == value), str(value) or '""')

    @property
    def _limits(self) -> list[Any]:
        limits = [self.schema.get(key) for key in _LIMIT_KEYS.get(self.kind, _LIMIT_KEYS["string"])]
        return [_simplify_number(limit) if isinstance(limit, int | float) else None for limit in limits]

    def _check_limits(self, size: float) -> None:
        lowest, highest = self._limits
        if (lowest is not None and size < lowest) or (highest is not None and size > highest):
            raise ValueError("out of range")

    def _parse_list(self, text: str) -> list[Any]:
        with suppress(ValueError):
            return [self._parse_option(text)]  # Its label may have a comma.
        if text.casefold() in ("", "none"):
            return []
        parts = [part.strip() for part in text.split(",") if part.strip()]
        if not self.options:
            return parts
        if re.fullmatch(r"[\d,\s]+", text):
            parts = re.findall(r"\d+", text)
        return list(dict.fromkeys(map(self._parse_option, parts)))

    def _parse_option(self, text: str) -> Any:
        """Find an option by its label, its number or its value. Where labels are numbers, "2." is the second."""
        options = self.options
        for label, value in options:
            if text == label:
                return value
        for number, (_, value) in enumerate(options, 1):
            if text.rstrip(".)") == str(number):
                return value
        for label, value in options:
            if text.casefold() in (label.casefold(), str(value).casefold()):
                return value
        if self.kind == "boolean" and text.casefold() in _BOOLEAN_WORDS:
            return _BOOLEAN_WORDS[text.casefold()]
        raise ValueError("no such option")


def read_fields(schema: Json) -> list[FormField]:
    properties = dict_at(schema, "properties")
    required = list_at(schema, "required")
    return [FormField(name, dict_at(properties, name), name in required) for name in properties]


def _parse_number(text: str, is_whole: bool) -> float:
    if is_whole:
        return int(text)
    number = float(text)
    if not math.isfinite(number):
        raise ValueError("not finite")
    return number


def _simplify_number(number: float) -> float:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _parse_text(text: str, text_format: str) -> str:
    if text_format == "date":
        return date.fromisoformat(text).isoformat()
    if text_format == "date-time":
        moment = datetime.fromisoformat(text)
        # The format needs an offset. Without one, the user means their own time.
        return (moment if moment.tzinfo else moment.astimezone()).isoformat()
    if text_format == "uri":
        AnyUrl(text)
    if text_format == "email" and not _EMAIL.fullmatch(text):
        raise ValueError("no email address")
    return text
