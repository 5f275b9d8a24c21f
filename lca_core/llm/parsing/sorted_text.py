"""What a reply has been sorted into so far, and what of it has been passed on."""

from collections.abc import Callable

from lca_core.llm.parsing.markdown import Markdown
from lca_core.protocol.messages import ToolCall


class SortedText:
    def __init__(self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[ToolCall] = []
        self.closing_calls: list[ToolCall] = []
        """Those that no prose follows."""
        self.markdown = Markdown()
        self.begun = False
        """There has been prose or a call."""
        self.reasoned = False
        self.revised = False
        self._raw: list[str] = []
        self._space: list[str] | None = []
        """Space at the start or after a call, which is passed on only if prose follows."""
        self._new_thought = False

    def prose(self, text: str) -> None:
        if self._space is not None:
            self._space.append(text)
            if text.isspace():
                return
            text, self._space, self.closing_calls = "".join(self._space), None, []
            if self.reasoned and not self.begun:
                text = text.lstrip("\r\n")
            self.begun = True
        self.markdown.feed(text)
        self.text.append(text)
        self._raw.append(text)
        self._on_text(text)

    def begin_thought(self) -> None:
        self._new_thought = True

    def thought(self, text: str) -> None:
        if self._new_thought and (text := text.lstrip()):
            text, self._new_thought = "\n" + text if self.reasoning else text, False
        if text:
            self.reasoned = True
            self.reasoning.append(text)
            self._on_reasoning(text)

    def called(self, calls: list[ToolCall], markup: str) -> None:
        self.calls += calls
        self.closing_calls += calls
        self._raw.append(markup)
        self.begun, self._space, self.markdown = True, [], Markdown()

    def take_back(self) -> None:
        """Everything so far was reasoning."""
        self.revised |= self.begun
        self.reasoning += self._raw
        self.text, self._raw, self.calls, self.closing_calls = [], [], [], []
        self.begun, self.reasoned, self._space, self.markdown = False, True, [], Markdown()
