"""What is being typed: a message, or the answer to a question."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory

_PAUSE_SECONDS = 0.5
_PAUSE_IN_A_DRAFT_SECONDS = 1.5
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Question:
    prompt: str
    hint: str
    answer: asyncio.Future[str]
    may_be_empty: bool


class _History(InMemoryHistory):
    """This run's inputs, which are written nowhere, and before them the messages of saved chats."""

    def __init__(self, saved: Callable[[], list[str]]) -> None:
        super().__init__()
        self._saved = asyncio.create_task(asyncio.to_thread(saved))

    async def load(self) -> AsyncGenerator[str, None]:
        own = [text async for text in super().load()]
        for text in own:
            yield text
        for text in await asyncio.shield(self._saved):
            if text not in own:
                yield text


class Entry:
    def __init__(self, saved: Callable[[], list[str]], on_change: Callable[[], None]) -> None:
        """`saved` gives earlier messages, newest first."""
        self.draft = Buffer(history=_History(saved))
        self.reply = Buffer()
        self.question: Question | None = None
        self.question_waits = False
        """For the user to pause."""
        self._on_change = on_change
        self._last_key = 0.0

    def note_key(self) -> None:
        self._last_key = time.monotonic()

    def take(self) -> str:
        """Empty the draft. Up brings it back."""
        text = self.draft.text
        self.draft.reset(append_to_history=bool(text.strip()))
        return text

    def give_back(self, text: str, below: bool = False) -> None:
        parts = (self.draft.text, text) if below else (text, self.draft.text)
        self.draft.document = Document("\n".join(filter(None, parts)))
        self._on_change()

    async def ask(self, prompt: str, hint: str, may_be_empty: bool = False) -> str:
        """Keys go on into the draft until the user pauses, so that none typed ahead can answer."""
        await asyncio.sleep(_POLL_SECONDS)
        try:
            while self._is_typing():
                self.question_waits = bool(self.draft.text)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self.question_waits = False
        self.question = Question(prompt, hint, asyncio.get_running_loop().create_future(), may_be_empty)
        self._on_change()
        try:
            return await self.question.answer
        finally:
            self.question = None
            self.give_back(self.reply.text, below=True)
            self.reply.reset()

    def answer(self) -> None:
        if (question := self.question) and (self.reply.text.strip() or question.may_be_empty):
            text, self.question = self.reply.text.strip(), None
            if not question.answer.done():
                self.reply.reset()
                question.answer.set_result(text)
            self._on_change()

    def _is_typing(self) -> bool:
        return time.monotonic() - self._last_key < (_PAUSE_IN_A_DRAFT_SECONDS if self.draft.text else _PAUSE_SECONDS)
