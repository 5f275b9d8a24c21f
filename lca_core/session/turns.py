"""Running a chat's turns one at a time, such that each ends with a closing event however it went."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress

from lca_core.agent.conversation import Conversation
from lca_core.agent.ledger import Ledger
from lca_core.protocol.errors import LcaError, ProviderError, StorageError, UsageError
from lca_core.protocol.events import EndReason, Event, Notice, Outdated, TurnEnded
from lca_core.storage.log import Log, log_path
from lca_core.telemetry.telemetry import Telemetry

Work = Callable[[Ledger], Coroutine[None, None, EndReason]]


class Turns:
    def __init__(
        self,
        conversation: Conversation,
        answer: Work,
        wind_up: Callable[[Ledger, EndReason], Coroutine[None, None, TurnEnded]],
        telemetry: Telemetry,
    ) -> None:
        """`answer` works through the inbox, and `wind_up` follows every turn."""
        self.running: asyncio.Task[TurnEnded] | None = None
        self._conversation = conversation
        self._answer = answer
        self._wind_up = wind_up
        self._telemetry = telemetry
        self._work: asyncio.Task[EndReason] | None = None

    def start(self, work: Work | None = None) -> asyncio.Task[TurnEnded]:
        ledger = Ledger()
        self._work = self._telemetry.turn((work or self._answer)(ledger), self._conversation.journal.id)
        self.running = asyncio.create_task(self._finish(self._work, ledger))
        return self.running

    def stop(self) -> None:
        self._conversation.return_inbox()
        if self._work and not self._work.cancelling():
            self._work.cancel()

    def check_idle(self) -> None:
        if self.running:
            raise UsageError("A turn is running.", "Wait for it, or stop it first.")

    async def take_journal(self) -> None:
        """Become the one process that adds to the chat, or go on in a copy of it."""
        conversation, journal = self._conversation, self._conversation.journal
        if await journal.lock():
            shown = len(journal.contents.shown)
            if journal.catch_up() and len(journal.contents.shown) != shown:
                conversation.emit(Outdated())
            return
        conversation.journal = journal.fork()
        await conversation.journal.lock()
        conversation.emit(Outdated())
        conversation.tell(Notice("warning", "Another LCA is in a turn of this session, so this is now a copy."))

    async def _finish(self, work: asyncio.Task[EndReason], ledger: Ledger) -> TurnEnded:
        reason: EndReason = "failed"
        try:
            reason = await work
        except asyncio.CancelledError:
            reason = "stopped"
        except LcaError as error:
            self._tell(Notice("error", error.message, error.hint, isinstance(error, ProviderError)))
        except Exception as error:
            Log(self._conversation.redactor.redact).crash(error)
            self._tell(Notice("error", f"LCA ran into a fault of its own: {error!r}", f"See {log_path()}."))
        ended = await self._wind_up(ledger, reason)
        if reason == "failed":
            self._conversation.return_inbox()
        self._tell(ended)
        self._conversation.journal.unlock()
        self.running = self._work = None
        if self._conversation.inbox:  # It came in while the turn was ending.
            self.start()
        return ended

    def _tell(self, event: Event) -> None:
        # The turn may be ending because the session cannot be written.
        with suppress(StorageError):
            self._conversation.tell(event)
