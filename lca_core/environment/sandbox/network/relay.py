"""Accepting connections, and carrying bytes between two of them."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass

CHUNK_BYTES = 256 * 1024
_BACKLOG = 1024
_RETRY_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Stream:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def over(cls, connected: socket.socket) -> "Stream":
        return cls(*await asyncio.open_connection(sock=connected, limit=CHUNK_BYTES))

    @classmethod
    async def connect(cls, unconnected: socket.socket, host: str, port: int) -> "Stream":
        """Connect a socket to a numeric address. It is closed if that fails."""
        try:
            unconnected.setblocking(False)
            await asyncio.get_running_loop().sock_connect(unconnected, (host, port))
        except BaseException:
            unconnected.close()
            raise
        return await cls.over(unconnected)

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()

    def close(self) -> None:
        self.writer.close()


class Server:
    """Serves the connections to some bound sockets. Closing it ends those connections too."""

    def __init__(self, listeners: list[socket.socket], serve: Callable[[Stream], Awaitable[None]]) -> None:
        self.port: int = listeners[0].getsockname()[1]
        self._listeners = listeners
        self._serve = serve
        self._tasks: set[asyncio.Future[None]] = set()
        for listener in listeners:
            listener.setblocking(False)
            listener.listen(_BACKLOG)
            self._start(self._accept(listener))

    async def close(self) -> None:
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        try:
            await asyncio.gather(*tasks, return_exceptions=True)
        finally:
            for listener in self._listeners:
                listener.close()

    def _start(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listener: socket.socket) -> None:
        while True:
            try:
                connected, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # Such as too many open files.
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._start(self._serve_one(connected))

    async def _serve_one(self, connected: socket.socket) -> None:
        with suppress(OSError), closing(await Stream.over(connected)) as client:
            await self._serve(client)


async def join(first: Stream, second: Stream) -> None:
    """Carry bytes both ways until both sides have ended."""
    await asyncio.gather(_copy(first, second), _copy(second, first))


async def _copy(source: Stream, target: Stream) -> None:
    try:
        while data := await source.reader.read(CHUNK_BYTES):
            await target.send(data)
        target.writer.write_eof()
    except (OSError, NotImplementedError):  # TLS cannot end in one direction only.
        target.close()
