"""Ending in good order when asked to."""

import asyncio
import signal
import sys
from collections.abc import Callable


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
