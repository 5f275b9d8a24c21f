"""Questions to the editor that a message must not wait on for ever."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from lca_core.protocol.errors import UsageError

T = TypeVar("T")

_SECONDS = 10


async def answered(question: Awaitable[T]) -> T:
    """Raises LcaError."""
    try:
        return await asyncio.wait_for(question, _SECONDS)
    except TimeoutError:
        raise UsageError(f"The editor did not answer in {_SECONDS} s.", "Send the message again.") from None
