"""A JSON object as people write it: with comments and trailing commas. Positions are kept, for errors and edits."""

import json
import re
from dataclasses import dataclass
from typing import Any

from lca_core.config.nesting import MAX_DEPTH

# One that is never closed counts too, or each quote inside it would be tried in turn.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(_STRING + r"|//[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z)|[^\S \t\r\n]|\ufeff", re.DOTALL)
_TOKEN = re.compile(_STRING + r"|,(?=\s*+[\]}])|[\[\]{}]|\b(?:true|false|null)\b", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,:]*")


@dataclass(frozen=True, slots=True)
class Member:
    key: str
    value: Any
    line: int
    span: tuple[int, int]
    """Of the value, in the text."""


def members(text: str) -> list[Member]:
    """The top-level object's members, in order. Raises json.JSONDecodeError."""
    plain = _plain(text)
    if not plain.strip():
        return []
    start = len(plain) - len(plain.lstrip())
    if not isinstance(json.loads(plain), dict):
        raise json.JSONDecodeError("Expecting an object in { }", plain, start)
    decoder = json.JSONDecoder()
    found = []
    line, counted = 1, 0
    position = _skip(plain, start + 1)
    while plain[position] != "}":
        line, counted = line + plain.count("\n", counted, position), position
        key, position = decoder.raw_decode(plain, position)
        begin = _skip(plain, position)
        value, end = decoder.raw_decode(plain, begin)
        found.append(Member(key, value, line, (begin, end)))
        position = _skip(plain, end)
    return found


def with_member(text: str, key: str, value: Any) -> str:
    """The text with one top-level value set, and everything else, comments included, as it was."""
    written = json.dumps(value, ensure_ascii=False)
    existing = members(text)
    for member in reversed(existing):
        if member.key.lower() == key.lower():
            return text[: member.span[0]] + written + text[member.span[1] :]
    entry = f"\n  {json.dumps(key)}: {written}"
    opening = _plain(text).find("{") + 1
    if not opening:
        # Before the comments, of which the last may have no end.
        return f"{{{entry}\n}}\n{text.lstrip()}"
    return text[:opening] + entry + ("," if existing else "\n") + text[opening:]


def _skip(text: str, position: int) -> int:
    separator = _SEPARATOR.match(text, position)
    return separator.end() if separator else position


def _plain(text: str) -> str:
    """Strict JSON of the same length and lines."""
    depth = 0

    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith('"') else re.sub(r"[^\n]", " ", found[0])

    def mend(found: re.Match[str]) -> str:
        nonlocal depth
        token = found[0]
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if depth > MAX_DEPTH:
            raise json.JSONDecodeError(f"Nested deeper than {MAX_DEPTH} levels", text, found.start())
        return token if token.startswith('"') else " " if token == "," else token.lower()

    return _TOKEN.sub(mend, _STRING_OR_COMMENT.sub(blank, text))
