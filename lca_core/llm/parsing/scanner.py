"""Split streamed text into prose, reasoning and calls, with the same result wherever its pieces begin and end."""

import re
from collections.abc import Callable

from lca_core.llm.parsing import arguments
from lca_core.llm.parsing.formats import Markup, MarkupKind, Placement
from lca_core.llm.parsing.literals import MalformedError, TruncatedError, skip_space
from lca_core.llm.parsing.markers import MarkupMatch, markers
from lca_core.llm.parsing.offered_tools import OfferedTools
from lca_core.llm.parsing.reply_parts import ReplyParts
from lca_core.protocol.messages import ToolCall

_INLINE_MARKER_STARTS = "<[◁"
"""The characters with which markup can begin in the middle of a line."""
_END_OF_PLAIN_TEXT = re.compile(rf"[{re.escape(_INLINE_MARKER_STARTS)}\n]")
_MAX_FALSE_STARTS = 20
"""Text that only looks like a call may be read to the end of the reply, so the number of attempts is limited."""


class MarkupScanner:
    """Passes prose on at once, except an end that may become a marker. From the first call on, waits for `finish`."""

    def __init__(self, tools: OfferedTools, parts: ReplyParts, has_native_calls: Callable[[], bool]) -> None:
        self._tools = tools
        self._parts = parts
        self._has_native_calls = has_native_calls
        self._markers = markers(with_tools=bool(tools.by_name))
        self._undecided = ""
        """The end of the text, if it may be the start of markup."""
        self.call_text: list[str] = []
        """All text from the first call on."""
        self._reasoning_closer = ""
        """The tag that ends the open block of reasoning."""
        self._false_starts = 0
        self._is_finished = False
        self._drops_rest = False

    def feed(self, text: str) -> None:
        if self.call_text:
            self.call_text.append(text)
        elif self._is_plain_prose(text):
            self._parts.add_prose(text)
        else:
            text = self._undecided + text
            self._undecided = ""
            self._scan(text)

    def finish(self) -> None:
        self._is_finished = True
        self._scan(self._undecided + "".join(self.call_text))

    def _is_plain_prose(self, text: str) -> bool:
        if self._undecided or self._reasoning_closer or self._drops_rest or self._parts.markdown.is_line_blank:
            return False
        return not _END_OF_PLAIN_TEXT.search(text)

    def _scan(self, text: str) -> None:
        position = 0
        while position < len(text) and not self._drops_rest:
            if self._reasoning_closer:
                position = self._scan_reasoning(text, position)
            else:
                position = self._scan_answer(text, position)

    def _scan_reasoning(self, text: str, start: int) -> int:
        """Consume reasoning up to and including its closing tag, and return the offset at which to go on."""
        closer = self._reasoning_closer
        end = text.find(closer, start)
        if end >= 0:
            self._parts.add_reasoning(text[start:end])
            self._reasoning_closer = ""
            return end + len(closer)
        self._undecided = "" if self._is_finished else _partial_tag_at_end(text[start:], closer)
        self._parts.add_reasoning(text[start : len(text) - len(self._undecided)])
        return len(text)

    def _scan_answer(self, text: str, start: int) -> int:
        """Consume markup, or prose up to where markup could begin, and return the offset at which to go on."""
        if self._parts.markdown.is_line_blank and text[start].isspace():
            end = skip_space(text, start)
        else:
            markup_end = self._scan_markup(text, start)
            if markup_end is not None:
                return markup_end
            end = _find_end_of_plain_text(text, start)
        self._parts.add_prose(text[start:end])
        return end

    def _scan_markup(self, text: str, start: int) -> int | None:
        """Consume the markup that begins at `start` and return its end, or return None if there is none."""
        parts = self._parts
        if parts.markdown.in_code_or_quotation:
            return None
        if not parts.markdown.is_line_blank and text[start] not in _INLINE_MARKER_STARTS:
            return None
        match = self._markers.match(text, start, self._is_allowed, at_reply_start=not parts.has_answer)
        if not match:
            return None
        if match.is_partial:
            return self._scan_partial_markup(text, start, match)
        markup = match.markup
        if markup.kind is MarkupKind.CALL:
            return self._scan_calls(text, start, match)
        if markup.kind is MarkupKind.REASONING:
            parts.has_reasoning = True
            if not self._is_at(markup.placement):
                return None
            self._reasoning_closer = markup.closer
            parts.start_reasoning_block()
        elif markup.kind is MarkupKind.REASONING_END:
            if parts.has_reasoning and parts.has_answer:
                return None
            parts.move_answer_to_reasoning()
        elif markup.kind is MarkupKind.INVENTED_RESULT:
            self._drops_rest = True
        return match.end

    def _scan_partial_markup(self, text: str, start: int, match: MarkupMatch) -> int | None:
        if not self._is_finished:
            self._undecided = text[start:]
            return match.end
        if match.has_whole_marker and match.markup.explicit:
            self._parts.add_calls([arguments.invalid_call("", TruncatedError())], text[start:])
            return match.end
        return None

    def _is_allowed(self, markup: Markup) -> bool:
        if markup.kind is MarkupKind.CALL and self._false_starts >= _MAX_FALSE_STARTS:
            return False
        # An opening tag must be noticed even where it is only mentioned, since it explains a later closing tag.
        return markup.kind is MarkupKind.REASONING or self._is_at(markup.placement)

    def _is_at(self, placement: Placement) -> bool:
        markdown = self._parts.markdown
        match placement:
            case Placement.NOT_AFTER_SPACE:
                return markdown.is_line_blank or markdown.last_character not in " \"'(*"
            case Placement.LINE_START:
                return markdown.is_line_blank
            case Placement.REPLY_START | Placement.WHOLE_REPLY:
                return not self._parts.has_answer
            case Placement.AFTER_CALL:
                return bool(self._parts.calls) or self._has_native_calls()
            case Placement.ANYWHERE:
                return True

    def _scan_calls(self, text: str, start: int, match: MarkupMatch) -> int | None:
        if not match.markup.explicit and match.name_hint and not self._tools.has_tool(match.name_hint):
            return None
        if not self._is_finished:
            self.call_text.append(text[start:])
            return len(text)
        calls, end = self._read_calls(text, start, match)
        if not calls:
            self._false_starts += 1
            return None
        self._parts.add_calls(calls, text[start:end])
        self._drops_rest = len(self._parts.calls) >= arguments.MAX_CALLS
        return end

    def _read_calls(self, text: str, start: int, match: MarkupMatch) -> tuple[list[ToolCall], int]:
        """Return the calls that begin at `start`, and their end. There are none if the text only looks like a call."""
        from lca_core.llm.parsing import text_calls

        try:
            raw_calls, end = text_calls.read_calls(text, match, self._tools, in_fence="```" in text[start : match.end])
        except MalformedError as error:
            return self._reject_call(text, match, error), self._find_end_of_broken_call(text, match)
        if not match.markup.explicit and not all(self._tools.has_tool(name) for name, _ in raw_calls):
            return [], end
        if match.markup.placement is Placement.WHOLE_REPLY and not self._is_end_of_reply(text, skip_space(text, end)):
            return [], end
        return [arguments.build_call(name, value, self._tools) for name, value in raw_calls[: arguments.MAX_CALLS]], end

    def _reject_call(self, text: str, match: MarkupMatch, error: MalformedError) -> list[ToolCall]:
        """Return an invalid call for markup that cannot be read, or nothing if it was not meant as a call."""
        from lca_core.llm.parsing import text_calls

        name = self._tools.resolve_name(text_calls.guess_name(text, match))
        is_truncated = isinstance(error, TruncatedError)
        if match.markup.explicit:
            # In the middle of a sentence, a tag with no arguments after it is only being mentioned.
            has_name_and_body = bool(name) and text_calls.has_body(text, match)
            is_call = has_name_and_body or is_truncated or self._parts.markdown.is_line_blank
        else:
            is_call = is_truncated and name in self._tools.by_name
        return [arguments.invalid_call(name, error)] if is_call else []

    def _find_end_of_broken_call(self, text: str, match: MarkupMatch) -> int:
        """Return the end of the text, or that of the reasoning if the call turns out to be part of it.

        Nothing shows where a broken call ends, and what looks like the next call may be inside one of its strings.
        """
        if self._parts.has_reasoning:
            return len(text)
        end = text.find("\n</think>", match.end)
        return end if end >= 0 else len(text)

    def _is_end_of_reply(self, text: str, position: int) -> bool:
        """Return whether the text ends at `position`, or goes on with markup that is dropped."""
        if position == len(text):
            return True
        dropped_kinds = (MarkupKind.INVENTED_RESULT, MarkupKind.NOISE)
        match = self._markers.match(text, position, lambda markup: markup.kind in dropped_kinds, at_reply_start=False)
        return match is not None and not match.is_partial


def _find_end_of_plain_text(text: str, start: int) -> int:
    """Return the next offset after `start` at which markup could begin."""
    if text[start] == "\n":
        return start + 1
    stop = _END_OF_PLAIN_TEXT.search(text, start + 1)
    return stop.start() if stop else len(text)


def _partial_tag_at_end(text: str, tag: str) -> str:
    """Return the longest beginning of `tag` that `text` ends with."""
    for length in range(len(tag) - 1, 0, -1):
        if text.endswith(tag[:length]):
            return tag[:length]
    return ""
