"""Finding definitions by the look of the text, in any language, where no language server answers."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import decode
from lca_core.environment.files.walk import walk
from lca_core.protocol.editor import Symbol

_MAX_BYTES = 1024 * 1024
_LONGEST_LINE = 400
_PROSE = (".md", ".txt", ".rst", ".json", ".lock", ".html", ".csv", ".svg", ".map", ".log")
_MODIFIERS = r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|local|abstract|final) +)*"
_DEFINITIONS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"\s*{_MODIFIERS}(?:def|defp|class|function\*?|func(?: \([^)]*\))?|fun|fn|struct|enum|interface|trait|type"
        r"|module|object|record|#define) +(?:\w+[.:])*([\w$]+)",
        rf"{_MODIFIERS}(?:(?:const|let|var|val) +)?([\w$]+) *(?::[^=]+)?=(?!=)",
        rf"\s*{_MODIFIERS}(?:(?:const|let|var) +)?(?:\w+\.)*([\w$]+) *[=:] *(?:async +)?(?:function\b|\([^)]*\) *=>)",
        # A function of the C family, or a method.
        r"\s*(?!(?:if|for|while|switch|catch|return|else|new|await|match)\b)(?:[\w:<>,\[\]]++[ *&]++)*(?:\w+::)*"
        r"([\w$]+)\([^;()]*\)[^;=()]*\{\s*$",
        r"(?:\w++[ *&]++)+(?:\w+::)*(\w+)\([^;()]*\)\s*$",
    )
)
_CLOSER = re.compile(r"[)\]{}]|end\b")
_PREAMBLE = ("@", "#", "//", "/*", "*", "--")


def texts(
    guard: PathGuard, word: str, unsaved: dict[Path, bytes], seconds: float, among: list[str] | None
) -> Iterator[tuple[str, str]]:
    """The name and unredacted text of each file of code that holds `word` in any case. Raises TimeoutError."""
    deadline, word = time.monotonic() + seconds, word.lower()
    names: Iterable[str] = (e.name for e in walk(guard, guard.root, recursive=True) if not (e.is_folder or e.is_link))
    if among is not None:
        names = dict.fromkeys([*among, *(guard.relative(path) for path in unsaved if not guard.is_private(path))])
    for name in names:
        if time.monotonic() > deadline:
            raise TimeoutError
        if name.endswith(_PROSE):
            continue
        data = unsaved.get(path := guard.root / name)
        with suppress(OSError):
            if data is None and os.path.isfile(path) and os.path.getsize(path) <= _MAX_BYTES:
                data = path.read_bytes()
        if data and (file := decode(data)) and word in (text := file.plain).lower():
            yield name, text


def defined(path: str, text: str, word: str) -> Iterator[Symbol]:
    """The definitions whose names hold `word`, in any case."""
    word = word.lower()
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) <= _LONGEST_LINE and word in line.lower():
            found = next(filter(None, (pattern.match(line) for pattern in _DEFINITIONS)), None)
            if found and word in found[1].lower():
                yield Symbol(found[1], path, number, number)


def extent(lines: list[str], line: int) -> tuple[int, int]:
    """The block that begins at that line, judged by indentation, with the comments and decorators above it."""
    first, last, depth = line, line, _indent(lines[line - 1])
    for number in range(line + 1, len(lines) + 1):
        if not (text := lines[number - 1]).strip():
            continue
        if _indent(text) < depth or (_indent(text) == depth and not _CLOSER.match(text.lstrip())):
            break
        last = number
    while first > 1 and lines[first - 2].lstrip().startswith(_PREAMBLE):
        first -= 1
    return first, last


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
