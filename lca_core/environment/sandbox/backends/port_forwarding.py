"""Carrying connections from a sandbox's own loopback to the same ports of the real one."""

import asyncio
import socket
from contextlib import suppress


async def forward(channel: socket.socket) -> None:
    """Serve each listening socket that arrives on `channel`, until cancelled."""
    loop = asyncio.get_running_loop()
    async with asyncio.TaskGroup() as tasks:

        def receive() -> None:
            for descriptor in socket.recv_fds(channel, 1, 1)[1]:
                tasks.create_task(_accept(socket.socket(fileno=descriptor), tasks))

        loop.add_reader(channel, receive)
        try:
            await asyncio.Event().wait()
        finally:
            loop.remove_reader(channel)


async def _accept(listener: socket.socket, tasks: asyncio.TaskGroup) -> None:
    with listener, suppress(OSError):
        listener.set_inheritable(False)
        listener.setblocking(False)
        while True:
            inside, _ = await asyncio.get_running_loop().sock_accept(listener)
            tasks.create_task(_forward_connection(inside, listener.getsockname()[1]))


async def _forward_connection(inside: socket.socket, port: int) -> None:
    with inside:
        for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
            with suppress(OSError), socket.socket(family) as outside:
                outside.setblocking(False)
                await asyncio.get_running_loop().sock_connect(outside, (host, port))
                await asyncio.gather(_copy_until_closed(inside, outside), _copy_until_closed(outside, inside))
                return


async def _copy_until_closed(source: socket.socket, target: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := await loop.sock_recv(source, 65536):
            await loop.sock_sendall(target, data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
