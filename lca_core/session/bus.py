"""A chat's events and questions, for any number of listeners."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from itertools import takewhile

from lca_core.protocol.editor import Approval, Decision
from lca_core.protocol.events import (
    Event,
    Reasoning,
    State,
    Team,
    Text,
    ToolEnded,
    ToolOutput,
    ToolStarted,
    TurnEnded,
    Waiting,
)
from lca_core.protocol.messages import new_call_id

_MAX_REPLAYED = 2_000
_MAX_OUTPUT_LENGTH = 8_000


class PendingApproval:
    """A question that every listener is shown. The first answer counts."""

    def __init__(self, approval: Approval, output: str = "") -> None:
        self.id = new_call_id()
        """Unlike the approval's own, it is unique, since no model has chosen it."""
        self.approval = approval
        self.output = output
        """The end of a command's output, if the question is about that command's changes."""
        self._decision: asyncio.Future[Decision] = asyncio.get_running_loop().create_future()

    @property
    def is_open(self) -> bool:
        return not self._decision.done()

    def answer(self, decision: Decision) -> None:
        if self.is_open:
            self._decision.set_result(decision)

    def answer_with(self, prompt: Callable[[Approval], Awaitable[Decision]]) -> asyncio.Task[None]:
        """Run a prompt for the answer. It is cancelled if another listener answers first, or the turn is stopped.

        Cancelling the returned task leaves the question open.
        """

        async def ask() -> None:
            try:
                self.answer(await prompt(self.approval))
            except Exception as error:
                if self.is_open:
                    self._decision.set_exception(error)

        asking = asyncio.create_task(ask())
        self.on_close(asking.cancel)
        return asking

    def on_close(self, callback: Callable[[], object]) -> None:
        """Call back once it has been answered or withdrawn."""
        self._decision.add_done_callback(lambda _: callback())

    async def wait(self) -> Decision:
        """Wait for the answer. Cancelling the wait withdraws the question."""
        return await self._decision


BusItem = Event | PendingApproval
Listener = Callable[[BusItem], None]


class EventBus:
    def __init__(self) -> None:
        self._listeners: list[Listener] = []
        self._recent: deque[Event] = deque(maxlen=_MAX_REPLAYED)
        """Since the last turn ended. Earlier ones are in the session's history."""
        self._team: Team | None = None
        self._approvals: list[PendingApproval] = []

    @property
    def pending_approvals(self) -> list[PendingApproval]:
        return [pending for pending in self._approvals if pending.is_open]

    def add_listener(self, listener: Listener) -> None:
        """Replay what has happened since the last turn ended, and then pass on each item as it comes.

        Of a team's run, only its latest state is replayed. Of the questions, only those that are still open.
        """
        if self._team:
            listener(self._team)
        for item in (*self._recent, *self.pending_approvals):
            listener(item)
        self._listeners.append(listener)

    def add_listener_after_history(self, listener: Listener) -> None:
        """Add one that has been shown the stored history. It first gets what is going on, and is not stored yet."""
        ended = {event.id for event in self._recent if isinstance(event, ToolEnded)}
        calls = [
            event for event in self._recent if isinstance(event, ToolStarted | ToolOutput) and event.id not in ended
        ]
        arriving = takewhile(lambda event: isinstance(event, Text | Reasoning | Waiting), reversed(self._recent))
        for item in (*calls, *reversed(list(arriving)), *self.pending_approvals):
            listener(item)
        self._listeners.append(listener)

    def remove_listener(self, listener: Listener) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    def emit(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._recent.clear()
            self._team = None
        elif isinstance(event, Team):
            self._team = event
        else:
            self._recent.append(event)
        self._publish(event)

    async def ask(self, approval: Approval) -> Decision:
        """Put a question to all listeners, and wait for the first answer."""
        pending = PendingApproval(approval, self._output_of(approval.changes_of) if approval.changes_of else "")
        self._approvals.append(pending)
        try:
            self._publish(pending)
            return await pending.wait()
        finally:
            self._approvals.remove(pending)

    async def wait_for_answers(self) -> None:
        """Wait until no question is open."""
        closed = asyncio.Event()
        while self.pending_approvals:
            closed.clear()
            self.pending_approvals[0].on_close(closed.set)
            await closed.wait()

    def _output_of(self, call_id: str) -> str:
        output = ""
        for event in reversed(self._recent):
            if isinstance(event, ToolOutput) and event.id == call_id:
                output = event.text + output
            # An earlier call may have had the same id.
            is_start = isinstance(event, ToolStarted) and event.id == call_id
            if is_start or len(output) >= _MAX_OUTPUT_LENGTH:
                break
        return output[-_MAX_OUTPUT_LENGTH:]

    def _publish(self, item: BusItem) -> None:
        for listener in list(self._listeners):
            listener(item)


class Subscription:
    """A listener that queues its items, for a front end that reads them in a loop."""

    def __init__(self, bus: EventBus, max_unread: int | None = None) -> None:
        """With `max_unread`, it closes itself and drops all once that many items wait."""
        self._bus = bus
        self._max_unread = max_unread
        self._queue: asyncio.Queue[BusItem] = asyncio.Queue()
        self._is_open = True
        bus.add_listener(self._put)

    async def until_turn_ends(self) -> AsyncGenerator[BusItem]:
        """Yield the items up to and including the next TurnEnded."""
        while self._is_open or not self._queue.empty():
            item = await self._queue.get()
            yield item
            if isinstance(item, TurnEnded):
                return

    def take_events(self) -> list[Event]:
        """Take all that waits, and drop any questions. This is for use between turns, when none is open."""
        items = [self._queue.get_nowait() for _ in range(self._queue.qsize())]
        return [item for item in items if not isinstance(item, PendingApproval)]

    def take_states(self) -> list[State]:
        """Take the State events that wait, and leave the others. This is for use between turns."""
        events = self.take_events()
        for event in events:
            if not isinstance(event, State):
                self._queue.put_nowait(event)
        return [event for event in events if isinstance(event, State)]

    def close(self) -> None:
        """Take no more items. Those that wait can still be read."""
        self._is_open = False
        self._bus.remove_listener(self._put)

    def _put(self, item: BusItem) -> None:
        if self._max_unread and self._queue.qsize() >= self._max_unread:
            self.close()
            self.take_events()
        else:
            self._queue.put_nowait(item)
