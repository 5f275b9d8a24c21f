"""How a long set-up tells what it is doing, and learns that it is no longer wanted."""

import threading
import time
from collections.abc import Callable

from lca_core.protocol.errors import LcaError


class Progress:
    def __init__(self, show: Callable[[str, str], None], cancelled: threading.Event | None = None) -> None:
        """`show` is given the current step and how far it has come, often."""
        self._show = show
        self.cancelled = cancelled or threading.Event()
        self._step, self._began = "", 0.0

    def begin(self, step: str) -> None:
        self._step, self._began = step, time.monotonic()
        self._report("")

    def count(self, done: int, total: int) -> None:
        self._report(f"{done * 100 // max(total, 1)}% of {amount(total)}")

    def tick(self) -> None:
        """For a step that cannot be counted."""
        self._report(f"{time.monotonic() - self._began:.0f} s")

    def _report(self, detail: str) -> None:
        if self.cancelled.is_set():
            raise LcaError("The set-up was stopped.", "Run it again to go on from here.")
        self._show(self._step, detail)


def amount(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"
