"""The connection to one provider: its wire format, its key, its real address, and the log of what passes."""

import asyncio
import json
import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lca_core.config.endpoint import Endpoint
from lca_core.guards.secrets import Redactor
from lca_core.llm.formats import load_format
from lca_core.llm.http_calls import ChatCall, JsonCall
from lca_core.protocol.errors import LcaError, ProviderError, ServerFailure
from lca_core.protocol.events import Emit, Waiting, discard
from lca_core.protocol.messages import Json
from lca_core.storage.log import LogFile

if TYPE_CHECKING:
    from lca_core.llm.formats.base import WireFormat
    from lca_core.llm.local.server import Lease

FETCH_SECONDS = 10


class Connection:
    def __init__(self, endpoint: Endpoint, redactor: Redactor) -> None:
        self.endpoint = endpoint
        """As configured, without a model."""
        self.corrected_url = ""
        """The address that turned out to work, if the configured one lacks /v1 or should not have it."""
        self._redactor = redactor
        self._log = LogFile(redactor.redact)
        self._key: asyncio.Task[str] | None = None
        self._reachable = endpoint
        """With its key, and for a managed server its present address."""
        self._formats: dict[str, asyncio.Task[WireFormat]] = {}
        """By name. A thread imports each and sets it up."""
        self._lease: Lease | None = None
        if endpoint.is_managed:
            from lca_core.llm.local import server

            self._lease = server.Lease(endpoint.server_variables)

    async def warm_up(self) -> None:
        """Load the libraries. It sends nothing and asks for no key, so it can be called early to hide the wait."""
        if not self._formats:
            await self._load(self.endpoint, self.endpoint.wire)
        from anyio.lowlevel import checkpoint

        await checkpoint()  # httpx connects through anyio, which loads its support for asyncio at its first call.

    async def connect(self, emit: Emit = discard, wire: str = "") -> "WireFormat":
        """Get ready to send: fetch the key, and start the server if that is LCA's job. Raises LcaError.

        `wire` names another format than the provider's own, which one of its models may need.
        """
        endpoint = await self._start_server(self._lease, emit) if self._lease else await self._with_key()
        return await self._load(endpoint, wire or endpoint.wire)

    async def wire(self) -> "WireFormat":
        """Return the provider's own format. Call `connect` first."""
        return await self._load(self._reachable, self.endpoint.wire)

    async def fetch(
        self, path: str, body: Json | None = None, seconds: float = FETCH_SECONDS, log_body: bool = True
    ) -> Any:
        """Request JSON, by POST if there is a body. Call `connect` first. Raises ProviderError."""
        method = "GET" if body is None else "POST"
        url_without_secrets = replace(self.endpoint, url=self.endpoint.display_url).url_for(path)
        self._log.write(f"{method} {url_without_secrets}", json.dumps(body) if body and log_body else "")
        return await self.send(JsonCall(await self.wire(), path, body, seconds))

    async def close(self) -> None:
        if self._lease:
            self._lease.release()
        await self._close_formats()

    async def send(self, call: JsonCall | ChatCall) -> Any:
        """Make a request, after `connect`. Raises ProviderError."""
        endpoint = self._reachable
        try:
            return await call.send(replace(endpoint, url=self.corrected_url) if self.corrected_url else endpoint)
        except ProviderError as error:
            failure = error
        depends_on_v1 = not call.path.startswith(("/../", "/v1/"))
        # Where Responses is only tried, its 404 leads on to Chat Completions.
        is_tried_format = call.path == "/responses" and endpoint.options.api == "auto"
        may_toggle = depends_on_v1 and not (self.corrected_url or endpoint.deployment or is_tried_format)
        if failure.failure is ServerFailure.NO_SUCH_PATH and may_toggle:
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

    async def _close_formats(self) -> None:
        tasks = list(self._formats.values())
        self._formats.clear()
        for task in tasks:
            if task.done() and not task.exception():
                await task.result().close()

    async def _load(self, endpoint: Endpoint, wire: str) -> "WireFormat":
        """Set a wire format up for this address and key, unless that has been done."""
        if endpoint != self._reachable:
            self._reachable = endpoint
            await self._close_formats()
        if wire not in self._formats:
            self._formats[wire] = asyncio.create_task(asyncio.to_thread(lambda: load_format(wire)(endpoint)))
        try:
            return await asyncio.shield(self._formats[wire])
        except (OSError, ValueError, ImportError) as error:
            self._formats.pop(wire, None)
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
