"""Finding the start of markup in text that may stop in the middle of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from lca_core.llm.parsing import formats
from lca_core.llm.parsing.formats import Format


@dataclass(frozen=True, slots=True)
class Found:
    format: Format
    end: int
    name: str | None = None
    """Of the tool, if the head has it and only arguments follow."""
    seen: str = ""
    """Of the tool, if the head had a look at it."""
    partial: bool = False
    """The text ends before it is certain."""
    marked: bool = True
    """The marker, at least, is all there."""


class Markers:
    def __init__(self, table: Sequence[Format]) -> None:
        self._rows: dict[str, list[tuple[str, Format]]] = {}
        for row in table:
            for marker in row.markers:
                for first in marker[:1] or "{[":
                    self._rows.setdefault(first, []).append((marker, row))
        markers = {marker for row in table for marker in row.markers if marker}
        self._prefixes = {marker[:length] for marker in markers for length in range(1, len(marker))}
        self._longest = max(map(len, markers))
        self._any = re.compile("|".join(map(re.escape, sorted(markers))))

    def at(self, text: str, at: int, start: bool, allowed: Callable[[Format], bool]) -> Found | None:
        """The first format that matches here, or else one that still may. At the `start`, some need no marker."""
        tail = text[at : at + self._longest]
        if not (start or tail in self._prefixes or self._any.match(tail)):
            return None
        maybe = None
        for marker, row in self._rows.get(tail[0], ()):
            if not (tail.startswith(marker) or marker.startswith(tail)) or not allowed(row):
                continue
            if len(tail) < len(marker):
                maybe = maybe or Found(row, len(text), partial=True, marked=False)
            elif not row.head:
                return Found(row, at + len(marker))
            elif head := _compiled(row.head).match(text, at + len(marker), partial=True):
                if not head.partial:
                    groups = head.groupdict()
                    return Found(row, head.end(), groups.get("name"), groups.get("name") or groups.get("seen") or "")
                if not (maybe and maybe.marked):
                    maybe = Found(row, len(text), partial=True)
        return maybe

    def next(self, text: str, at: int) -> int:
        """Where the next marker begins, whatever it turns out to be."""
        found = self._any.search(text, at)
        return found.start() if found else len(text)


@cache
def markers(with_tools: bool) -> Markers:
    return Markers(formats.WITH_TOOLS if with_tools else formats.PROSE)


@cache
def _compiled(head: str) -> Any:
    import regex  # The standard library cannot tell that a text may yet come to match.

    return regex.compile(head)
