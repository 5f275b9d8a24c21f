"""Getting vectors for the chunks and for a query. The indexing process holds no key, so the host asks the server."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from lca_core.config.endpoint import Endpoint, all_credentials
from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.secret_files import env_files_above
from lca_core.environment.files.walk import any_glob_matcher
from lca_core.guards.audit import AuditLog
from lca_core.guards.secrets import Redactor
from lca_core.index.process import IndexFailedError, IndexProcess
from lca_core.index.protocol import digest
from lca_core.llm.embeddings import INPUT_ERROR_STATUSES, embed
from lca_core.llm.pool import ProviderPool
from lca_core.llm.retries import CircuitBreaker, RetryBudget
from lca_core.llm.routing import MemoryChoices, Router
from lca_core.protocol.errors import LcaError, ProviderError
from lca_core.protocol.text import fix_surrogates

_BATCH = 16
_QUERY_SECONDS = 1.0
_FEW = 64
"""A search first embeds the chunks that wait, if they are no more than this."""
_OTHER_PROCESS_SECONDS = 0.2
_ONLY = "embedding"


class Embedder:
    def __init__(
        self, guard: PathGuard, providers: Providers, process: IndexProcess, on_change: Callable[[], None]
    ) -> None:
        self.providers = providers
        self.left = 0
        """The chunks that wait, while it is at work."""
        self.problem: LcaError | None = None
        """The last failure, until a request succeeds."""
        self._guard = guard
        self._process = process
        self._on_change = on_change
        self._redactor = Redactor()
        self._redactor.learn(all_credentials(providers.settings, providers.variables))
        self._pool = ProviderPool(self._redactor)
        self._router = Router(self._pool, MemoryChoices(), providers)
        self._breaker = CircuitBreaker()
        self._recovered = asyncio.Event()
        self._one_batch = asyncio.Lock()
        self._loose: set[asyncio.Task[None]] = set()
        self._batch = _BATCH

    @property
    def resting(self) -> bool:
        return self._breaker.is_open(_ONLY)

    async def rest(self) -> None:
        """Until the server may be tried again, or has answered a request that the user made."""
        self._recovered.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._recovered.wait(), self._breaker.seconds_left(_ONLY))

    async def endpoint(self) -> Endpoint | None:
        """None if no model is set for embeddings. Raises LcaError."""
        if self._guard.contains_home or not (route := await self._router.route("embedding")):
            return None
        return await self._pool.with_model(self._router.endpoint(route), task="embedding")

    async def of_query(self, query: str, held: str) -> tuple[str, int]:
        """The model and the digest under which its vector is kept. No model if that cannot be had in a moment."""
        if self.resting or len(self._loose) > 1:
            return "", 0
        found: list[tuple[str, int]] = []
        # It goes on after the wait is over: the server may be loading the model, or be slow.
        self._loose.add(task := asyncio.create_task(self._for_search(query, held, found.append)))
        task.add_done_callback(self._loose.discard)
        await asyncio.wait([task], timeout=_QUERY_SECONDS)
        return found[0] if found else ("", 0)

    async def step(self, only_few: bool = False) -> bool:
        """Embed one batch. Says whether more are waiting. Raises LcaError."""
        try:
            async with self._one_batch:
                more = await self._step(only_few)
        except LcaError as error:
            self._failed(error)
            raise
        self._on_change()
        return more

    async def finish(self) -> None:
        """Embed all that waits, with the usual retries. Raises LcaError."""
        budget, failures, more = RetryBudget(), 0, True
        while more:
            try:
                more, failures = await self.step(), 0
            except ProviderError as error:
                if (seconds := budget.take_delay(error, failures := failures + 1, has_fallback=False)) is None:
                    raise
                await asyncio.sleep(seconds)

    async def close(self) -> None:
        for task in self._loose:
            task.cancel()
        await self._pool.close()

    async def _step(self, only_few: bool) -> bool:
        if not (endpoint := await self.endpoint()):
            return False
        model, withheld = endpoint.title, self._router.withheld_globs(endpoint)
        if only_few and (await self._process.call("unembedded", model, 0, withheld))[1] > _FEW:
            return False
        vectors: dict[int, list[float]] = {}
        try:
            batch, self.left = await self._process.call("unembedded", model, self._batch, withheld)
            if batch:
                digests, paths, texts = zip(*batch, strict=True)
                vectors = dict(zip(digests, await self._ask_batch(endpoint, texts, paths), strict=True))
        finally:
            self._process.notify("embedded", model, vectors, True)
        if self.left and not batch:
            await asyncio.sleep(_OTHER_PROCESS_SECONDS)
        return bool(self.left)

    async def _for_search(self, query: str, held: str, give: Callable[[tuple[str, int]], None]) -> None:
        try:
            if not (endpoint := await self.endpoint()) or (
                held and any_glob_matcher(self._router.withheld_globs(endpoint))(held)
            ):
                return
            model, key = endpoint.title, digest(b"\0" + (query := fix_surrogates(query)).encode())
            if not await self._process.call("has_vector", model, key):
                (vector,) = await self._ask(endpoint, [query], set())
                self._process.notify("embedded", model, {key: vector}, False)
        except LcaError as error:
            self._failed(error)
            return
        give((model, key))
        with suppress(LcaError):
            while not self._one_batch.locked() and await self.step(only_few=True):
                pass

    async def _ask_batch(self, endpoint: Endpoint, texts: Sequence[str], paths: Sequence[str]) -> list[list[float]]:
        """A text that a sound server refuses gets a vector of zeros, which is near nothing."""
        with _unless_refused():
            return await self._ask(endpoint, texts, set(paths))
        (probe,) = await self._ask(endpoint, ["a"], set())
        vectors = [zeros := [0.0] * len(probe)] * len(texts)
        for number, (text, path) in enumerate(zip(texts, paths, strict=True)):
            with _unless_refused():
                (vectors[number],) = await self._ask(endpoint, [text], {path})
        if zeros not in vectors:
            self._batch = max(len(texts) // 2, 1)
        elif len(texts) > 1 and vectors.count(zeros) == len(texts):
            await self._ask(endpoint, ["a"], set())  # The server may have gone down meanwhile.
        return vectors

    async def _ask(self, endpoint: Endpoint, texts: Sequence[str], paths: set[str]) -> list[list[float]]:
        """Without paths, the text is a query."""

        def screen() -> list[str]:
            self._redactor.learn_environment(self.providers.variables)
            self._redactor.learn_files({file for path in paths or "_" for file in env_files_above(self._guard, path)})
            AuditLog(self._redactor.redact).record(
                "model_call",
                server=endpoint.display_url,
                model=endpoint.model,
                purpose="embedding",
                files=sorted(paths),
            )
            return list(map(self._redactor.redact, texts))

        link, seconds = await self._pool.connection(endpoint), self.providers.settings.timeout
        vectors = await embed(link, endpoint, await asyncio.to_thread(screen), not paths, seconds)
        self.problem = None
        self._breaker.reset(_ONLY)
        self._recovered.set()
        return vectors

    def _failed(self, error: LcaError) -> None:
        self.left = 0
        if not isinstance(error, IndexFailedError):
            self.problem = error
            self._breaker.record_failure(_ONLY, error.retry_after if isinstance(error, ProviderError) else 0)
            self._on_change()


@contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except ProviderError as error:
        if error.status not in INPUT_ERROR_STATUSES:
            raise
