"""The connection to one provider: its libraries, its key, its real address, and the log of what passes."""

import asyncio
import json
import ssl
import threading
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from lca_core.config.endpoint import Endpoint
from lca_core.guards.secrets import Redactor
from lca_core.llm.exchange import LOCAL_PATIENCE, Exchange
from lca_core.llm.parsing.draft import Draft
from lca_core.llm.wire import Body, Wire
from lca_core.protocol.errors import LcaError, ProviderError, ServerFailure
from lca_core.protocol.events import Emit, Waiting
from lca_core.protocol.messages import Json
from lca_core.storage.log import Log

if TYPE_CHECKING:
    from lca_core.llm.local.server import Lease

T = TypeVar("T")

FETCH_SECONDS = 10
_SAY_WAITING_AFTER = 2.0


class Link:
    def __init__(self, endpoint: Endpoint, redactor: Redactor) -> None:
        self.endpoint = endpoint
        """As configured, without a model."""
        self.mended_url = ""
        """The address that turned out to work, if the configured one has /v1 too few or too many."""
        self._redactor = redactor
        self._log = Log(redactor.redact)
        self._key: asyncio.Task[str] | None = None
        self._lease: Lease | None = None
        if endpoint.managed:
            from lca_core.llm.local import server

            self._lease = server.Lease()
        self._loading: tuple[Endpoint, asyncio.Task[Wire]] | None = None

    async def warm_up(self) -> None:
        """Load the libraries. It sends nothing and asks for no key, so it can be called early to hide the wait."""
        if not self._loading:
            await self._wire(self.endpoint)

    async def connect(self, emit: Emit) -> Wire:
        """Also fetches the key, and starts the server if that is LCA's job."""
        endpoint = self.endpoint
        if self._lease:
            endpoint = await self._start(self._lease, emit)
        elif source := endpoint.key_source:
            self._key = self._key or asyncio.create_task(asyncio.to_thread(source.fetch))
            try:
                endpoint = endpoint.with_key(key := await asyncio.shield(self._key))
            except LcaError:
                self._key = None
                raise
            self._redactor.learn([key])
        return await self._wire(endpoint)

    async def fetch(
        self, path: str, body: Json | None = None, seconds: float = FETCH_SECONDS, logged: bool = True
    ) -> Any:
        """After `connect`. Raises ProviderError. `logged` is about the body."""
        shown = replace(self.endpoint, url=self.endpoint.label).at(path)
        self._log.write(f"{'GET' if body is None else 'POST'} {shown}", json.dumps(body) if body and logged else "")
        return await self._sent(path, lambda wire, at: Exchange(wire, at, seconds, seconds).fetch(path, body))

    async def chat(self, body: Body, draft: Draft, seconds: float, emit: Emit) -> None:
        """After `connect`. Fills in `draft`, or raises ProviderError."""
        assert self._loading
        path, local = (await asyncio.shield(self._loading[1])).chat_path, self.endpoint.local

        def say_waiting() -> None:
            if not draft.pieces:
                emit(
                    Waiting(
                        "Waiting for the server's first token"
                        + " (it may be loading the model or reading the prompt)" * local
                    )
                )

        self._log.write(f"POST {self.endpoint.label}{path}", body.logged)
        first = seconds * (LOCAL_PATIENCE if local else 1)
        reminder = asyncio.get_running_loop().call_later(_SAY_WAITING_AFTER, say_waiting)
        try:
            await self._sent(path, lambda wire, at: Exchange(wire, at, first, seconds).chat(body.data, draft))
        finally:
            reminder.cancel()

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        if self._lease:
            self._lease.release()
        await _close(loading)

    async def _sent(self, path: str, send: Callable[[Wire, Endpoint], Awaitable[T]]) -> T:
        assert self._loading
        endpoint, wire = self._loading[0], await asyncio.shield(self._loading[1])
        try:
            return await send(wire, replace(endpoint, url=self.mended_url) if self.mended_url else endpoint)
        except ProviderError as error:
            failure = error
        if failure.failure == ServerFailure.NO_SUCH_PATH and not (self.mended_url or path.startswith(("/../", "/v1/"))):
            try:
                result = await send(wire, other := replace(endpoint, url=_other_url(endpoint)))
                self.mended_url = other.url
                return result
            except ProviderError as error:
                if error.failure != ServerFailure.NO_SUCH_PATH and (error.status or 0) >= 400:
                    self.mended_url, failure = other.url, error
        self._log.write(f"error: {failure.message}")
        if failure.status == 401:  # A key from a command may have expired.
            self._key = None
        # Servers quote the key that they refuse, and the message goes on to the chat and the session.
        failure.message = self._log.redact(failure.message)
        raise failure

    async def _start(self, lease: "Lease", emit: Emit) -> Endpoint:
        loop, abandoned = asyncio.get_running_loop(), threading.Event()

        def progress(text: str) -> None:
            loop.call_soon_threadsafe(emit, Waiting(text))

        try:
            address = await asyncio.to_thread(lease.acquire, progress, abandoned)
        except LcaError as error:
            raise ProviderError(error.message, error.hint) from error
        finally:
            abandoned.set()
        self._redactor.learn([address.key])
        return replace(self.endpoint, url=address.url, token=address.key)

    async def _wire(self, endpoint: Endpoint) -> Wire:
        earlier = self._loading
        if earlier and earlier[0] == endpoint:
            loading = earlier[1]
        else:
            loading = asyncio.create_task(asyncio.to_thread(_load, endpoint))
            self._loading = endpoint, loading
            await _close(earlier)
        try:
            return await asyncio.shield(loading)
        except (OSError, ValueError, ImportError) as error:
            self._loading = None
            raise ProviderError(
                f"Cannot set up a connection to {endpoint.label}: {error}",
                "Check the proxy and certificate variables, and that LCA's packages are installed.",
            ) from error


def _other_url(endpoint: Endpoint) -> str:
    """With /v1 if it has none, and without if it has. Ollama's own API lies beside it, at /api."""
    base, mark, query = endpoint.url.partition("?")
    if base.endswith("/v1"):
        return base.removesuffix("/v1") + mark + query
    return (base.removesuffix("/api") if endpoint.local else base) + "/v1" + mark + query


def _load(endpoint: Endpoint) -> Wire:
    # Loading the system's certificates is slow, and plain HTTP needs none. This context trusts nobody.
    verify = endpoint.url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if endpoint.wire == "anthropic":
        from lca_core.llm.anthropic import AnthropicWire

        return AnthropicWire(endpoint, verify)
    from lca_core.llm.openai import OpenAiWire

    return OpenAiWire(endpoint, verify)


async def _close(loading: tuple[Endpoint, asyncio.Task[Wire]] | None) -> None:
    if loading and loading[1].done() and not loading[1].exception():
        await loading[1].result().close()
