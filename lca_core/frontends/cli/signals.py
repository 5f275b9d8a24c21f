"""Ending in good order: when asked to, and when the work is done."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import TypeVar

T = TypeVar("T")


def on_ending(end: Callable[[], object], interrupt: bool = True) -> None:
    """A signal that is ignored, as under nohup, stays so."""
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        if interrupt:
            signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(end))
        return
    for number in (*[signal.SIGINT] * interrupt, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, end)


def run_to_end(work: Coroutine[None, None, T]) -> T:
    """Not asyncio.run, which at its end waits for threads that the work has abandoned."""
    return asyncio.new_event_loop().run_until_complete(work)
