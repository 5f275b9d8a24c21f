"""The spans on their way to one collector. A thread of its own loads the SDK and sends them, so nobody waits."""

import asyncio
import threading
import time
from functools import lru_cache

from lca_core.protocol.errors import LcaError
from lca_core.telemetry import metrics
from lca_core.telemetry.spans import Span

MOST_WAITING = 2_048
_BATCH_SECONDS = 1.0
_IDLE_SECONDS = 60.0
_FLUSH_SECONDS = 0.8
"""Neovim's host has one second to end."""
_POLL_SECONDS = 0.005


class Outbox:
    def __init__(self, address: str) -> None:
        self.problem = ""
        """The first that there was."""
        self.mentioned = False
        self._address = address
        self._changed = threading.Condition()
        self._waiting: list[Span] = []
        self._unsettled = 0
        """Those that wait, and those that are being sent."""
        self._running = self._hurried = self._stalled = False

    def wake(self) -> None:
        with self._changed:
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="lca-telemetry", daemon=True).start()

    def put(self, span: Span) -> None:
        with self._changed:
            if len(self._waiting) >= MOST_WAITING:
                metrics.SPANS.add("lost")
                return
            self._waiting.append(span)
            self._unsettled += 1
            if len(self._waiting) == 1:
                self._changed.notify()
            self.wake()

    async def flush(self) -> None:
        """A collector that has once let it run out of time is not waited for again until it has taken something."""
        with self._changed:
            self._hurried = bool(self._waiting)
            self._changed.notify()
        deadline = time.monotonic() + _FLUSH_SECONDS
        while self._unsettled and not self._stalled:
            await asyncio.sleep(_POLL_SECONDS)
            if self._unsettled and time.monotonic() > deadline:
                self._stalled, self.problem = True, self.problem or "it did not answer in time"

    def _run(self) -> None:
        try:
            from lca_core.telemetry.otlp import Sender

            sender = Sender(self._address)
        except Exception as error:
            self.problem = self.problem or f"the exporter cannot start ({type(error).__name__})"
            while batch := self._next():
                self._settle(batch, "lost")
            return
        with sender:
            while batch := self._next():
                try:
                    sender.send(batch)
                except Exception as error:
                    self.problem = self.problem or (str(error) if isinstance(error, LcaError) else type(error).__name__)
                    self._settle(batch, "lost")
                else:
                    self._stalled = False
                    self._settle(batch, "sent")

    def _next(self) -> list[Span]:
        """Nothing if the thread is to end."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, _IDLE_SECONDS)
            batch, self._waiting, self._hurried = self._waiting, [], False
            self._running = bool(batch)
            return batch

    def _settle(self, batch: list[Span], outcome: str) -> None:
        """Then it lets the next batch gather."""
        metrics.SPANS.add(outcome, count=len(batch))
        with self._changed:
            self._unsettled -= len(batch)
            self._changed.wait_for(lambda: self._hurried, _BATCH_SECONDS)


@lru_cache(maxsize=8)
def outbox_for(address: str) -> Outbox:
    """All the chats of a process share it."""
    return Outbox(address)
