"""The streams that the SDK talks over. Slow to import."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCRequest, JSONRPCResponse, jsonrpc_message_adapter

from lca_core.config.endpoint import is_loopback
from lca_core.tools.mcp.entry import Entry
from lca_core.tools.mcp.process import LONGEST_MESSAGE, Process

_CONNECT_SECONDS = 10
_FAREWELL = httpx2.Timeout(0.5)
_DEEP = ErrorData(code=PARSE_ERROR, message="it sent a message that is nested deeper than 200 levels")


class _Bounded(httpx2.AsyncByteStream):
    """The SDK limits an event of a stream, but reads a plain body whatever its size."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > LONGEST_MESSAGE:
                await self.aclose()
                raise httpx2.StreamError(f"it sent a message of over {LONGEST_MESSAGE >> 20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def pipes(process: Process) -> AsyncIterator[Any]:
    """In place of the SDK's, which starts the process itself: with no sandbox, and to outlive a killed LCA."""
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, sent = anyio.create_memory_object_stream[SessionMessage]()
    awaited: set[str | int | None] = set()

    async def read() -> None:
        with received, suppress(anyio.BrokenResourceError):
            while (line := await process.lines.get()) is not None:
                try:
                    message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                except ValueError as error:
                    process.remark(f"{line}\n")
                    # There is no telling whose answer it was, and that call would wait for its whole timeout.
                    while awaited and "recursion limit exceeded" in str(error):
                        await received.send(SessionMessage(JSONRPCError(jsonrpc="2.0", id=awaited.pop(), error=_DEEP)))
                else:
                    if isinstance(message, JSONRPCResponse | JSONRPCError):
                        awaited.discard(message.id)
                    await received.send(SessionMessage(message))

    async def write() -> None:
        with sent:
            async for item in sent:
                if isinstance(item.message, JSONRPCRequest):
                    awaited.add(item.message.id)
                process.send(item.message.model_dump_json(by_alias=True, exclude_unset=True))

    pumps = [asyncio.create_task(read()), asyncio.create_task(write())]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        for pump in pumps:
            pump.cancel()


@asynccontextmanager
async def http(entry: Entry, on_refusal: Callable[[int], None]) -> AsyncIterator[Any]:
    """The SDK follows a redirect only within the origin."""

    async def hurry(request: httpx2.Request) -> None:
        if request.method == "DELETE":
            request.extensions["timeout"] = _FAREWELL.as_dict()

    async def note(response: httpx2.Response) -> None:
        # A streamable server is free to refuse the GET that asks for its notifications.
        if response.is_error and (response.request.method == "POST" or entry.transport == "sse"):
            on_refusal(response.status_code)
        is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        if not is_stream and isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _Bounded(response.stream)

    client = await asyncio.to_thread(  # It loads the certificates.
        httpx2.AsyncClient,
        headers=entry.headers,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        trust_env=not is_loopback(entry.url),
        event_hooks={"request": [hurry], "response": [note]},
    )
    if entry.transport == "sse":
        factory: Any = lambda **_: client  # noqa: E731
        async with sse_client(entry.url, httpx_client_factory=factory, max_sse_event_size=LONGEST_MESSAGE) as streams:
            yield streams
        return
    async with (
        client,
        streamable_http_client(entry.url, http_client=client, max_sse_event_size=LONGEST_MESSAGE) as both,
    ):
        yield both
