"""Finding definitions with regular expressions, in any language, for when no language server answers."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import plain_text
from lca_core.environment.files.walk import walk
from lca_core.protocol.editor import Symbol

_MAX_BYTES = 1024 * 1024
_MAX_LINE_LENGTH = 400
_NOT_CODE_SUFFIXES = (".md", ".txt", ".rst", ".json", ".lock", ".html", ".csv", ".svg", ".map", ".log")
_MODIFIERS = r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|local|abstract|final) +)*"
# The one group of each pattern is the name that is defined.
_DEFINITION_PATTERNS = tuple(
    re.compile(pattern)
    for pattern in (
        # A keyword, and then the name.
        rf"\s*{_MODIFIERS}(?:def|defp|class|function\*?|func(?: \([^)]*\))?|fun|fn|struct|enum|interface|trait|type"
        r"|module|object|record|#define) +(?:\w+[.:])*([\w$]+)",
        # An assignment that is not indented.
        rf"{_MODIFIERS}(?:(?:const|let|var|val) +)?([\w$]+) *(?::[^=]+)?=(?!=)",
        # A function that is assigned to a name.
        rf"\s*{_MODIFIERS}(?:(?:const|let|var) +)?(?:\w+\.)*([\w$]+) *[=:] *(?:async +)?(?:function\b|\([^)]*\) *=>)",
        # A function of the C family, or a method.
        r"\s*(?!(?:if|for|while|switch|catch|return|else|new|await|match)\b)(?:[\w:<>,\[\]]++[ *&]++)*(?:\w+::)*"
        r"([\w$]+)\([^;()]*\)[^;=()]*\{\s*$",
        # A function of the C family whose brace is on the next line.
        r"(?:\w++[ *&]++)+(?:\w+::)*(\w+)\([^;()]*\)\s*$",
    )
)
_BLOCK_DELIMITER = re.compile(r"[)\]{}]|end\b")
_COMMENT_AND_DECORATOR_PREFIXES = ("@", "#", "//", "/*", "*", "--")


def files_containing(
    guard: PathGuard, word: str, unsaved: dict[Path, bytes], seconds: float, candidates: list[str] | None
) -> Iterator[tuple[str, str]]:
    """Yield the name and the unredacted text of each code file that contains `word`, in any letter case.

    It searches `candidates` and the unsaved files, or the whole project if `candidates` is None. It blocks, and raises
    TimeoutError after `seconds`.
    """
    deadline = time.monotonic() + seconds
    word = word.lower()
    for name in _names_to_search(guard, unsaved, candidates):
        if time.monotonic() > deadline:
            raise TimeoutError
        if name.endswith(_NOT_CODE_SUFFIXES):
            continue
        text = _read_text(guard.root / name, unsaved)
        if text is not None and word in text.lower():
            yield name, text


def _names_to_search(guard: PathGuard, unsaved: dict[Path, bytes], candidates: list[str] | None) -> Iterable[str]:
    if candidates is None:
        entries = walk(guard, guard.root, recursive=True)
        return (entry.name for entry in entries if not entry.is_folder and not entry.is_link)
    unsaved_names = [guard.relative(path) for path in unsaved if not guard.is_private(path)]
    return dict.fromkeys(candidates + unsaved_names)


def _read_text(path: Path, unsaved: dict[Path, bytes]) -> str | None:
    data = unsaved.get(path)
    with suppress(OSError):
        if data is None and os.path.isfile(path) and os.path.getsize(path) <= _MAX_BYTES:
            data = path.read_bytes()
    return plain_text(path, data) if data else None


def find_definitions(path: str, text: str, word: str) -> Iterator[Symbol]:
    """Yield the definitions in `text` whose names contain `word`, in any letter case."""
    word = word.lower()
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) <= _MAX_LINE_LENGTH and word in line.lower():
            name = _defined_name(line)
            if name and word in name.lower():
                yield Symbol(name, path, number, number)


def _defined_name(line: str) -> str | None:
    for pattern in _DEFINITION_PATTERNS:
        match = pattern.match(line)
        if match:
            return match[1]
    return None


def block_range(lines: list[str], start: int) -> tuple[int, int]:
    """Return the first and the last line of the block that begins at line `start`, all counted from 1.

    Indentation decides where the block ends. The comments and decorators above it are included.
    """
    block_indent = _indent_width(lines[start - 1])
    last = start
    for number in range(start + 1, len(lines) + 1):
        line = lines[number - 1]
        if not line.strip():
            continue
        indent = _indent_width(line)
        if indent < block_indent or (indent == block_indent and not _BLOCK_DELIMITER.match(line.lstrip())):
            break
        last = number
    first = start
    while first > 1 and lines[first - 2].lstrip().startswith(_COMMENT_AND_DECORATOR_PREFIXES):
        first -= 1
    return first, last


def _indent_width(line: str) -> int:
    return len(line) - len(line.lstrip())
