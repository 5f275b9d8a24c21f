"""Exiting cleanly, on a signal and when the work is done."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import TypeVar

T = TypeVar("T")


def on_exit_signal(callback: Callable[[], object], include_interrupt: bool = True) -> None:
    """Call back on SIGTERM, SIGHUP and SIGINT. A signal that is ignored, as under nohup, stays so."""
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        if include_interrupt:
            signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(callback))
        return
    numbers = [signal.SIGTERM, signal.SIGHUP]
    if include_interrupt:
        numbers.append(signal.SIGINT)
    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, callback)


def run_coroutine(work: Coroutine[None, None, T]) -> T:
    """Run a coroutine on a new loop. Unlike asyncio.run, do not wait for threads that it has abandoned."""
    return asyncio.new_event_loop().run_until_complete(work)
