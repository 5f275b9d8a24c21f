"""The chats of one server. A turn goes on by itself, and any number of requests may follow it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from pathlib import Path

from lca_core.frontends.feed import Feed, Question, Upshot
from lca_core.frontends.http.approvals import Pending
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import Event, Team, TurnEnded, to_json
from lca_core.protocol.messages import Json
from lca_core.session.session import Session
from lca_core.storage import sessions
from lca_core.storage.journal import Journal

Opener = Callable[[Journal | None], tuple[Session, Feed]]

_MOST_IDLE, _MOST_BUSY = 8, 16
_MOST_REPLAYED, _MOST_UNREAD = 2_000, 50_000


class NotFoundError(UsageError):
    pass


class BusyError(UsageError):
    pass


class Turn:
    def __init__(self, session: Session, items: AsyncGenerator[Event | Question], pending: Pending) -> None:
        self.session = session
        self.upshot = Upshot()
        self.ended: TurnEnded | None = None
        self.team: Team | None = None
        self.began = asyncio.Event()
        """Its team has started, or it has ended."""
        self._pending = pending
        self.stopping = False
        self._past: deque[Event | str] = deque(maxlen=_MOST_REPLAYED)
        """A question stands here by its id."""
        self._readers: list[asyncio.Queue[Event | str]] = []
        self.task = asyncio.create_task(self._follow(items))

    def events(self) -> AsyncIterator[Json]:
        """From the start, with only the latest state of its team."""
        self._readers.append(queue := asyncio.Queue[Event | str]())
        for item in (*filter(None, [self.team]), *self._past):
            queue.put_nowait(item)
        return self._read(queue)

    def stop(self) -> None:
        if not self.ended:
            self.stopping = True
            self.session.stop()

    async def _read(self, queue: asyncio.Queue[Event | str]) -> AsyncIterator[Json]:
        try:
            while queue in self._readers:
                if not isinstance(item := await queue.get(), str):
                    yield to_json(item)
                elif shown := self._pending.shown(item):
                    yield {"type": "approval"} | shown
                if isinstance(item, TurnEnded):
                    return
        finally:
            self._readers = [other for other in self._readers if other is not queue]

    async def _follow(self, items: AsyncGenerator[Event | Question]) -> None:
        async with aclosing(items):
            async for item in items:
                self.upshot.add(item)
                told = self._pending.add(item, self.session.id) if isinstance(item, Question) else item
                if not isinstance(told, Team):
                    self._past.append(told)
                if isinstance(item, Team | TurnEnded):
                    self.team, self.ended = (item, None) if isinstance(item, Team) else (self.team, item)
                    self.began.set()
                # One that has stopped reading is let go.
                self._readers = [queue for queue in self._readers if queue.qsize() < _MOST_UNREAD]
                for queue in self._readers:
                    queue.put_nowait(told)


class Service:
    def __init__(self, root: Path, opener: Opener) -> None:
        self.root = root
        self.pending = Pending()
        self._opener = opener
        self._chats: list[tuple[Session, Feed]] = []
        """The one used last comes last."""
        self._turns: list[Turn] = []
        self._closing: set[asyncio.Task[None]] = set()

    def send(self, message: str, name: str | None = None) -> Turn:
        """Raises LcaError if the message is not taken."""
        self._turns = [turn for turn in self._turns if not turn.ended]
        if len(self._turns) >= _MOST_BUSY:
            raise BusyError(f"{_MOST_BUSY} turns are running already.", "Wait for one to end.")
        if any(turn.session.id == name for turn in self._turns):
            raise BusyError("That session is in the middle of a turn.", "Wait for it to end.")
        chat = next((chat for chat in self._chats if chat[0].id == name), None) or self._open(name)
        self._chats = [*(other for other in self._chats if other is not chat), chat]
        self._close_unused()
        session, feed = chat
        session.restate()
        self._turns.append(turn := Turn(session, feed.turn(session, message), self.pending))
        return turn

    async def let_stop(self, name: str | None) -> None:
        """A client that has just left a stream may go on at once."""
        if stopping := [turn.task for turn in self._turns if turn.stopping and turn.session.id == name]:
            await asyncio.wait(stopping)

    def running(self, run: str) -> Turn | None:
        return next((turn for turn in self._turns if turn.team and turn.team.run == run and not turn.ended), None)

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session, _ in self._chats), *self._closing)

    def _open(self, name: str | None) -> tuple[Session, Feed]:
        try:
            journal = None if name is None else sessions.open_journal(name, self.root)
        except UsageError as error:
            raise NotFoundError(error.message) from None
        if journal and journal.contents.header.root != str(self.root):
            raise NotFoundError(f"That session belongs to {journal.contents.header.root}.", "Start a server there.")
        (chat := self._opener(journal))[0].announce()
        return chat

    def _close_unused(self) -> None:
        busy = [turn.session for turn in self._turns]
        for chat in [chat for chat in self._chats if chat[0] not in busy][:-_MOST_IDLE]:
            self._chats.remove(chat)
            self._closing.add(task := asyncio.create_task(chat[0].close()))
            task.add_done_callback(self._closing.discard)
