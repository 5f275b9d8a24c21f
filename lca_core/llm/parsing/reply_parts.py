"""Collect the prose, reasoning and calls of a reply, and pass the prose and reasoning on as they arrive."""

from collections.abc import Callable

from lca_core.llm.parsing.markdown import MarkdownTracker
from lca_core.protocol.messages import ToolCall


class ReplyParts:
    def __init__(self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        self.reasoning: list[str] = []
        self.has_reasoning = False
        self.revised = False
        """Some of the answer turned out to be reasoning."""
        self._starts_reasoning_block = False
        self._reset_answer()

    def _reset_answer(self) -> None:
        self.text: list[str] = []
        self.calls: list[ToolCall] = []
        self.trailing_calls: list[ToolCall] = []
        """The calls that no prose follows."""
        self.markdown = MarkdownTracker()
        self.has_answer = False
        """There has been prose or a call."""
        self._raw_answer: list[str] = []
        """The prose, and the markup of the calls."""
        self._pending_space: list[str] | None = []
        """Whitespace at the start or after a call, which is passed on only if prose follows. None within prose."""

    def add_prose(self, text: str) -> None:
        if self._pending_space is not None:
            self._pending_space.append(text)
            if text.isspace():
                return
            text = "".join(self._pending_space)
            self._pending_space = None
            self.trailing_calls = []
            if self.has_reasoning and not self.has_answer:
                text = text.lstrip("\r\n")
            self.has_answer = True
        self.markdown.feed(text)
        self.text.append(text)
        self._raw_answer.append(text)
        self._on_text(text)

    def start_reasoning_block(self) -> None:
        """Make the next reasoning start on a new line, without its leading whitespace."""
        self._starts_reasoning_block = True

    def add_reasoning(self, text: str) -> None:
        if self._starts_reasoning_block:
            text = text.lstrip()
            if not text:
                return
            self._starts_reasoning_block = False
            if self.reasoning:
                text = "\n" + text
        if text:
            self.has_reasoning = True
            self.reasoning.append(text)
            self._on_reasoning(text)

    def add_calls(self, calls: list[ToolCall], markup: str) -> None:
        self.calls += calls
        self.trailing_calls += calls
        self._raw_answer.append(markup)
        self.has_answer = True
        self._pending_space = []
        self.markdown = MarkdownTracker()

    def move_answer_to_reasoning(self) -> None:
        """Treat the prose and calls so far as reasoning, and start the answer again."""
        if self.has_answer:
            self.revised = True
        self.reasoning += self._raw_answer
        self.has_reasoning = True
        self._reset_answer()
