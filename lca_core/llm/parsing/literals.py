"""JSON as models write it, and Python literals. Nothing is ever completed, and no string is guessed at.

json-repair closes what was cut off and drops what it cannot place, and JSON5 parsers drop the backslash of `\\d`.
"""

import json
import re
from typing import Any

from lca_core.config.nesting import MAX_DEPTH, is_deeper
from lca_core.protocol.messages import Json

TOO_DEEP = f"they are nested deeper than {MAX_DEPTH} levels"

_STRICT = json.JSONDecoder(strict=False, parse_constant=str)
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"[\w$.+-]+")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][+-]?\d+)?", re.ASCII)
_CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_QUOTE = re.compile(r"""(r?)("{3}|'{3}|"|')|<\|"\|>|<escape>""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_JSON_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_PYTHON_ESCAPES = {key: char for key, char in _JSON_ESCAPES.items() if key != "/"} | {"'": "'"}


class Malformed(ValueError):
    """Its message completes the sentence that the model gets as a correction."""


class Unfinished(Malformed):
    """The text ends inside the value."""


def read(text: str, at: int = 0, repair: bool = True) -> tuple[Any, int]:
    """The value that begins at `at`, and where it ends."""
    try:
        value, end = _STRICT.raw_decode(text, skip_space(text, at))
    except (ValueError, RecursionError) as error:
        if not repair:
            raise Unfinished from error
        parser = _Parser(text, at, python=False)
        return parser.value(MAX_DEPTH), parser.at
    if is_deeper(value, MAX_DEPTH):
        raise Malformed(TOO_DEEP)
    return value, end


def read_keywords(text: str, at: int) -> tuple[Json, int]:
    """The same for `(key=value, ...)`."""
    parser = _Parser(text, at + 1, python=True)
    return parser.pairs(")", MAX_DEPTH), parser.at


def skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


class _Parser:
    def __init__(self, text: str, at: int, python: bool) -> None:
        self._text = text
        self._python = python
        self.at = at

    def value(self, depth: int) -> Any:
        if not depth:
            raise Malformed(TOO_DEEP)
        if self._take("{"):
            return self.pairs("}", depth - 1)
        if opener := self._take("[("):
            closer, items = "]" if opener == "[" else ")", []
            while not self._take(closer):
                items.append(self.value(depth - 1))
                self._separator(closer)
            return items
        if (string := self._string()) is not None:
            return string
        word = self._word()
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        if _NUMBER.fullmatch(word):
            return json.loads(word)
        raise Malformed(f"{word[:40]} needs quotes")

    def pairs(self, closer: str, depth: int) -> Json:
        found: Json = {}
        quoted = False
        while not self._take(closer):
            if (key := self._string()) is not None:
                quoted = True
            elif quoted:
                # After quoted keys, a bare one is likely the inside of a string whose quotes were not escaped.
                raise self._unexpected()
            else:
                key = self._word()
            if not self._take(":="):
                raise self._unexpected()
            value = self.value(depth)
            if found.setdefault(key, value) != value:
                raise Malformed(f"{key[:40]} is given twice")
            self._separator(closer)
        return found

    def _take(self, among: str) -> str:
        self.at = skip_space(self._text, self.at)
        if self.at == len(self._text):
            raise Unfinished
        if (char := self._text[self.at]) not in among:
            return ""
        self.at += 1
        return char

    def _separator(self, closer: str) -> None:
        if not self._take(",") and self._text[self.at] != closer:
            raise self._unexpected()

    def _unexpected(self) -> Malformed:
        return Malformed(f"unexpected {self._text[self.at : self.at + 20]!r}")

    def _word(self) -> str:
        if not (word := _WORD.match(self._text, self.at)):
            raise self._unexpected()
        if word.end() == len(self._text):
            raise Unfinished
        self.at = word.end()
        return word[0]

    def _string(self) -> str | None:
        if not (opening := _QUOTE.match(self._text, self.at)):
            return None
        quote = opening[2] or opening[0]
        ends = re.compile(rf"\\.|{quote}" if opening[2] else re.escape(quote), re.DOTALL)
        closing = next((end for end in ends.finditer(self._text, opening.end()) if end[0] == quote), None)
        if not closing:
            raise Unfinished
        body, self.at = self._text[opening.end() : closing.start()], closing.end()
        if opening[1] or not opening[2]:
            return body
        self._python |= quote != '"'
        return _unescaped(body, quote[0], self._python)


def _unescaped(body: str, quote: str, python: bool) -> str:
    """An unknown escape keeps its backslash. Beside a known one, as in C:\\new\\dir, either could be the mistake."""
    known = _PYTHON_ESCAPES if python else _JSON_ESCAPES
    kinds = set()

    def meaning(escape: re.Match[str]) -> str:
        code = escape[1]
        if code == quote:
            return quote
        if code in known or (len(code) > 1 and (python or code[0] == "u")):
            kinds.add("known")
            return known.get(code) or chr(int(code[1:], 16))
        kinds.update(("known", "unknown") if code == "'" else ("unknown",))
        return escape[0]

    text = _ESCAPE.sub(meaning, body)
    if len(kinds) > 1:
        raise Malformed("a string has an invalid escape; write each literal backslash as \\\\")
    return text
