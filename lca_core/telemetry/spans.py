"""A timed piece of a run, as plain data. The SDK sees it only after it has ended, in another thread."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_current: ContextVar["Span | None"] = ContextVar("span", default=None)
"""A task inherits it, which keeps agents that work side by side apart."""


@dataclass(eq=False, slots=True)
class Span:
    operation: str
    """One of `gen_ai.operation.name`."""
    subject: str
    attributes: dict[str, str | int | float]
    parent: "Span | None" = field(default_factory=_current.get)
    on_end: Callable[["Span"], None] | None = None
    """If it is not given, the parent's."""
    error: str = ""
    """The kind of failure, in one word of LCA's own."""
    has_children: bool = False
    started: int = field(default_factory=time.time_ns)
    nanoseconds: int = 0
    id: int = field(default_factory=lambda: _new_id(8))
    trace: int = field(init=False)
    _clock: int = field(default_factory=time.monotonic_ns)

    def __post_init__(self) -> None:
        self.trace = self.parent.trace if self.parent else _new_id(16)
        if self.parent:
            self.parent.has_children = True
            self.on_end = self.on_end or self.parent.on_end

    @property
    def seconds(self) -> float:
        """Since it began."""
        return (time.monotonic_ns() - self._clock) / 1e9

    @contextmanager
    def current(self) -> Iterator[None]:
        """What begins inside, also in a new task, is its child."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def end(self) -> None:
        self.nanoseconds = time.monotonic_ns() - self._clock
        if self.on_end:
            self.on_end(self)


def _new_id(size: int) -> int:
    return int.from_bytes(os.urandom(size)) or 1
