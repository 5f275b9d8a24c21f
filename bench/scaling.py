"""Check that the cost of each case grows in line with the size of its input, and no faster.

To add a case, write a function that does the work for one size, and add a line to `CASES`.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from lca_core.frontends.cli.chat.markdown import Markdown

SIZE_FACTOR = 4
MAX_GROWTH = 9
"""At four times the size, linear work takes 4 times as long, and quadratic work 16 times."""
NEGLIGIBLE_SECONDS = 0.1
"""Work that is this fast at the larger size passes, since its growth is mostly noise."""
RETRY_SCALES = (1.0, 0.9, 0.8)
"""A busy machine can spoil one measurement. Each try has its own size, so that no cache answers it."""


@dataclass(frozen=True)
class ScalingCase:
    name: str
    work: Callable[[int], object]
    """Does the work for an input of the given size."""
    size: int
    """Large enough that quadratic work would show."""


@dataclass(frozen=True)
class Growth:
    small_seconds: float
    large_seconds: float

    @property
    def is_linear(self) -> bool:
        return self.large_seconds < NEGLIGIBLE_SECONDS or self.large_seconds < MAX_GROWTH * self.small_seconds


def stream_markdown(lines: int) -> None:
    """Render a long reply in the terminal, a line at a time. A late line must cost no more than an early one."""
    markdown = Markdown(True, lambda: 80)
    for piece in ["Some **words**.\n\n"] * lines + ["```python\n"] + ["x = f(1)\n"] * lines:
        markdown.add(piece)
        markdown.take()


CASES = [
    ScalingCase("terminal-markdown", stream_markdown, 200),
]


def cpu_seconds(work: Callable[[int], object], size: int) -> float:
    start = time.process_time()
    work(size)
    return time.process_time() - start


def measure_growth(case: ScalingCase) -> Growth:
    """Return the first measurement that is linear, or else the last one."""
    for scale in RETRY_SCALES:
        size = round(case.size * scale)
        # The larger size goes first, so that a cost paid only once cannot hide growth.
        large_seconds = cpu_seconds(case.work, size * SIZE_FACTOR)
        growth = Growth(cpu_seconds(case.work, size), large_seconds)
        if growth.is_linear:
            break
    return growth


def run_cases(cases: list[ScalingCase]) -> int:
    """Print a line for each case, and return the exit status."""
    status = 0
    for case in cases:
        growth = measure_growth(case)
        verdict = "ok" if growth.is_linear else "FAILED"
        times = f"{growth.small_seconds:7.3f} s, then {growth.large_seconds:7.3f} s"
        print(f"{verdict:6} {times}  {case.name}", flush=True)
        if not growth.is_linear:
            status = 1
    return status


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench scaling",
        description=f"Prints the CPU time of each case at one size, then at {SIZE_FACTOR} times that size.",
    )
    parser.add_argument("names", metavar="NAME", nargs="*", help="run only the cases whose name contains this")
    names = parser.parse_args().names
    cases = [case for case in CASES if not names or any(name in case.name for name in names)]
    if not cases:
        parser.error("no case has such a name")
    return run_cases(cases)


if __name__ == "__main__":
    sys.exit(main())
