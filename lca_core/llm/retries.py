"""When to try a server again, and when to leave it alone."""

import asyncio
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from lca_core.protocol.errors import ProviderError, ServerFailure
from lca_core.protocol.events import Emit, Waiting

_MOST_RETRIES: dict[ServerFailure, int] = {ServerFailure.BUSY: 4, ServerFailure.DROPPED: 3, ServerFailure.DOWN: 2}
_FIRST_SECONDS, _LONGEST_SECONDS = 0.5, 8.0
_LOADING_SECONDS = 2.0
_FIRST_REST, _LONGEST_REST = 30.0, 300.0


@dataclass(slots=True)
class RetryBudget:
    """What all the requests of one turn or workflow may spend on trying again."""

    retries: int = 12
    seconds: float = 300

    def draw(self) -> bool:
        """Take one retry, if there is one."""
        left, self.retries = self.retries > 0, max(self.retries - 1, 0)
        return left

    def delay(self, error: ProviderError, failures: int, patient: bool) -> float | None:
        """Draws on the budget; None to give up. Without `patient` another server is waiting to take over."""
        if error.failure == ServerFailure.LOADING:
            seconds, cost = _LOADING_SECONDS, 0
        elif failures > min(_MOST_RETRIES.get(error.failure, 0), math.inf if patient else 1):
            return None
        else:
            backoff = min(_FIRST_SECONDS * 2 ** (failures - 1), _LONGEST_SECONDS)
            seconds, cost = error.retry_after + backoff * random.uniform(0.5, 1), 1
        if seconds > (self.seconds if patient else min(self.seconds, _LONGEST_SECONDS)) or cost > self.retries:
            return None
        self.retries, self.seconds = self.retries - cost, self.seconds - seconds
        return seconds


async def count_down(text: str, seconds: float, emit: Emit) -> None:
    for left in range(math.ceil(seconds), 0, -1):
        emit(Waiting(text, left))
        await asyncio.sleep(min(seconds - left + 1, 1))


@dataclass(slots=True)
class CircuitBreaker:
    """A provider that has failed is passed over for a while, and for longer each time that it fails again."""

    clock: Callable[[], float] = time.monotonic
    _rests: dict[str, tuple[float, float]] = field(default_factory=dict)
    """When each ends, and how long it was."""

    def resting(self, name: str) -> bool:
        return self.seconds_left(name) > 0

    def seconds_left(self, name: str) -> float:
        return max(self._rests[name][0] - self.clock(), 0) if name in self._rests else 0

    def failed(self, name: str, wait: float = 0) -> None:
        seconds = min(self._rests[name][1] * 2, _LONGEST_REST) if name in self._rests else _FIRST_REST
        self._rests[name] = self.clock() + max(seconds, wait), seconds

    def succeeded(self, name: str) -> None:
        self._rests.pop(name, None)
