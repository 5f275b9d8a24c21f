"""Patterns in the syntax of .gitignore, with the meaning that git gives them."""

import codecs
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

_WILDCARD_OR_ESCAPE = re.compile(r"[*?[\\]")
_TOKEN = re.compile(r"\*+|\[[!^]?+\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\])*+\]|\\.|.", re.DOTALL)
_SET_MEMBER = re.compile(r"\[:(?P<name>[^\]]*):\]|\\?(?P<first>.)(?:-\\?(?P<last>.))?", re.DOTALL)
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": r"\x21-\x7e",
    "lower": "a-z",
    "print": r"\x20-\x7e",
    "punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
    "space": r"\t\n\r ",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class _Pattern(NamedTuple):
    text: str
    """A regular expression, unless `is_literal`."""
    is_literal: bool
    is_negated: bool
    is_anchored: bool
    """Whether it is compared with the whole path, and not only with its last part."""
    only_folders: bool


class _Group(NamedTuple):
    """Neighbouring patterns that are used in the same way, and so are tested at once."""

    is_negated: bool
    is_anchored: bool
    only_folders: bool
    literals: frozenset[str]
    regex: re.Pattern[str] | None


class PatternList:
    """Patterns of which the last that matches decides.

    An invalid pattern matches nothing, as in git. With `strict` it raises ValueError.
    """

    def __init__(self, lines: Iterable[str], ignore_case: bool = False, strict: bool = False) -> None:
        self._ignore_case = ignore_case
        patterns = []
        for line in lines:
            try:
                patterns.append(_parse(line, strict))
            except ValueError:
                if strict:
                    raise
        self._groups: list[_Group] = []
        for _, neighbours in groupby(reversed(patterns), lambda pattern: pattern.is_negated):
            by_use: dict[tuple[bool, bool], list[_Pattern]] = {}
            for pattern in neighbours:
                by_use.setdefault((pattern.is_anchored, pattern.only_folders), []).append(pattern)
            self._groups += map(self._combine, by_use.values())

    def match(self, path: str) -> bool | None:
        """Return True if the patterns select the path, False if one with `!` takes it back, or None if none matches.

        A folder's path ends in a slash. The folders on the way to the path are not tested.
        """
        is_folder = path.endswith("/")
        path = self._fold(path.removesuffix("/"))
        name = path.rpartition("/")[2]
        for is_negated, is_anchored, only_folders, literals, regex in self._groups:
            if only_folders and not is_folder:
                continue
            subject = path if is_anchored else name
            if subject in literals or (regex and regex.fullmatch(subject)):
                return not is_negated
        return None

    def _combine(self, patterns: list[_Pattern]) -> _Group:
        literals = frozenset(self._fold(pattern.text) for pattern in patterns if pattern.is_literal)
        source = "|".join(pattern.text for pattern in patterns if not pattern.is_literal)
        flags = re.DOTALL | re.ASCII
        if self._ignore_case:
            flags |= re.IGNORECASE
        regex = re.compile(source, flags) if source else None
        first = patterns[0]
        return _Group(first.is_negated, first.is_anchored, first.only_folders, literals, regex)

    def _fold(self, text: str) -> str:
        # Git knows the case of ASCII letters only.
        return text.encode("latin-1").lower().decode("latin-1") if self._ignore_case else text


@dataclass(frozen=True, slots=True)
class IgnoreFile:
    content: bytes
    _patterns: PatternList = field(compare=False)

    def match(self, path: str) -> bool | None:
        """Return what `PatternList.match` does, for a path relative to the file's folder."""
        return self._patterns.match(path if path.isascii() else os.fsencode(path).decode("latin-1"))


@lru_cache(maxsize=512)
def parse_ignore_file(content: bytes, ignore_case: bool = False) -> IgnoreFile:
    """Parse an ignore file. Git compares bytes, so each byte becomes one character."""
    lines = []
    for raw_line in content.removeprefix(codecs.BOM_UTF8).decode("latin-1").split("\n"):
        line = raw_line.removesuffix("\r").partition("\0")[0]
        if line and not line.startswith("#"):
            lines.append(line)
    return IgnoreFile(content, PatternList(lines, ignore_case))


def _parse(line: str, strict: bool) -> _Pattern:
    text = _strip_trailing_spaces(line)
    is_negated = text.startswith("!")
    only_folders = text.endswith("/")
    text = text.removeprefix("!").removesuffix("/")
    is_anchored = "/" in text
    text = text.removeprefix("/")
    is_literal = not _WILDCARD_OR_ESCAPE.search(text)
    if not is_literal:
        text = _translate(text, strict)
    return _Pattern(text, is_literal, is_negated, is_anchored, only_folders)


def _strip_trailing_spaces(line: str) -> str:
    stripped = line.rstrip(" ")
    backslashes = len(stripped) - len(stripped.rstrip("\\"))
    return line[: len(stripped) + backslashes % 2]


def _translate(glob: str, strict: bool) -> str:
    """Return the regular expression for a glob. Raises ValueError if the glob is invalid."""
    parts: list[list[str]] = [[]]
    for match in _TOKEN.finditer(glob):
        token = match[0]
        if token in ("[", "\\"):
            raise ValueError(f"{token} is not completed")
        if token in ("/", "\\/"):
            parts.append([])
        else:
            parts[-1].append(token)
    pieces = [""]
    for tokens in parts[:-1]:
        if _is_double_star(tokens):
            pieces.append("")
        else:
            pieces[-1] += _translate_name(tokens, strict) + "/"
    pieces[-1] += ".+" if _is_double_star(parts[-1]) else _translate_name(parts[-1], strict)
    return _join_with_wildcard(pieces, "(?:[^/]+/)*")


def _is_double_star(tokens: list[str]) -> bool:
    return len(tokens) == 1 and tokens[0].startswith("**")


def _translate_name(tokens: list[str], strict: bool) -> str:
    pieces = [""]
    for token in tokens:
        if token.startswith("*"):
            pieces.append("")
        elif token.startswith("["):
            pieces[-1] += _translate_set(token[1:-1], strict)
        elif token == "?":
            pieces[-1] += "[^/]"
        else:
            pieces[-1] += re.escape(token[-1])
    return _join_with_wildcard(pieces, "[^/]*")


def _join_with_wildcard(pieces: list[str], wildcard: str) -> str:
    """Join the pieces so that each between two wildcards takes its first match, as fnmatch does.

    With backtracking, a pattern such as `*a*a*a*a*a*a*b` would take years.
    """
    if len(pieces) == 1:
        return pieces[0]
    middle = "".join(f"(?>{wildcard}?{piece})" for piece in pieces[1:-1])
    return pieces[0] + middle + wildcard + pieces[-1]


def _translate_set(members: str, strict: bool) -> str:
    is_negated = members.startswith(("!", "^"))
    regex = "^" if is_negated else ""
    for member in _SET_MEMBER.finditer(members[1:] if is_negated else members):
        name, first, last = member.groups()
        if name is not None:
            if name not in _POSIX_CLASSES:
                raise ValueError(f"[:{name}:] is no class of characters")
            regex += _POSIX_CLASSES[name]
        elif last and first <= last:
            regex += f"{re.escape(first)}-{re.escape(last)}"
        elif last and strict:
            raise ValueError(f"{first}-{last} runs backwards")
        else:  # Of a range that runs backwards, git matches the first character.
            regex += re.escape(first)
    return f"(?!/)[{regex}]"
