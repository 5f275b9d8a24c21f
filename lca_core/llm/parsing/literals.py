"""Parse JSON as models write it, and Python literals. No value is ever completed, and no string is guessed.

The libraries do not fit: json-repair closes what was cut off and drops what it cannot place, and JSON5 parsers drop
the backslash of `\\d`.
"""

import json
import re
from typing import Any

from lca_core.config.nesting import MAX_DEPTH, is_deeper
from lca_core.protocol.messages import Json

TOO_DEEP = f"they are nested deeper than {MAX_DEPTH} levels"
MAX_SNIPPET_LENGTH = 20
"""How much unexpected text an error message quotes."""

_MAX_QUOTED_WORD_LENGTH = 40
_JSON_DECODER = json.JSONDecoder(strict=False, parse_constant=str)
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"[\w$.+-]+")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][+-]?\d+)?", re.ASCII)
_CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
# The last two are Gemma's string delimiters, between which nothing is escaped.
_STRING_OPENING = re.compile(r"""(?P<raw>r?)(?P<quote>"{3}|'{3}|"|')|<\|"\|>|<escape>""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_COMMON_ESCAPES = {'"': '"', "\\": "\\", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_JSON_ESCAPES = _COMMON_ESCAPES | {"/": "/"}
_PYTHON_ESCAPES = _COMMON_ESCAPES | {"'": "'"}


class MalformedError(ValueError):
    """The text cannot be parsed. The message becomes part of the correction that is sent to the model."""


class TruncatedError(MalformedError):
    """The text ends inside the value."""


def read(text: str, start: int = 0, repair: bool = True) -> tuple[Any, int]:
    """Return the value that begins at `start`, and the offset of its end. Raises MalformedError.

    Without `repair`, anything that is not JSON counts as truncated.
    """
    try:
        value, end = _JSON_DECODER.raw_decode(text, skip_space(text, start))
    except (ValueError, RecursionError) as error:
        if not repair:
            raise TruncatedError from error
        parser = _LenientParser(text, start, is_python=False)
        return parser.read_value(MAX_DEPTH), parser.position
    if is_deeper(value, MAX_DEPTH):
        raise MalformedError(TOO_DEEP)
    return value, end


def read_keywords(text: str, start: int) -> tuple[Json, int]:
    """Return the arguments of the `(key=value, ...)` at `start`, and the offset of its end. Raises MalformedError."""
    parser = _LenientParser(text, start + 1, is_python=True)
    return parser.read_pairs(")", MAX_DEPTH), parser.position


def skip_pattern(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return the offset after the match of `pattern` at `start`, or `start` if it does not match."""
    match = pattern.match(text, start)
    return match.end() if match else start


def skip_space(text: str, start: int) -> int:
    return skip_pattern(_SPACE, text, start)


class _LenientParser:
    def __init__(self, text: str, start: int, is_python: bool) -> None:
        self._text = text
        self._is_python = is_python
        """Strings use Python's escapes. The first string with quotes that JSON does not have sets this too."""
        self.position = start

    def read_value(self, depth: int) -> Any:
        if not depth:
            raise MalformedError(TOO_DEEP)
        if self._accept("{"):
            return self.read_pairs("}", depth - 1)
        if self._accept("["):
            return self._read_items("]", depth - 1)
        if self._accept("("):
            return self._read_items(")", depth - 1)
        string = self._read_string()
        if string is not None:
            return string
        word = self._read_word()
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        if _NUMBER.fullmatch(word):
            return json.loads(word)
        raise MalformedError(f"{word[:_MAX_QUOTED_WORD_LENGTH]} needs quotes")

    def read_pairs(self, closer: str, depth: int) -> Json:
        pairs: Json = {}
        has_quoted_key = False
        while not self._accept(closer):
            key = self._read_string()
            if key is not None:
                has_quoted_key = True
            elif has_quoted_key:
                # After quoted keys, a bare one is probably inside a string whose quotes were not escaped.
                raise self._unexpected_text()
            else:
                key = self._read_word()
            if not self._accept(":="):
                raise self._unexpected_text()
            value = self.read_value(depth)
            if pairs.setdefault(key, value) != value:
                raise MalformedError(f"{key[:_MAX_QUOTED_WORD_LENGTH]} is given twice")
            self._expect_comma_or(closer)
        return pairs

    def _read_items(self, closer: str, depth: int) -> list[Any]:
        items = []
        while not self._accept(closer):
            items.append(self.read_value(depth))
            self._expect_comma_or(closer)
        return items

    def _accept(self, characters: str) -> bool:
        """Skip whitespace, and consume the next character if it is one of `characters`."""
        self.position = skip_space(self._text, self.position)
        if self.position == len(self._text):
            raise TruncatedError
        if self._text[self.position] not in characters:
            return False
        self.position += 1
        return True

    def _expect_comma_or(self, closer: str) -> None:
        if not self._accept(",") and self._text[self.position] != closer:
            raise self._unexpected_text()

    def _unexpected_text(self) -> MalformedError:
        return MalformedError(f"unexpected {self._text[self.position : self.position + MAX_SNIPPET_LENGTH]!r}")

    def _read_word(self) -> str:
        word = _WORD.match(self._text, self.position)
        if not word:
            raise self._unexpected_text()
        if word.end() == len(self._text):
            raise TruncatedError
        self.position = word.end()
        return word[0]

    def _read_string(self) -> str | None:
        """Read the string at the current position, or return None if none begins there."""
        opening = _STRING_OPENING.match(self._text, self.position)
        if not opening:
            return None
        self.position = opening.end()
        quote = opening["quote"]
        if not quote:
            return self._read_until(opening[0], skip_escapes=False)
        body = self._read_until(quote, skip_escapes=True)
        if opening["raw"]:
            return body
        if quote != '"':
            self._is_python = True
        return _unescape(body, quote[0], self._is_python)

    def _read_until(self, delimiter: str, skip_escapes: bool) -> str:
        """Return the text up to the next delimiter, and consume both."""
        start = self.position
        pattern = rf"\\.|{delimiter}" if skip_escapes else re.escape(delimiter)
        for match in re.compile(pattern, re.DOTALL).finditer(self._text, start):
            if match[0] == delimiter:
                self.position = match.end()
                return self._text[start : match.start()]
        raise TruncatedError


def _unescape(body: str, quote: str, is_python: bool) -> str:
    """Decode the escapes of a string. An unknown escape keeps its backslash.

    Raises MalformedError if there are both known and unknown escapes, as in C:\\new\\dir, since either may be wrong.
    """
    escapes = _PYTHON_ESCAPES if is_python else _JSON_ESCAPES
    has_known = has_unknown = False

    def decode(escape: re.Match[str]) -> str:
        nonlocal has_known, has_unknown
        code = escape[1]
        if code == quote:
            return quote
        is_code_point = len(code) > 1 and (is_python or code[0] == "u")
        if is_code_point or code in escapes:
            has_known = True
            return chr(int(code[1:], 16)) if is_code_point else escapes[code]
        has_unknown = True
        if code == "'":
            has_known = True  # Python knows this escape and JSON does not, so it is ambiguous by itself.
        return escape[0]

    text = _ESCAPE.sub(decode, body)
    if has_known and has_unknown:
        raise MalformedError("a string has an invalid escape; write each literal backslash as \\\\")
    return text
