"""When to try a server again, and when to leave it alone."""

import asyncio
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from lca_core.protocol.errors import ProviderError, ServerFailure
from lca_core.protocol.events import Emit, Waiting

_MAX_RETRIES = {ServerFailure.BUSY: 4, ServerFailure.DROPPED: 3, ServerFailure.DOWN: 2}
_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 8.0
_LOADING_POLL_SECONDS = 2.0
_FIRST_COOLDOWN_SECONDS = 30.0
_MAX_COOLDOWN_SECONDS = 300.0


@dataclass(slots=True)
class RetryBudget:
    """What all the requests of one turn or workflow may spend on trying again."""

    retries: int = 12
    seconds: float = 300

    def take_retry(self) -> bool:
        """Use up one retry. Return False if none is left."""
        if self.retries <= 0:
            return False
        self.retries -= 1
        return True

    def take_delay(self, error: ProviderError, failures: int, has_fallback: bool) -> float | None:
        """Return the seconds to wait before the next try, and charge them. Return None to give up.

        `failures` counts this one too. With a fallback waiting, only one short wait is worth it.
        """
        max_retries = _MAX_RETRIES.get(error.failure, 0)
        max_seconds = self.seconds
        if has_fallback:
            max_retries = min(max_retries, 1)
            max_seconds = min(max_seconds, _MAX_BACKOFF_SECONDS)
        is_loading = error.failure is ServerFailure.LOADING
        if not is_loading and failures > max_retries:
            return None
        seconds = _LOADING_POLL_SECONDS if is_loading else error.retry_after + _backoff(failures)
        if seconds > max_seconds:
            return None
        if not is_loading and not self.take_retry():
            return None
        self.seconds -= seconds
        return seconds


def _backoff(failures: int) -> float:
    longest = min(_FIRST_BACKOFF_SECONDS * 2.0 ** (failures - 1), _MAX_BACKOFF_SECONDS)
    return longest * random.uniform(0.5, 1)


async def count_down(text: str, seconds: float, emit: Emit) -> None:
    """Wait, and show each second that is left."""
    for left in range(math.ceil(seconds), 0, -1):
        emit(Waiting(text, left))
        await asyncio.sleep(min(seconds - left + 1, 1))


class _Cooldown(NamedTuple):
    ends_at: float
    seconds: float


@dataclass(slots=True)
class CircuitBreaker:
    """A provider that has failed is passed over for a while, and for longer each time that it fails again."""

    clock: Callable[[], float] = time.monotonic
    _cooldowns: dict[str, _Cooldown] = field(default_factory=dict)

    def is_open(self, name: str) -> bool:
        """Tell whether the provider is being passed over."""
        return self.seconds_left(name) > 0

    def seconds_left(self, name: str) -> float:
        cooldown = self._cooldowns.get(name)
        return max(cooldown.ends_at - self.clock(), 0) if cooldown else 0

    def record_failure(self, name: str, retry_after: float = 0) -> None:
        last = self._cooldowns.get(name)
        seconds = min(last.seconds * 2, _MAX_COOLDOWN_SECONDS) if last else _FIRST_COOLDOWN_SECONDS
        self._cooldowns[name] = _Cooldown(self.clock() + max(seconds, retry_after), seconds)

    def reset(self, name: str) -> None:
        self._cooldowns.pop(name, None)
