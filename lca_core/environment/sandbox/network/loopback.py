"""A loopback interface on which LCA can listen and connect: the machine's own, or a network namespace's."""

import asyncio
import socket
from contextlib import closing, suppress
from pathlib import Path

from lca_core.environment.sandbox.network.relay import Server, Stream, join

_ADDRESSES = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


class Loopback:
    """The machine's own. Commands share it with the user's services where a back end has no namespaces."""

    is_private = False
    enter_command: tuple[str, ...] = ()
    """What to put before a command line, so that it starts on this loopback."""
    tables = Path("/proc/net")
    """Where Linux lists its sockets."""

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """Create a TCP socket. It may block for a moment."""
        return socket.socket(family)

    def is_alive(self) -> bool:
        return True

    def close(self) -> None:
        pass

    def bind(self, port: int) -> list[socket.socket]:
        """Bind a port, or a free one for 0. A given port is also bound on IPv6, if there is that. Raises OSError."""
        sockets = [self.bind_address(_ADDRESSES[socket.AF_INET], port)]
        if port:
            with suppress(OSError):
                sockets.append(self.bind_address(_ADDRESSES[socket.AF_INET6], port))
        return sockets

    async def connect(self, port: int) -> Stream:
        """Connect over IPv4, or else IPv6. Raises OSError."""
        with suppress(OSError):
            return await self._connect(socket.AF_INET, port)
        return await self._connect(socket.AF_INET6, port)

    def forward(self, port: int, target: "Loopback", target_port: int) -> Server:
        """Carry the connections to a port of this loopback to a port of another. Raises OSError."""

        async def serve(client: Stream) -> None:
            with closing(await target.connect(target_port)) as service:
                await join(client, service)

        return Server(self.bind(port), serve)

    def bind_address(self, address: str, port: int) -> socket.socket:
        listener = self.new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, port))
        except OSError:
            listener.close()
            raise
        return listener

    async def _connect(self, family: socket.AddressFamily, port: int) -> Stream:
        unconnected = await asyncio.to_thread(self.new_socket, family)
        return await Stream.connect(unconnected, _ADDRESSES[family], port)


MACHINE_LOOPBACK = Loopback()
