"""A JSON object as people write it: with comments and trailing commas. Positions are kept, for errors and edits."""

import json
import re
from dataclasses import dataclass
from typing import Any

from lca_core.config.nesting import MAX_DEPTH

# The closing quote is optional. Otherwise each quote inside an unclosed string would start another search.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = r"//[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z)"
_UNUSUAL_SPACE = r"[^\S \t\r\n]|\ufeff"
_TRAILING_COMMA = r",(?=\s*+[\]}])"
_STRING_OR_IGNORED = re.compile(f"{_STRING}|{_COMMENT}|{_UNUSUAL_SPACE}", re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|{_TRAILING_COMMA}|[\[\]{{}}]|\b(?:true|false|null)\b", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,:]*")


@dataclass(frozen=True, slots=True)
class JsonMember:
    key: str
    value: Any
    line: int
    value_start: int
    value_end: int


def parse_members(text: str) -> list[JsonMember]:
    """Parse the top-level object's members, in order. Raises json.JSONDecodeError."""
    strict = _to_strict_json(text)
    if not strict.strip():
        return []
    object_start = len(strict) - len(strict.lstrip())
    if not isinstance(json.loads(strict), dict):
        raise json.JSONDecodeError("Expecting an object in { }", strict, object_start)
    decoder = json.JSONDecoder()
    parsed = []
    line = 1
    previous_key_start = 0
    key_start = _skip_separators(strict, object_start + 1)
    while strict[key_start] != "}":
        line += strict.count("\n", previous_key_start, key_start)
        key, key_end = decoder.raw_decode(strict, key_start)
        value_start = _skip_separators(strict, key_end)
        value, value_end = decoder.raw_decode(strict, value_start)
        parsed.append(JsonMember(key, value, line, value_start, value_end))
        previous_key_start = key_start
        key_start = _skip_separators(strict, value_end)
    return parsed


def with_member(text: str, key: str, value: Any) -> str:
    """Return the text with one top-level value set. Everything else stays as it was, comments included."""
    value_text = json.dumps(value, ensure_ascii=False)
    existing = parse_members(text)
    for member in reversed(existing):
        if member.key.lower() == key.lower():
            return text[: member.value_start] + value_text + text[member.value_end :]
    entry = f"\n  {json.dumps(key)}: {value_text}"
    brace = _to_strict_json(text).find("{")
    if brace < 0:
        # The new object goes before the comments, because the last one may be unclosed.
        return f"{{{entry}\n}}\n{text.lstrip()}"
    separator = "," if existing else "\n"
    return text[: brace + 1] + entry + separator + text[brace + 1 :]


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATOR.match(text, position)
    return match.end() if match else position


def _to_strict_json(text: str) -> str:
    """Convert the text to strict JSON of the same length and lines."""
    depth = 0

    def blank_out(match: re.Match[str]) -> str:
        return match[0] if match[0].startswith('"') else re.sub(r"[^\n]", " ", match[0])

    def fix_token(match: re.Match[str]) -> str:
        nonlocal depth
        token = match[0]
        if token.startswith('"'):
            return token
        if token == ",":
            return " "
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        if depth > MAX_DEPTH:
            raise json.JSONDecodeError(f"Nested deeper than {MAX_DEPTH} levels", text, match.start())
        return token.lower()

    return _TOKEN.sub(fix_token, _STRING_OR_IGNORED.sub(blank_out, text))
