"""Sorting streamed text into prose, reasoning and calls, with the same result however it is split."""

import re
from collections.abc import Callable

from lca_core.llm.parsing import arguments
from lca_core.llm.parsing.formats import Format, Kind, Place
from lca_core.llm.parsing.literals import Malformed, Unfinished, skip_space
from lca_core.llm.parsing.markers import Found, markers
from lca_core.llm.parsing.offered import Offered
from lca_core.llm.parsing.sorted_text import SortedText
from lca_core.protocol.messages import ToolCall

_STOP = re.compile(r"[<\[◁\n]")
_MOST_MISSES = 20
"""A false start may read to the end of the text, so their number is bounded."""


class Scanner:
    """Prose is passed on at once, but for a tail that may become a marker. From a call on, all waits for `finish`."""

    def __init__(self, offered: Offered, out: SortedText, called: Callable[[], bool]) -> None:
        self._offered = offered
        self._out = out
        self._called = called
        self._markers = markers(bool(offered.tools))
        self._held = ""
        self._captured: list[str] = []
        self._closer = ""
        """What ends the thought that is open."""
        self._misses = 0
        self._final = self._dropping = False

    def feed(self, text: str) -> None:
        if self._captured:
            self._captured.append(text)
        elif self._held or self._closer or self._dropping or self._out.markdown.line_blank or _STOP.search(text):
            text, self._held = self._held + text, ""
            self._scan(text)
        else:
            self._out.prose(text)

    def finish(self) -> None:
        self._final = True
        self._scan(self._held + "".join(self._captured))

    def _scan(self, text: str) -> None:
        at = 0
        while at < len(text) and not self._dropping:
            if self._closer:
                at = self._think(text, at)
                continue
            if self._out.markdown.line_blank and text[at].isspace():
                end = skip_space(text, at)
            elif (after := self._markup(text, at)) is not None:
                at = after
                continue
            elif text[at] == "\n":
                end = at + 1
            else:
                end = stop.start() if (stop := _STOP.search(text, at + 1)) else len(text)
            self._out.prose(text[at:end])
            at = end

    def _think(self, text: str, at: int) -> int:
        closer = self._closer
        if (end := text.find(closer, at)) >= 0:
            self._out.thought(text[at:end])
            self._closer = ""
            return end + len(closer)
        lengths = () if self._final else range(min(len(closer) - 1, len(text) - at), 0, -1)
        self._held = next((closer[:length] for length in lengths if text.endswith(closer[:length])), "")
        self._out.thought(text[at : len(text) - len(self._held)])
        return len(text)

    def _markup(self, text: str, at: int) -> int | None:
        """Deal with any markup that begins here, and give its end."""
        out = self._out
        if out.markdown.literal or not (out.markdown.line_blank or text[at] in "<[◁"):
            return None
        if not (found := self._markers.at(text, at, not out.begun, self._allowed)):
            return None
        row = found.format
        if found.partial and not self._final:
            self._held = text[at:]
        elif found.partial:
            if not (found.marked and row.explicit):
                return None
            out.called([arguments.refused("", Unfinished())], text[at:])
        elif row.kind is Kind.CALL:
            return self._call(text, at, found)
        elif row.kind is Kind.THOUGHT:
            out.reasoned = True
            if not self._fits(row.place):
                return None
            self._closer = row.closer
            out.begin_thought()
        elif row.kind is Kind.THOUGHT_END:
            if out.reasoned and out.begun:
                return None
            out.take_back()
        elif row.kind is Kind.RESULT:
            self._dropping = True
        return found.end

    def _allowed(self, row: Format) -> bool:
        if row.kind is Kind.CALL and self._misses >= _MOST_MISSES:
            return False
        # An opening tag that is only mentioned has to be seen too, since it explains the closing one.
        return row.kind is Kind.THOUGHT or self._fits(row.place)

    def _fits(self, place: Place) -> bool:
        markdown = self._out.markdown
        match place:
            case Place.TIGHT:
                return markdown.line_blank or markdown.last not in " \"'(*"
            case Place.LINE:
                return markdown.line_blank
            case Place.START | Place.ALONE:
                return not self._out.begun
            case Place.AFTER_CALL:
                return bool(self._out.calls) or self._called()
        return True

    def _call(self, text: str, at: int, found: Found) -> int | None:
        if not found.format.explicit and found.seen and not self._offered.knows(found.seen):
            return None
        if not self._final:
            self._captured.append(text[at:])
            return len(text)
        calls, end = self._read(text, at, found)
        if not calls:
            self._misses += 1
            return None
        self._out.called(calls, text[at:end])
        self._dropping = len(self._out.calls) >= arguments.MOST_CALLS
        return end

    def _read(self, text: str, at: int, found: Found) -> tuple[list[ToolCall], int]:
        row, offered = found.format, self._offered
        from lca_core.llm.parsing import bodies

        try:
            written, end = bodies.read(text, found, "```" in text[at : found.end], offered)
        except Malformed as error:
            name, cut = offered.name(bodies.name_of(text, found)), isinstance(error, Unfinished)
            if row.explicit:
                # In the middle of a sentence, a tag with no arguments after it is being talked about.
                attempted = bool(name) and bodies.has_body(text, found)
                meant = attempted or cut or self._out.markdown.line_blank
            else:
                meant = cut and name in offered.tools
            # Nothing tells where a broken call ends, and what looks like the next may be inside one of its strings.
            end = -1 if self._out.reasoned else text.find("\n</think>", found.end)
            return [arguments.refused(name, error)] if meant else [], end if end >= 0 else len(text)
        if not row.explicit and not all(offered.knows(name) for name, _ in written):
            return [], end
        if row.place is Place.ALONE and not self._nothing_follows(text, skip_space(text, end)):
            return [], end
        return [arguments.finished(name, value, offered) for name, value in written[: arguments.MOST_CALLS]], end

    def _nothing_follows(self, text: str, at: int) -> bool:
        if at == len(text):
            return True
        found = self._markers.at(text, at, False, lambda row: row.kind in (Kind.RESULT, Kind.NOISE))
        return bool(found and not found.partial)
