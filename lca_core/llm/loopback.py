"""Plain HTTP to a server on this machine, parsed by llhttp. httpx costs as much CPU as all the rest of a step."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import SplitResult, quote, urlsplit

import httptools

from lca_core.config.endpoint import is_loopback

_URL_MARKS = "/%?=&:@!$'()*+,;[]"
_READ_BYTES = 64 * 1024
_MOST_HEAD_BYTES = 100 * 1024
_MOST_IDLE = 8
_IDLE_SECONDS = 4.0
"""Under the 5 after which common servers close a connection, perhaps just as a request is on its way."""


class BrokenReplyError(Exception):
    pass


def suits(url: str) -> bool:
    """There is no TLS, proxy, compression or login in the address to deal with."""
    parts = urlsplit(url)
    return parts.scheme == "http" and parts.netloc.isascii() and "@" not in parts.netloc and is_loopback(url)


class Loopback:
    """For one server. The socket is read only when more of the reply is asked for."""

    failures: tuple[type[Exception], ...] = (BrokenReplyError,)

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        headers = {"Host": urlsplit(url).netloc, "Accept": "*/*"} | headers | {"Accept-Encoding": "identity"}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._idle: list[tuple[socket.socket, float]] = []
        self._closed = False

    @asynccontextmanager
    async def send(self, url: str, body: bytes | None) -> AsyncIterator["_Reply"]:
        parts = urlsplit(url)
        target = quote((parts.path or "/") + (parts.query and f"?{parts.query}"), _URL_MARKS)
        method, length = ("GET", "") if body is None else ("POST", f"Content-Length: {len(body)}\r\n")
        head = f"{method} {target} HTTP/1.1\r\n{self._headers}{length}\r\n".encode()
        reply = _Reply(connection := self._reused() or await _connected(parts))
        try:
            await reply.begin(head + (body or b""))
            yield reply
        finally:
            if reply.release() and not self._closed and len(self._idle) < _MOST_IDLE:
                self._idle.append((connection, asyncio.get_running_loop().time()))
            else:
                connection.close()

    async def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop()[0].close()

    def _reused(self) -> socket.socket | None:
        while self._idle:
            connection, since = self._idle.pop()
            if asyncio.get_running_loop().time() - since < _IDLE_SECONDS and _is_quiet(connection):
                return connection
            connection.close()
        return None


class _Reply:
    """One exchange. The `on_` methods are the parser's callbacks."""

    def __init__(self, connection: socket.socket) -> None:
        self.status_code = 0
        self.headers: dict[str, str] = {}
        """By their names in lower case."""
        self._connection = connection
        self._parser = httptools.HttpResponseParser(self)
        # As forgiving as httpx's own parser. What they guard against concerns proxies.
        self._parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True,
            lenient_chunked_length=True,
            lenient_spaces_after_chunk_size=True,
            lenient_data_after_close=True,
        )
        self._body: list[bytes] = []
        self._received = self._framing = 0
        """All its bytes, and those since the last piece of the body."""
        self._complete = self._reusable = False

    async def begin(self, request: bytes) -> None:
        # A server that refuses a request may say why and hang up before it has read all of it.
        with suppress(ConnectionError):
            await asyncio.get_running_loop().sock_sendall(self._connection, request)
        while not self.status_code:
            if not await self._receive():
                raise BrokenReplyError("it hung up without a reply")

    async def aiter_bytes(self) -> AsyncIterator[bytes]:
        while self._body or not self._complete:
            if self._body:
                body, self._body = self._body, []
                yield b"".join(body)
            elif not await self._receive():
                if self.headers.keys() & {"content-length", "transfer-encoding"}:
                    raise BrokenReplyError("it hung up before the end")
                return

    def release(self) -> bool:
        """Whether the connection can take another request."""
        del self._parser  # The two refer to each other.
        return self._reusable

    async def _receive(self) -> bool:
        """False once the server has hung up."""
        if self._framing > _MOST_HEAD_BYTES:
            raise BrokenReplyError(f"its headers pass the limit of {_MOST_HEAD_BYTES // 1024} KiB")
        if self._received > _READ_BYTES:
            # sock_recv does not yield while there is data, so a server that floods would hold the whole loop.
            await asyncio.sleep(0)
        data = await asyncio.get_running_loop().sock_recv(self._connection, _READ_BYTES)
        self._received += len(data)
        self._framing += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._reusable, problem = False, f"its reply is not valid HTTP ({error})"
        else:
            return bool(data)
        if not self._complete:
            raise BrokenReplyError(problem)
        return True

    def on_message_begin(self) -> None:
        if self._complete:
            raise ValueError("a second reply")
        self.headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status_code:  # Later ones are trailers.
            self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # Any before it only says to wait.
            self.status_code, self._framing = status, 0

    def on_body(self, data: bytes) -> None:
        self._body.append(data)
        self._framing = 0

    def on_message_complete(self) -> None:
        self._complete = bool(self.status_code)
        self._reusable = self._complete and self._parser.should_keep_alive()


async def _connected(url: SplitResult) -> socket.socket:
    """Raises OSError."""
    loop, host, port = asyncio.get_running_loop(), (url.hostname or "").encode(), url.port or 80
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    errors = []
    for family, kind, protocol, _, address in found:
        try:
            return await _opened(socket.socket(family, kind, protocol), address)
        except OSError as error:
            errors.append(error)
    # Where IPv6 is off, its failure says nothing about the server.
    raise next((error for error in errors if isinstance(error, ConnectionError)), errors[0])


async def _opened(connection: socket.socket, address: tuple[object, ...]) -> socket.socket:
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.get_running_loop().sock_connect(connection, address)
    except BaseException:
        connection.close()
        raise
    return connection


def _is_quiet(connection: socket.socket) -> bool:
    """False if the server has closed it, or has sent what nobody asked for."""
    try:
        connection.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
