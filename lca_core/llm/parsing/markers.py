"""Find the start of markup in a text that may stop in the middle of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from lca_core.llm.parsing import formats
from lca_core.llm.parsing.formats import Markup

_BARE_CALL_STARTS = "{["
"""The characters with which a call that has no marker can begin."""


@dataclass(frozen=True, slots=True)
class MarkupMatch:
    markup: Markup
    end: int
    """The offset after the marker and the head."""
    tool_name: str | None = None
    """Set if the head contains the tool's name, so that only arguments follow."""
    name_hint: str = ""
    """The tool's name, if the head contains it or looked ahead to it."""
    is_partial: bool = False
    """The text ends before the match is certain."""
    has_whole_marker: bool = True


class MarkerIndex:
    def __init__(self, markups: Sequence[Markup]) -> None:
        self._by_first_character: dict[str, list[tuple[str, Markup]]] = {}
        for markup in markups:
            for marker in markup.markers:
                for character in marker[:1] or _BARE_CALL_STARTS:
                    self._by_first_character.setdefault(character, []).append((marker, markup))
        all_markers = {marker for markup in markups for marker in markup.markers if marker}
        self._prefixes = {marker[:length] for marker in all_markers for length in range(1, len(marker))}
        self._max_length = max(len(marker) for marker in all_markers)
        self._any_marker = re.compile("|".join(re.escape(marker) for marker in sorted(all_markers)))

    def match(
        self, text: str, start: int, is_allowed: Callable[[Markup], bool], at_reply_start: bool
    ) -> MarkupMatch | None:
        """Return the first allowed markup that matches at `start`, or else one that more text could make match.

        At the start of a reply, some markup needs no marker.
        """
        upcoming = text[start : start + self._max_length]
        if not (at_reply_start or upcoming in self._prefixes or self._any_marker.match(upcoming)):
            return None
        partial_marker = partial_head = None
        for marker, markup in self._by_first_character.get(upcoming[0], ()):
            if not (upcoming.startswith(marker) or marker.startswith(upcoming)) or not is_allowed(markup):
                continue
            if len(upcoming) < len(marker):
                partial_marker = partial_marker or markup
                continue
            if not markup.head:
                return MarkupMatch(markup, start + len(marker))
            head = _compile_head(markup.head).match(text, start + len(marker), partial=True)
            if head and head.partial:
                partial_head = partial_head or markup
            elif head:
                groups = head.groupdict()
                tool_name = groups.get("name")
                return MarkupMatch(markup, head.end(), tool_name, tool_name or groups.get("name_hint") or "")
        if partial_head:
            return MarkupMatch(partial_head, len(text), is_partial=True)
        if partial_marker:
            return MarkupMatch(partial_marker, len(text), is_partial=True, has_whole_marker=False)
        return None

    def find_next(self, text: str, start: int) -> int:
        """Return the offset of the next marker of any kind, or the end of the text."""
        marker = self._any_marker.search(text, start)
        return marker.start() if marker else len(text)


@cache
def markers(with_tools: bool) -> MarkerIndex:
    """Return the index of the markup that counts in a reply to a request with tools, or to one without."""
    return MarkerIndex(formats.WITH_TOOLS if with_tools else formats.WITHOUT_TOOLS)


@cache
def _compile_head(head: str) -> Any:
    import regex  # The standard library has no partial matching.

    return regex.compile(head)
