"""Putting a model's text in place of selected lines."""

import re
import textwrap
from itertools import takewhile

from lca_core.environment.files.indentation import indent_of
from lca_core.protocol.editor import Selection
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json

_SPELLED_EITHER_WAY = re.compile(r"[^\t\n -~]")
"""What the editor may decode differently: a stray CR, or a character in a guessed encoding."""


def located(chosen: Selection, lines: list[str]) -> tuple[int, int]:
    """The slice of `lines` that was selected, although the user may have typed above it since. Raises UsageError."""
    wanted = chosen.text.split("\n")
    start, count = chosen.first - 1, len(wanted)
    if lines[start : start + count] != wanted:
        places = [at for at, line in enumerate(lines) if line == wanted[0] and lines[at : at + count] == wanted]
        there = "\n".join(lines[start : start + count])
        if len(places) == 1:
            start = places[0]
        elif places or _SPELLED_EITHER_WAY.sub("", there) != _SPELLED_EITHER_WAY.sub("", chosen.text):
            raise UsageError("The selected lines have changed since, so nothing was sent.", "Select them again.")
    return start, start + count


def fitted(code: str, old: list[str], before: list[str], after: list[str]) -> list[str]:
    """Without neighbours that the model repeated, at the selection's own depth, and with its blank edges."""
    if not code.strip():
        return []
    given = code.rstrip("\n").split("\n")
    new = _without_neighbours(given, old, before, after)
    depth = min((indent_of(line) for line in old if line.strip()), key=len, default="")
    # A line at the margin may also be a label, or part of a long string.
    if depth and _first_indent(new) != _first_indent(old) and any(line.strip() and not indent_of(line) for line in new):
        # It moved all to the margin, so a last `}` or `end` is its own, however like the next line it is.
        new = textwrap.indent("\n".join(given), depth).split("\n")
    if not any(line.strip() for line in old):
        return new
    return [*_blanks(old)[len(_blanks(new)) :], *new, *_blanks(old[::-1])[len(_blanks(new[::-1])) :][::-1]]


def replacing(name: str, lines: list[str], start: int, end: int, new: list[str]) -> tuple[str, Json]:
    """The call that puts `new` in place of those lines. Its search text takes in neighbours until it fits once."""
    whole, reach = "\n".join(lines), int(not new)
    while reach < len(lines):
        first, last = max(start - reach, 0), end + reach
        if (search := "\n".join(lines[first:last])).strip() and whole.find(search) == whole.rfind(search):
            changed = "\n".join([*lines[first:start], *new, *lines[end:last]])
            return "replace_in_file", {"path": name, "search": search, "replace": changed}
        reach = reach * 2 + 1
    return "write_file", {"path": name, "content": "\n".join([*lines[:start], *new, *lines[end:], ""])}


def _without_neighbours(new: list[str], old: list[str], before: list[str], after: list[str]) -> list[str]:
    for count in range(min(len(before), len(new) - 1), 0, -1):
        if new[:count] == before[-count:] != old[:count]:
            new = new[count:]
            break
    for count in range(min(len(after), len(new) - 1), 0, -1):
        if new[-count:] == after[:count] != old[-count:]:
            return new[:-count]
    return new


def _blanks(lines: list[str]) -> list[str]:
    return list(takewhile(lambda line: not line.strip(), lines))


def _first_indent(lines: list[str]) -> str:
    return next((indent_of(line) for line in lines if line.strip()), "")
