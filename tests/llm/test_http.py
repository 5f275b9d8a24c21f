"""A wire format's HTTP client, against a server that sends given bytes."""

import asyncio
from contextlib import asynccontextmanager

import anthropic
import pytest

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.config.schema import ProviderSettings
from lca_core.llm.formats.anthropic import AnthropicFormat
from lca_core.llm.formats.openai import OpenAiFormat

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 2\r\n\r\nhi"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
HANG_UP = None


@asynccontextmanager
async def serving(*replies, host="127.0.0.1", wire_format=OpenAiFormat):
    """Each reply is a list of pieces. Gives a way to ask, and each connection's requests."""
    waiting, connections = list(replies), []

    async def answer(reader, writer):
        connections.append(requests := [])
        try:
            while True:
                requests.append(await reader.readuntil(b"{}"))
                for piece in waiting.pop(0):
                    if piece is HANG_UP:
                        return
                    writer.write(piece)
                    await writer.drain()
                    await asyncio.sleep(0)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()
            requests.append("closed")

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"http://{host}:{server.sockets[0].getsockname()[1]}"
        client = wire_format(Endpoint("any", COMPATIBLE, url, "m", options=ProviderSettings(headers={"X-Key": "k"})))

        async def ask(path="/v1"):
            async with client.send(url + path, {}) as response:
                return response.status_code, b"".join([chunk async for chunk in response.aiter_bytes()])

        ask.client, ask.url = client, url
        yield ask, connections
        await client.close()


async def closed(requests):
    async with asyncio.timeout(10):
        while "closed" not in requests:  # noqa: ASYNC110
            await asyncio.sleep(0)


@pytest.mark.parametrize(
    "pieces",
    [
        [SIZED],
        [bytes([byte]) for byte in CHUNKED + b"1\r\nh\r\n1;x=y\r\ni\r\n0\r\nTrailer: 1\r\n\r\n"],
        [b"HTTP/1.0 200 OK\r\n\r\nh", b"i", HANG_UP],
        [b"HTTP/1.1 200\nContent-Length: 2\n\nhi"],
        [b"HTTP/1.1 100 Continue\r\n\r\n", SIZED],
        [b"HTTP/1.1 103 Early Hints\r\nContent-Type: x\r\n\r\n" + SIZED],
        [CHUNKED + b"2 \r\nhi\r\n0\r\n\r\n"],
        [OK + b"Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"],
        [OK + b"Connection: close\r\nContent-Length: 2\r\n\r\nhi and more"],
    ],
)
async def test_each_way_of_framing_a_reply(pieces):
    async with serving(pieces) as (ask, _):
        assert await ask() == (200, b"hi")


@pytest.mark.parametrize(
    "pieces",
    [
        [HANG_UP],
        [OK, HANG_UP],
        [SIZED[:-1], HANG_UP],
        [CHUNKED + b"2\r\nhi\r\n", HANG_UP],
        [CHUNKED + b"zz\r\n"],
        [b"SSH-2.0-OpenSSH\r\n\r\n"],
        [OK + b"X: " + b"x" * 300_000],
        [CHUNKED + b"0\r\nX: " + b"x" * 300_000],
    ],
)
async def test_a_broken_reply_raises_and_the_next_request_works(pieces):
    async with serving(pieces, [SIZED]) as (ask, connections):
        with pytest.raises(ask.client.transport_errors):
            await ask()
        assert await ask() == (200, b"hi")
        assert len(connections) == 2


async def test_the_request_and_one_connection_for_several():
    async with serving([SIZED], [SIZED], host="localhost") as (ask, connections):
        await ask("/v1/é%20x?a=b&c=%2F")
        await ask()
        ((first, _),) = connections
    line, *headers = first.decode().split("\r\n")
    assert line == "POST /v1/%C3%A9%20x?a=b&c=%2F HTTP/1.1"
    assert {"X-Key: k", "Content-Length: 2", f"Host: {ask.url.removeprefix('http://')}"} <= set(headers)


async def test_a_connection_that_the_server_closed_is_not_used_again():
    async with serving([SIZED, HANG_UP], [SIZED]) as (ask, connections):
        await ask()
        await closed(connections[0])
        await asyncio.sleep(0)
        assert await ask() == (200, b"hi")


async def test_leaving_a_reply_hangs_up_so_that_the_server_stops_writing():
    async with serving([CHUNKED + b"2\r\nhi\r\n"]) as (ask, connections):
        async with ask.client.send(ask.url, {}) as response:
            assert dict(response.headers) == {"transfer-encoding": "chunked"}
        await closed(connections[0])


async def test_a_listing_in_anthropics_format_has_the_sdks_version_and_custom_headers_but_not_its_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: open")
    async with serving([SIZED], wire_format=AnthropicFormat) as (ask, connections):
        await ask()
    headers = connections[0][0].decode().lower().split("\r\n")
    version = anthropic.Anthropic(api_key="any").default_headers["anthropic-version"]
    assert f"anthropic-version: {version}" in headers
    assert "x-gateway: open" in headers
    assert not [header for header in headers if header.startswith(("x-api-key", "authorization"))]
