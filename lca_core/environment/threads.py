"""Blocking work that must not be left half done."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def run_to_completion(work: Callable[[], T], on_cancel: Callable[[], None] | None = None) -> T:
    """Run `work` in a thread. A cancellation calls `on_cancel`, and then waits for it."""
    return await finish_despite_cancel(asyncio.to_thread(work), on_cancel)


async def finish_despite_cancel(work: Awaitable[T], on_cancel: Callable[[], None] | None = None) -> T:
    """Await `work`. A cancellation does not reach it, and is raised only when it has ended."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        if on_cancel:
            on_cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # Otherwise asyncio logs it. The cancellation is what the caller must see.
        raise
