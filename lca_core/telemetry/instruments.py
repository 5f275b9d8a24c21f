"""Counters and histograms that cost next to nothing to import and to add to. Any thread may use them."""

import threading
from bisect import bisect_left
from dataclasses import dataclass, field, replace

Labels = tuple[str, ...]

BOUNDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0)
"""In seconds. A file is read in less than the first, and a local model may need the last for one prompt."""


class Counter:
    def __init__(self, name: str, about: str, labels: Labels = ()) -> None:
        self.name, self.about, self.labels = name, about, labels
        self._counts: dict[Labels, int] = {}
        self._lock = threading.Lock()

    def add(self, *labels: str, count: int = 1) -> None:
        with self._lock:
            self._counts[labels] = self._counts.get(labels, 0) + count

    def series(self) -> dict[Labels, int]:
        with self._lock:
            return dict(self._counts)

    def total(self, *first: str, **others: str) -> int:
        """Of the series whose labels begin with `first`, and that have the `others`."""
        wanted = [*enumerate(first), *((self.labels.index(name), value) for name, value in others.items())]
        return sum(count for labels, count in self.series().items() if all(labels[at] == v for at, v in wanted))


@dataclass(eq=False, slots=True)
class Times:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    """For each of BOUNDS, and for what lies beyond. They are not cumulative."""
    seconds: float = 0
    longest: float = 0

    @property
    def mean(self) -> float:
        return self.seconds / sum(self.counts)


class Histogram:
    def __init__(self, name: str, about: str, labels: Labels = ()) -> None:
        self.name, self.about, self.labels = name, about, labels
        self._times: dict[Labels, Times] = {}
        self._lock = threading.Lock()

    def add(self, seconds: float, *labels: str) -> None:
        with self._lock:
            times = self._times.get(labels) or self._times.setdefault(labels, Times())
            times.counts[bisect_left(BOUNDS, seconds)] += 1
            times.seconds, times.longest = times.seconds + seconds, max(times.longest, seconds)

    def series(self) -> dict[Labels, Times]:
        with self._lock:
            return {labels: replace(times, counts=list(times.counts)) for labels, times in self._times.items()}
