"""What is being typed: a message, or the answer to a question."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory

_PAUSE_SECONDS = 0.5
_PAUSE_IN_DRAFT_SECONDS = 1.5
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class OpenQuestion:
    prompt: str
    hint: str
    answer: asyncio.Future[str]
    allows_empty: bool


class _InputHistory(InMemoryHistory):
    """This run's inputs, which are written nowhere, and before them the messages of saved chats."""

    def __init__(self, load_saved: Callable[[], list[str]]) -> None:
        super().__init__()
        self._saved = asyncio.create_task(asyncio.to_thread(load_saved))

    async def load(self) -> AsyncGenerator[str, None]:
        typed = [text async for text in super().load()]
        for text in typed:
            yield text
        for text in await asyncio.shield(self._saved):
            if text not in typed:
                yield text


class InputArea:
    def __init__(self, load_saved: Callable[[], list[str]], on_change: Callable[[], None]) -> None:
        """`load_saved` returns earlier messages, newest first."""
        self.draft = Buffer(history=_InputHistory(load_saved))
        self.answer = Buffer()
        self.question: OpenQuestion | None = None
        self.is_question_delayed = False
        """A question waits for the user to pause typing."""
        self._on_change = on_change
        self._last_key_time = 0.0

    @property
    def active_buffer(self) -> Buffer:
        return self.answer if self.question else self.draft

    def record_key_press(self) -> None:
        self._last_key_time = time.monotonic()

    def take_draft(self) -> str:
        """Empty the draft, and return its text. Up brings it back."""
        text = self.draft.text
        self.draft.reset(append_to_history=bool(text.strip()))
        return text

    def restore(self, text: str, below: bool = False) -> None:
        """Put text back in the draft, above what is there unless `below` is set."""
        parts = (self.draft.text, text) if below else (text, self.draft.text)
        self.draft.document = Document("\n".join(part for part in parts if part))
        self._on_change()

    async def ask(self, prompt: str, hint: str, allows_empty: bool = False) -> str:
        """Ask a question. Keys go on into the draft until the user pauses, so that none typed ahead can answer."""
        await self._wait_for_pause()
        self.question = OpenQuestion(prompt, hint, asyncio.get_running_loop().create_future(), allows_empty)
        self._on_change()
        try:
            return await self.question.answer
        finally:
            self.question = None
            self.restore(self.answer.text, below=True)
            self.answer.reset()

    def submit_answer(self, instead: str = "") -> None:
        """Answer with what is typed, or with `instead`. What is typed then goes to the draft."""
        question = self.question
        text = instead or self.answer.text.strip()
        if not question or not (text or question.allows_empty):
            return
        self.question = None
        if not question.answer.done():
            if not instead:
                self.answer.reset()
            question.answer.set_result(text)
        self._on_change()

    async def _wait_for_pause(self) -> None:
        await asyncio.sleep(_POLL_SECONDS)
        try:
            while self._is_typing():
                self.is_question_delayed = bool(self.draft.text)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self.is_question_delayed = False

    def _is_typing(self) -> bool:
        pause = _PAUSE_IN_DRAFT_SECONDS if self.draft.text else _PAUSE_SECONDS
        return time.monotonic() - self._last_key_time < pause
