"""The kinds of timed case, and how each is measured and judged."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

SIZE_FACTOR = 4
MAX_GROWTH = 9
"""At four times the size, linear work takes 4 times as long, and quadratic work 16 times."""
NEGLIGIBLE_SECONDS = 0.1
"""Work that is this fast at the larger size passes, since its growth is mostly noise."""
RETRY_SCALES = (1.0, 0.9, 0.8)
"""A busy machine can spoil one measurement. Each try has its own size, so that no cache answers it."""


@dataclass(frozen=True)
class Growth:
    small_seconds: float
    large_seconds: float

    @property
    def is_linear(self) -> bool:
        return self.large_seconds < NEGLIGIBLE_SECONDS or self.large_seconds < MAX_GROWTH * self.small_seconds


@dataclass(frozen=True)
class CaseResult:
    passed: bool
    times: str


@dataclass(frozen=True)
class ScalingCase:
    name: str
    work: Callable[[int], object]
    """Does the work for an input of the given size."""
    size: int
    """Large enough that quadratic work would show."""

    def measure(self) -> CaseResult:
        growth = measure_growth(self.work, self.size)
        return CaseResult(growth.is_linear, f"{growth.small_seconds:7.3f} s, then {growth.large_seconds:7.3f} s")


@dataclass(frozen=True)
class TimeLimitCase:
    """Work on an input whose size is fixed."""

    name: str
    work: Callable[[], object]
    max_seconds: float

    def measure(self) -> CaseResult:
        seconds = cpu_seconds(self.work)
        return CaseResult(seconds < self.max_seconds, f"{seconds:7.3f} s, limit {self.max_seconds:6.3f} s")


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure_growth(work: Callable[[int], object], base_size: int) -> Growth:
    """Return the first measurement that is linear, or else the last one."""
    for scale in RETRY_SCALES:
        size = round(base_size * scale)
        # The larger size goes first, so that a cost paid only once cannot hide growth.
        large_seconds = cpu_seconds(partial(work, size * SIZE_FACTOR))
        growth = Growth(cpu_seconds(partial(work, size)), large_seconds)
        if growth.is_linear:
            break
    return growth


def run_cases(cases: Iterable[ScalingCase | TimeLimitCase]) -> int:
    """Print a line for each case, and return the exit status."""
    status = 0
    for case in cases:
        result = case.measure()
        verdict = "ok" if result.passed else "FAILED"
        print(f"{verdict:6} {result.times}  {case.name}", flush=True)
        if not result.passed:
            status = 1
    return status
