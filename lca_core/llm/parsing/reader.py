"""Build the message of a reply from its streamed pieces, whichever way the model wrote its calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lca_core.llm.parsing import arguments
from lca_core.llm.parsing.draft import PartialCall, PartialReply
from lca_core.llm.parsing.offered_tools import OfferedTools
from lca_core.llm.parsing.reply_parts import ReplyParts
from lca_core.llm.parsing.scanner import MarkupScanner
from lca_core.protocol.messages import AssistantMessage, Json, ToolCall, ToolSpec, new_call_id
from lca_core.protocol.text import fix_surrogates

_START_PIECES = 200
_START_LENGTH = 2_000


@dataclass(frozen=True, slots=True)
class ParsedReply:
    message: AssistantMessage
    """Its `opaque` data is not keyed by server yet."""
    revised: bool
    """Some of what was passed on as text was reasoning, so the reply must be drawn again from the message."""


class CallSoFar(NamedTuple):
    name: str
    """Empty for a call that is written as text."""
    start: str
    length: int


class ReplyReader:
    """Reads one reply. Give `draft` to a decoder, then call `finish` once, which may pass on more text."""

    def __init__(
        self, tools: Sequence[ToolSpec], on_text: Callable[[str], None], on_reasoning: Callable[[str], None]
    ) -> None:
        self._tools = OfferedTools(tools)
        self._parts = ReplyParts(on_text, on_reasoning)
        self._scanner = MarkupScanner(self._tools, self._parts, has_native_calls=lambda: bool(self.draft.calls))
        self._text = _SurrogateJoiner(self._scanner.feed)
        self._reasoning = _SurrogateJoiner(self._parts.add_reasoning)
        self.draft: PartialReply = PartialReply(self._text.add, self._reasoning.add, tool_names=self._tools.by_name)

    def latest_call(self) -> CallSoFar:
        """Describe what has arrived of the call that is being written, which has no length if there is none."""
        call = self.draft.calls[-1] if self.draft.calls else PartialCall(arguments=self._scanner.call_text)
        start = "".join(call.arguments[:_START_PIECES])[:_START_LENGTH]
        return CallSoFar(call.name, start, sum(map(len, call.arguments)))

    def finish(self) -> ParsedReply:
        self._reasoning.finish()
        self._text.finish()
        self._scanner.finish()
        self.draft.finalize_opaque()
        text = "".join(self._parts.text)
        reasoning = "".join(self._parts.reasoning)
        ended_early = self.draft.cut_off or bool(self.draft.failure)
        native_calls = self._finish_native_calls(ended_early)
        calls = native_calls + _remove_duplicates(self._parts.calls, native_calls)
        has_only_reasoning = bool(reasoning) and not calls and not text.strip()
        if has_only_reasoning and self._tools.by_name and not ended_early:
            calls = self._find_calls_at_end(reasoning)
        message = AssistantMessage(text, tuple(calls), reasoning, self.draft.opaque)
        return ParsedReply(message, self._parts.revised)

    def _finish_native_calls(self, ended_early: bool) -> list[ToolCall]:
        """Return the calls that the server sent as such, with unique ids, and record what it wants back with them."""
        calls_by_id: dict[str, ToolCall] = {}
        originals: list[Json] = []
        for partial in self.draft.calls:
            extra = partial.extra
            cut_off = ended_early and partial is self.draft.calls[-1]
            for call in arguments.parse_native_call(partial, self._tools, cut_off):
                if calls_by_id.get(call.id) == call:
                    continue  # The server sent it again under another index.
                originals.append({"id": call.id, "extra": extra})
                extra = {}
                unique = replace(call, id=new_call_id()) if call.id in calls_by_id else call
                calls_by_id[unique.id] = unique
        if originals and ("reasoningDetails" in self.draft.opaque or any(call["extra"] for call in originals)):
            # These are matched by position, since the ids may change before the message is sent back.
            self.draft.opaque["calls"] = originals
        return list(calls_by_id.values())

    def _find_calls_at_end(self, reasoning: str) -> list[ToolCall]:
        """Return the calls at the end of the reasoning, which some models do not close before they make a call."""
        parts = ReplyParts(on_text=lambda _: None, on_reasoning=lambda _: None)
        scanner = MarkupScanner(self._tools, parts, has_native_calls=lambda: False)
        scanner.feed(reasoning)
        scanner.finish()
        if any(call.problem for call in parts.trailing_calls):
            return []
        return parts.trailing_calls


def _remove_duplicates(text_calls: list[ToolCall], native_calls: list[ToolCall]) -> list[ToolCall]:
    """Return the calls written as text that did not also arrive as native calls.

    A server that parses a call may pass its text on too, or the beginning of it.
    """
    if not text_calls or not native_calls:
        return text_calls
    native_keys = {arguments.comparison_key(call) for call in native_calls if not call.problem}
    native_names = {call.name for call in native_calls}

    def is_duplicate(call: ToolCall) -> bool:
        if call.problem:
            return not call.name or call.name in native_names
        return arguments.comparison_key(call) in native_keys

    return [call for call in text_calls if not is_duplicate(call)]


class _SurrogateJoiner:
    """Joins the halves of a surrogate pair that was split between two pieces of text."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._high_surrogate = ""

    def add(self, text: str) -> None:
        text = self._high_surrogate + text
        self._high_surrogate = ""
        if "\ud800" <= text[-1:] <= "\udbff":
            self._high_surrogate = text[-1]
            text = text[:-1]
        if text:
            self._on_text(fix_surrogates(text))

    def finish(self) -> None:
        if self._high_surrogate:
            self._on_text(fix_surrogates(self._high_surrogate))
