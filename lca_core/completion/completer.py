"""Suggestions for one project."""

import asyncio
from contextlib import suppress

from lca_core.completion import files
from lca_core.completion.choice import check_routing_rules, find_writer
from lca_core.completion.excerpt import CursorContext, excerpt
from lca_core.completion.writer import Writer
from lca_core.config.endpoint import all_credentials
from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.secret_files import env_files_above
from lca_core.guards.secrets import Redactor
from lca_core.llm.pool import ProviderPool
from lca_core.llm.retries import CircuitBreaker
from lca_core.protocol.errors import LcaError, ProviderError, ServerFailure

_ONLY = "completion"


class CodeCompleter:
    """Both requests raise WithheldError for the file, and LcaError for a failure. After one, the server is left alone
    for a while or until the settings change, and they raise the same error."""

    def __init__(self, guard: PathGuard, redactor: Redactor, breaker: CircuitBreaker | None = None) -> None:
        self._guard = guard
        self._redactor = redactor
        self._pool = ProviderPool(redactor)
        self._breaker = breaker or CircuitBreaker()
        self._providers: Providers | None = None
        self._finding: asyncio.Task[Writer] | None = None
        self._failure: LcaError | None = None

    async def prepare(self, path: str, providers: Providers) -> str:
        """Connect and load the model, with no text sent. Gives the model's title."""
        return (await self._writer_for(path, providers))[0].model.endpoint.title

    async def suggest(self, spot: CursorContext, providers: Providers) -> str:
        """What to insert at the cursor, or nothing. Cancelling it closes its connection."""
        writer, name = await self._writer_for(spot.path, providers)
        self._redactor.learn_environment(providers.variables)
        with suppress(OSError):
            self._redactor.learn_files(env_files_above(self._guard, name))
        if not (around := excerpt(spot, name, self._redactor, writer.model.window)):
            return ""
        try:
            text = await writer.write(around, providers.settings)
        except LcaError as error:
            self._failed(error)
            raise
        self.forget_failure()
        return text

    def forget_failure(self) -> None:
        """End the rest after a failure."""
        self._breaker.reset(_ONLY)

    async def close(self) -> None:
        self._forget()
        await self._pool.close()

    async def _writer_for(self, path: str, providers: Providers) -> tuple[Writer, str]:
        self._guard.hide(providers.settings.sandbox.hidden)
        self._redactor.learn(all_credentials(providers.settings, providers.variables))
        names = files.admit(self._guard, path)
        if providers != self._providers:
            self._providers = providers
            self._forget()
            self.forget_failure()
        if self._failure and self._breaker.is_open(_ONLY):
            raise self._failure.with_traceback(None)
        self._finding = self._finding or asyncio.create_task(self._find(providers))
        # Loading a model takes longer than any pause in the typing, so it outlives the request that began it.
        writer = await asyncio.shield(self._finding)
        check_routing_rules(writer, providers, names)
        return writer, names[0]

    async def _find(self, providers: Providers) -> Writer:
        try:
            return await find_writer(self._pool, providers)
        except LcaError as error:
            self._finding = None
            self._failed(error)
            raise

    def _failed(self, error: LcaError) -> None:
        self._forget()  # The server may come back with another model.
        self._failure = error
        if not (isinstance(error, ProviderError) and error.failure == ServerFailure.LOADING):
            self._breaker.record_failure(_ONLY, error.retry_after if isinstance(error, ProviderError) else 0)

    def _forget(self) -> None:
        finding, self._finding = self._finding, None
        if finding:
            finding.cancel()
        self._pool.forget_models()
