"""The requests that wait for one server. Their time limits stand still while a person answers that server."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from lca_core.protocol.messages import Json

Elicit = Callable[[Json], Coroutine[Any, Any, Json]]
"""Takes the parameters of `elicitation/create`, and returns its result."""


@dataclass(eq=False, slots=True)
class _Request:
    timeout: asyncio.Timeout
    seconds_left: float
    """As of when its clock last stopped."""
    elicit: Elicit | None
    questions: set[asyncio.Task[Json]] = field(default_factory=set)

    def start_clock(self) -> None:
        if not self.timeout.expired():
            self.timeout.reschedule(asyncio.get_running_loop().time() + self.seconds_left)

    def stop_clock(self) -> None:
        deadline = self.timeout.when()
        if deadline is not None and not self.timeout.expired():
            self.seconds_left = deadline - asyncio.get_running_loop().time()
            self.timeout.reschedule(None)


class PendingRequests:
    def __init__(self) -> None:
        self._requests: list[_Request] = []
        self._open_questions = 0

    @asynccontextmanager
    async def track(self, seconds: float, elicit: Elicit | None) -> AsyncIterator[None]:
        """Limit a request's time, and withdraw its questions when it ends. Raises TimeoutError."""
        async with asyncio.timeout(None) as timeout:
            request = _Request(timeout, seconds, elicit)
            if not self._open_questions:
                request.start_clock()
            self._requests.append(request)
            try:
                yield
            finally:
                self._requests.remove(request)
                for question in request.questions:
                    question.cancel()

    async def elicit(self, parameters: Json) -> Json:
        """Put a server's question to the user of the latest call, since the protocol may not say whose it is."""
        request = next((request for request in reversed(self._requests) if request.elicit), None)
        if not request or not request.elicit:
            return {"action": "decline"}
        question = asyncio.create_task(request.elicit(parameters))
        request.questions.add(question)
        try:
            with self._clocks_stopped():
                await asyncio.wait([question])
            return {"action": "cancel"} if question.cancelled() else question.result()
        finally:
            question.cancel()
            request.questions.discard(question)

    @contextmanager
    def _clocks_stopped(self) -> Iterator[None]:
        self._open_questions += 1
        for request in self._requests:
            request.stop_clock()
        try:
            yield
        finally:
            self._open_questions -= 1
            if not self._open_questions:
                for request in self._requests:
                    request.start_clock()
