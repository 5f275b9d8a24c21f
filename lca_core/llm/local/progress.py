"""Report the progress of a long set-up, and stop it when the user cancels."""

import threading
import time
from collections.abc import Callable

from lca_core.protocol.errors import LcaError


class Progress:
    """Calls `show` with the current step and how far it has come. Each method raises LcaError once it is cancelled."""

    def __init__(self, show: Callable[[str, str], None], cancelled: threading.Event | None = None) -> None:
        self._show = show
        self.cancelled = cancelled or threading.Event()
        self._step = ""
        self._began = 0.0

    def begin(self, step: str) -> None:
        self._step = step
        self._began = time.monotonic()
        self._report("")

    def count(self, done: int, total: int) -> None:
        self._report(f"{done * 100 // max(total, 1)}% of {format_size(total)}")

    def tick(self) -> None:
        """Report the time taken, for a step that cannot be counted."""
        self._report(f"{time.monotonic() - self._began:.0f} s")

    def _report(self, detail: str) -> None:
        if self.cancelled.is_set():
            raise LcaError("The set-up was stopped.", "Run it again to go on from here.")
        self._show(self._step, detail)


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    if size >= 1e6:
        return f"{size / 1e6:.0f} MB"
    return f"{max(size / 1e3, 1):.0f} kB"
