"""What a run may spend: tokens and time."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import Emit, Notice
from lca_core.workflows.teams.state import Run, Seat

_WARNING_SHARE = 0.8


class LimitError(LcaError):
    """It stops the run, and leaves its agents to go on later."""


def check_tokens(run: Run) -> None:
    if 0 < (budget := run.execution.total_token_budget) <= run.tokens:
        raise LimitError(
            f"The token budget is spent: {run.tokens:,} of {budget:,}.", 'Raise "totalTokenBudget" in the team file.'
        )


@dataclass(frozen=True, slots=True)
class Account:
    """One agent's tally. Requests that are under way when the budget runs out still end, and count."""

    run: Run
    seat: Seat
    tell: Emit

    def check(self) -> None:
        check_tokens(self.run)

    def add(self, count: int) -> None:
        run, budget = self.run, self.run.execution.total_token_budget
        self.seat.tokens += count
        run.tokens += count
        if run.tokens - count < budget * _WARNING_SHARE <= run.tokens:
            used = f"{run.tokens:,} of {budget:,}"
            self.tell(Notice("warning", f"The team has passed 80% of its token budget: {used}."))


class Clock:
    """It stands still while a person is asked something."""

    def __init__(self, seconds: float) -> None:
        self._seconds = self._left = seconds
        self._timeout: asyncio.Timeout | None = None
        self._asking = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._seconds or None) as timeout:
                self._timeout = timeout if self._seconds else None
                yield
        except TimeoutError:
            raise LimitError(f"The run timed out after {self._seconds:g} s.", 'See "timeoutSeconds".') from None
        finally:
            self._timeout = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        now = asyncio.get_running_loop().time
        self._asking += 1
        if self._timeout and not self._timeout.expired() and (end := self._timeout.when()):
            self._left = end - now()
            self._timeout.reschedule(None)
        try:
            yield
        finally:
            self._asking -= 1
            if self._timeout and not (self._asking or self._timeout.expired()):
                self._timeout.reschedule(now() + self._left)
