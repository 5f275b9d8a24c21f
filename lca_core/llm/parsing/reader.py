"""From the pieces of a reply to its message, whichever way the model wrote its calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lca_core.llm.parsing import arguments
from lca_core.llm.parsing.draft import Draft
from lca_core.llm.parsing.offered import Offered
from lca_core.llm.parsing.scanner import Scanner
from lca_core.llm.parsing.sorted_text import SortedText
from lca_core.protocol.messages import AssistantMessage, Json, ToolCall, ToolSpec, new_call_id
from lca_core.protocol.text import fix_surrogates


@dataclass(frozen=True, slots=True)
class Reading:
    message: AssistantMessage
    """Its `opaque` is not yet keyed by server."""
    revised: bool
    """What was passed on as text was not all text, so the reply must be drawn again from the message."""


class Reader:
    """Reads one reply. Give `draft` to a decoder, then call `finish` once; it may pass on more text."""

    def __init__(
        self, tools: Sequence[ToolSpec], on_text: Callable[[str], None], on_reasoning: Callable[[str], None]
    ) -> None:
        self._offered = Offered(tools)
        self._out = SortedText(on_text, on_reasoning)
        self._scanner = Scanner(self._offered, self._out, lambda: bool(self.draft.calls))
        self._text, self._reasoning = _Characters(self._scanner.feed), _Characters(self._out.thought)
        self.draft: Draft = Draft(self._text.add, self._reasoning.add, offered=self._offered.tools)

    def finish(self) -> Reading:
        self._reasoning.finish()
        self._text.finish()
        self._scanner.finish()
        self.draft.settle()
        text, reasoning = "".join(self._out.text), "".join(self._out.reasoning)
        broke_off = self.draft.cut_off or bool(self.draft.failure)
        calls = self._native(broke_off)
        calls += _not_among(self._out.calls, calls)
        if reasoning and self._offered.tools and not (calls or text.strip() or broke_off):
            calls = self._at_end_of(reasoning)
        message = AssistantMessage(text, tuple(calls), reasoning, self.draft.opaque)
        return Reading(message, self._out.revised)

    def _native(self, broke_off: bool) -> list[ToolCall]:
        by_id: dict[str, ToolCall] = {}
        originals: list[Json] = []
        for partial in self.draft.calls:
            extra = partial.extra
            for call in arguments.native(partial, self._offered, broke_off and partial is self.draft.calls[-1]):
                if by_id.get(call.id) == call:  # Sent again under another index.
                    continue
                originals.append({"id": call.id, "extra": extra})
                unique = replace(call, id=new_call_id()) if call.id in by_id else call
                by_id[unique.id], extra = unique, {}
        if originals and ("reasoningDetails" in self.draft.opaque or any(call["extra"] for call in originals)):
            # By position, since ids may be renamed before the message goes back.
            self.draft.opaque["calls"] = originals
        return list(by_id.values())

    def _at_end_of(self, reasoning: str) -> list[ToolCall]:
        """Some models make their call without closing their thought."""
        out = SortedText(lambda _: None, lambda _: None)
        scanner = Scanner(self._offered, out, lambda: False)
        scanner.feed(reasoning)
        scanner.finish()
        return [] if any(call.problem for call in out.closing_calls) else out.closing_calls


def _not_among(leaked: list[ToolCall], native: list[ToolCall]) -> list[ToolCall]:
    """A server that parses a call may pass its text on too, or the beginning of it."""
    if not (leaked and native):
        return leaked
    sent = {(call.name, arguments.likeness(call.arguments)) for call in native if not call.problem}
    names = {"", *(call.name for call in native)}
    return [
        call
        for call in leaked
        if not (call.name in names if call.problem else (call.name, arguments.likeness(call.arguments)) in sent)
    ]


class _Characters:
    """Puts together a character that was split between two JSON escapes."""

    def __init__(self, take: Callable[[str], None]) -> None:
        self._take = take
        self._half = ""

    def add(self, text: str) -> None:
        text, self._half = self._half + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        if text:
            self._take(fix_surrogates(text))

    def finish(self) -> None:
        if self._half:
            self._take(fix_surrogates(self._half))
