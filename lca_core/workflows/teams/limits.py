"""What a run may spend: tokens and time."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import Emit, Notice
from lca_core.workflows.teams.state import MemberState, TeamRun

_WARNING_SHARE = 0.8


class RunLimitError(LcaError):
    """It stops the run, and leaves its agents to go on later."""


@dataclass(frozen=True, slots=True)
class MemberBudget:
    """One agent's use of the run's tokens. Requests that are under way when they run out still end, and count."""

    run: TeamRun
    member: MemberState
    emit: Emit

    def check(self) -> None:
        budget = self.run.execution.total_token_budget
        if budget and self.run.tokens >= budget:
            message = f"The token budget is spent: {self.run.tokens:,} of {budget:,}."
            raise RunLimitError(message, 'Raise "totalTokenBudget" in the team file.')

    def add(self, count: int) -> None:
        budget = self.run.execution.total_token_budget
        before = self.run.tokens
        self.member.tokens += count
        self.run.tokens += count
        if before < budget * _WARNING_SHARE <= self.run.tokens:
            text = f"The team has passed 80% of its token budget: {self.run.tokens:,} of {budget:,}."
            self.emit(Notice("warning", text))


class RunTimeout:
    """A time limit that does not count the time in which a person is asked something. 0 seconds is no limit."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._seconds_left = seconds
        self._timeout: asyncio.Timeout | None = None
        self._suspensions = 0

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._seconds or None) as timeout:
                self._timeout = timeout if self._seconds else None
                yield
        except TimeoutError:
            raise RunLimitError(f"The run timed out after {self._seconds:g} s.", 'See "timeoutSeconds".') from None
        finally:
            self._timeout = None

    @contextmanager
    def suspended(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        self._suspensions += 1
        if self._timeout and not self._timeout.expired():
            deadline = self._timeout.when()
            if deadline:
                self._seconds_left = deadline - loop.time()
                self._timeout.reschedule(None)
        try:
            yield
        finally:
            self._suspensions -= 1
            if self._timeout and not self._timeout.expired() and not self._suspensions:
                self._timeout.reschedule(loop.time() + self._seconds_left)
