"""A chat's events and questions as one ordered stream, for a front end that reads them in a loop."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field

from lca_core.agent.ledger import cut_short
from lca_core.protocol.editor import Approval, Decision, Editor
from lca_core.protocol.errors import LcaError, ProviderError
from lca_core.protocol.events import Attached, Event, NewChat, Notice, Retracted, Text, ToolStarted, TurnEnded
from lca_core.protocol.messages import Attachment, Image
from lca_core.protocol.text import fenced
from lca_core.session.session import Session


@dataclass(frozen=True, slots=True)
class Question:
    approval: Approval
    decision: asyncio.Future[Decision]
    """It is cancelled if the question is withdrawn."""

    def answer(self, decision: Decision) -> None:
        """The first answer counts."""
        if not self.decision.done():
            self.decision.set_result(decision)


def as_text(attached: Attached) -> Text:
    """For one that is to be shown open, where there are no cards."""
    return Text(f"`{attached.title}`\n{fenced(attached.detail, attached.language)}\n")


class Feed(Editor):
    """Give a session both this and its `emit`. What is emitted between turns comes with the next."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[Event | Question] = asyncio.Queue()

    def emit(self, event: Event) -> None:
        if isinstance(event, NewChat):
            event = Notice("warning", "/new does nothing here.", "Begin a new chat as your editor or program does.")
        elif isinstance(event, Attached) and event.open:
            event = as_text(event)
        self._queue.put_nowait(event)

    async def approve(self, approval: Approval) -> Decision:
        self._queue.put_nowait(question := Question(approval, asyncio.get_running_loop().create_future()))
        return await question.decision

    def waiting(self) -> list[Event]:
        """Take all that has come so far. For use between turns."""
        items = [self._queue.get_nowait() for _ in range(self._queue.qsize())]
        return [item for item in items if not isinstance(item, Question)]

    def turn(
        self, session: Session, text: str, supplied: Sequence[Attachment | Image] = ()
    ) -> AsyncGenerator[Event | Question]:
        """Raises LcaError at once if the message is not taken. Closing the stream early stops the turn."""
        session.check_idle()
        return self._until_it_ends(session, session.send(text, supplied=supplied))

    async def _until_it_ends(self, session: Session, turn: asyncio.Task[TurnEnded]) -> AsyncGenerator[Event | Question]:
        ended = False
        try:
            while not ended:
                ended = isinstance(item := await self._queue.get(), TurnEnded)
                yield item
        finally:
            if not ended:
                session.stop()
                await asyncio.wait([turn])
                self.waiting()


@dataclass(eq=False, slots=True)
class Upshot:
    """What a turn comes to, for a front end that answers with one value."""

    reply: str = ""
    """The last that the model wrote."""
    failure: LcaError | None = None
    """If the turn was cut short by one. Tests that stay red, for instance, are none."""
    notices: list[Notice] = field(default_factory=list)
    _error: Notice | None = None
    _stale: bool = False

    def add(self, event: Event | Question) -> None:
        match event:
            case Text(text):
                self.reply, self._stale = ("" if self._stale else self.reply) + text, False
            case Retracted() if not self._stale:
                self.reply = ""
            case ToolStarted():
                self._stale = True
            case Notice(level):
                self.notices.append(event)
                self._error = event if level == "error" else self._error
            case TurnEnded() if cut_short(event) and (error := self._error):
                self.failure = (ProviderError if error.server else LcaError)(error.text, error.hint)
