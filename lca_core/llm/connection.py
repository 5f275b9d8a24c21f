"""The connection to one provider: its wire format, its key, its real address, and the log of what passes."""

import asyncio
import json
import threading
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lca_core.config.endpoint import Endpoint
from lca_core.guards.secrets import Redactor
from lca_core.llm.formats import load_format
from lca_core.llm.http_calls import ChatCall, JsonCall
from lca_core.llm.parsing.draft import PartialReply
from lca_core.protocol.errors import LcaError, ProviderError, ServerFailure
from lca_core.protocol.events import Emit, Waiting, discard
from lca_core.protocol.messages import Json
from lca_core.storage.log import LogFile

if TYPE_CHECKING:
    from lca_core.llm.formats.base import WireFormat
    from lca_core.llm.local.server import Lease

FETCH_SECONDS = 10
_SAY_WAITING_AFTER_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class _Loading:
    """A wire format, which a thread imports and sets up."""

    endpoint: Endpoint
    """With its key, and for a managed server its present address."""
    task: "asyncio.Task[WireFormat]"

    async def close(self) -> None:
        if self.task.done() and not self.task.exception():
            await self.task.result().close()


class Connection:
    def __init__(self, endpoint: Endpoint, redactor: Redactor) -> None:
        self.endpoint = endpoint
        """As configured, without a model."""
        self.corrected_url = ""
        """The address that turned out to work, if the configured one lacks /v1 or should not have it."""
        self._redactor = redactor
        self._log = LogFile(redactor.redact)
        self._key: asyncio.Task[str] | None = None
        self._loading: _Loading | None = None
        self._lease: Lease | None = None
        if endpoint.is_managed:
            from lca_core.llm.local import server

            self._lease = server.Lease(endpoint.server_variables)

    async def warm_up(self) -> None:
        """Load the libraries. It sends nothing and asks for no key, so it can be called early to hide the wait."""
        if not self._loading:
            await self._load(self.endpoint)
        from anyio.lowlevel import checkpoint

        await checkpoint()  # httpx connects through anyio, which loads its support for asyncio at its first call.

    async def connect(self, emit: Emit = discard) -> "WireFormat":
        """Get ready to send: fetch the key, and start the server if that is LCA's job. Raises LcaError."""
        if self._lease:
            return await self._load(await self._start_server(self._lease, emit))
        return await self._load(await self._with_key())

    async def wire(self) -> "WireFormat":
        """Return the format that `connect` has loaded."""
        assert self._loading
        return await asyncio.shield(self._loading.task)

    async def fetch(
        self, path: str, body: Json | None = None, seconds: float = FETCH_SECONDS, log_body: bool = True
    ) -> Any:
        """Request JSON, by POST if there is a body. Call `connect` first. Raises ProviderError."""
        method = "GET" if body is None else "POST"
        url_without_secrets = replace(self.endpoint, url=self.endpoint.display_url).url_for(path)
        self._log.write(f"{method} {url_without_secrets}", json.dumps(body) if body and log_body else "")
        return await self._send(JsonCall(await self.wire(), path, body, seconds))

    async def chat(self, body: Json, draft: PartialReply, seconds: float, emit: Emit) -> None:
        """Send a chat request, after `connect`, and fill in `draft`. Raises ProviderError."""
        call = ChatCall(await self.wire(), body, draft, seconds)
        reminder = asyncio.get_running_loop().call_later(_SAY_WAITING_AFTER_SECONDS, self._say_waiting, draft, emit)
        try:
            await self._send(call)
        finally:
            reminder.cancel()

    async def close(self) -> None:
        loading = self._loading
        self._loading = None
        if self._lease:
            self._lease.release()
        if loading:
            await loading.close()

    async def _send(self, call: JsonCall | ChatCall) -> Any:
        assert self._loading
        endpoint = self._loading.endpoint
        try:
            return await call.send(replace(endpoint, url=self.corrected_url) if self.corrected_url else endpoint)
        except ProviderError as error:
            failure = error
        depends_on_v1 = not call.path.startswith(("/../", "/v1/"))
        if failure.failure is ServerFailure.NO_SUCH_PATH and depends_on_v1 and not self.corrected_url:
            other_url = _toggle_v1(endpoint)
            try:
                result = await call.send(replace(endpoint, url=other_url))
                self.corrected_url = other_url
                return result
            except ProviderError as error:
                if error.failure is not ServerFailure.NO_SUCH_PATH and (error.status or 0) >= 400:
                    self.corrected_url = other_url
                    failure = error
        self._log.write(f"error: {failure.message}")
        if failure.status == 401:  # A key from a command may have expired.
            self._key = None
        # Servers quote the key that they refuse, and the message goes on to the chat and the session.
        failure.message = self._redactor.redact(failure.message)
        raise failure

    def _say_waiting(self, draft: PartialReply, emit: Emit) -> None:
        if draft.pieces:
            return
        text = "Waiting for the server's first token"
        if self.endpoint.is_local:
            text += " (it may be loading the model or reading the prompt)"
        emit(Waiting(text))

    async def _with_key(self) -> Endpoint:
        source = self.endpoint.key_source
        if not source:
            return self.endpoint
        self._key = self._key or asyncio.create_task(asyncio.to_thread(source.fetch))
        try:
            key = await asyncio.shield(self._key)
        except LcaError:
            self._key = None
            raise
        self._redactor.learn([key])
        return self.endpoint.with_key(key)

    async def _start_server(self, lease: "Lease", emit: Emit) -> Endpoint:
        loop = asyncio.get_running_loop()
        abandoned = threading.Event()

        def report_progress(text: str) -> None:
            loop.call_soon_threadsafe(emit, Waiting(text))

        try:
            address = await asyncio.to_thread(lease.acquire, report_progress, abandoned)
        except LcaError as error:
            raise ProviderError(error.message, error.hint) from error
        finally:
            abandoned.set()
        self._redactor.learn([address.key])
        return replace(self.endpoint, url=address.url, token=address.key)

    async def _load(self, endpoint: Endpoint) -> "WireFormat":
        """Set the wire format up for this address and key, unless that has been done."""
        loading = earlier = self._loading
        if not loading or loading.endpoint != endpoint:
            task = asyncio.create_task(asyncio.to_thread(lambda: load_format(endpoint.wire)(endpoint)))
            loading = self._loading = _Loading(endpoint, task)
            if earlier:
                await earlier.close()
        try:
            return await asyncio.shield(loading.task)
        except (OSError, ValueError, ImportError) as error:
            self._loading = None
            raise ProviderError(
                f"Cannot set up a connection to {endpoint.display_url}: {error}",
                "Check the proxy and certificate variables, and that LCA's packages are installed.",
            ) from error


def _toggle_v1(endpoint: Endpoint) -> str:
    """Add /v1 to the address if it has none, and else remove it. Ollama's own API lies beside it, at /api."""
    base, mark, query = endpoint.url.partition("?")
    if base.endswith("/v1"):
        return base.removesuffix("/v1") + mark + query
    if endpoint.is_local:
        base = base.removesuffix("/api")
    return f"{base}/v1{mark}{query}"
