"""Trying the models that may take a request: the routed one first, then its fallbacks."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lca_core.config.endpoint import Endpoint
from lca_core.llm.model import Model
from lca_core.llm.pool import ProviderPool
from lca_core.llm.retries import CircuitBreaker
from lca_core.protocol.errors import ContextError, ProviderError, SettingsError
from lca_core.protocol.events import Emit, Notice, discard


@dataclass(frozen=True, slots=True)
class Attempt:
    """One model's try at a request."""

    model: Model
    emit: Emit = discard
    """Gets the reply's text and reasoning as they arrive, and notices."""
    has_fallback: bool = False


@dataclass(slots=True)
class ProviderHealth:
    """What an agent remembers of failures from one request to the next, by the endpoint's title."""

    breaker: CircuitBreaker = field(default_factory=CircuitBreaker)
    replaced: set[str] = field(default_factory=set)
    """Those whose work a fallback has taken over."""


class FallbackChain:
    """The models for one request. The loop ends with a result, or with the last model's error:

    while True:
        attempt = await chain.next_attempt()
        with chain.falling_back():
            return await client.send(attempt, spec, messages)
    """

    def __init__(
        self,
        endpoints: list[Endpoint],
        pool: ProviderPool,
        health: ProviderHealth,
        emit: Emit,
        on_model: Callable[[Model], None],
    ) -> None:
        """`on_model` is told of each model that is about to be tried."""
        self._on_model = on_model
        self._routed = endpoints[0]
        self._has_fallbacks = len(endpoints) > 1
        healthy = [endpoint for endpoint in endpoints if not health.breaker.is_open(endpoint.title)]
        self._untried = deque(healthy or endpoints)
        self._pool = pool
        self._health = health
        self._emit = emit

    async def next_attempt(self) -> Attempt:
        """Connect to the first model that has not failed. Raises the last one's error."""
        while True:
            try:
                model = await self._pool.model(self._untried[0], self._emit)
            except (ProviderError, SettingsError) as error:
                self._move_on(error)
            else:
                self._on_model(model)
                return Attempt(model, self._emit, has_fallback=len(self._untried) > 1)

    @contextmanager
    def falling_back(self) -> Iterator[None]:
        """Swallow the model's failure if another can take over, and note its success."""
        try:
            yield
        except (ProviderError, SettingsError) as error:
            self._move_on(error)
        else:
            self._note_success(self._untried[0])

    def _move_on(self, error: ProviderError | SettingsError) -> None:
        failed = self._untried.popleft()
        if self._has_fallbacks and not isinstance(error, ContextError):
            retry_after = error.retry_after if isinstance(error, ProviderError) else 0
            self._health.breaker.record_failure(failed.title, retry_after)
        if not self._untried:
            raise error
        self._health.replaced.add(failed.title)
        self._emit(Notice("warning", f"{failed.name} failed, so {self._untried[0].title} takes over.", error.message))

    def _note_success(self, endpoint: Endpoint) -> None:
        self._health.breaker.reset(endpoint.title)
        if endpoint is self._routed and endpoint.title in self._health.replaced:
            self._health.replaced.remove(endpoint.title)
            self._emit(Notice("info", f"{endpoint.title} answers again."))
