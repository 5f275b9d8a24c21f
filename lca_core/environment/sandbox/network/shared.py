"""The loopback that several commands share, and what is opened on it for each."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK, Loopback
from lca_core.environment.sandbox.network.relay import Server
from lca_core.environment.sandbox.rules import Backend
from lca_core.environment.threads import run_to_completion
from lca_core.protocol.errors import ToolError, describe_error

if TYPE_CHECKING:
    from lca_core.environment.sandbox.network.proxy import HostGate


@dataclass(frozen=True, slots=True)
class Route:
    """What one command can reach."""

    loopback: Loopback | None = None
    """None for a loopback of its own."""
    ports: tuple[int, ...] = ()
    """What a back end without namespaces must leave open."""
    proxy_port: int | None = None


class SharedNetwork:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.loopback: Loopback = MACHINE_LOOPBACK
        """The commands' own, once one has run under a back end that has namespaces."""
        self._variables = variables
        self._backend: Backend | None = None
        self._opening = asyncio.Lock()
        self._forwards: dict[int, Server] = {}
        self._forward_users: Counter[int] = Counter()

    @asynccontextmanager
    async def route(self, backend: Backend, ports: Collection[int], gate: "HostGate | None") -> AsyncIterator[Route]:
        """Open ports of the machine's loopback, and a proxy that asks `gate`, for as long as a command runs."""
        async with AsyncExitStack() as stack:
            proxy_port = None
            try:
                loopback = await self._open(backend)
                for port in set(ports) if loopback.is_private else ():
                    await stack.enter_async_context(self._forward(port))
                if gate and backend.can_open_ports:
                    proxy = await self._start_proxy(gate)
                    stack.push_async_callback(proxy.close)
                    proxy_port = proxy.port
            except OSError as error:
                raise ToolError(f"The sandbox's network could not be set up: {describe_error(error)}.") from error
            yield Route(loopback, (*ports, *filter(None, [proxy_port])), proxy_port)

    def close(self) -> None:
        """Call it when no command runs. It blocks for a moment."""
        self.loopback.close()
        self.loopback = MACHINE_LOOPBACK
        self._backend = None

    async def _open(self, backend: Backend) -> Loopback:
        def open_anew() -> None:
            self.close()
            self.loopback = backend.open_loopback()
            self._backend = backend

        async with self._opening:
            if backend != self._backend or not self.loopback.is_alive():
                await run_to_completion(open_anew)
        return self.loopback

    async def _start_proxy(self, gate: "HostGate") -> Server:
        from lca_core.environment.sandbox.network.proxy import Proxy

        return Server(self.loopback.bind(0), Proxy(gate, self._variables).serve)

    @asynccontextmanager
    async def _forward(self, port: int) -> AsyncIterator[None]:
        if port not in self._forwards:
            with suppress(OSError):  # A job listens on it, and is the one that is meant.
                self._forwards[port] = self.loopback.forward(port, MACHINE_LOOPBACK, port)
        self._forward_users[port] += 1
        try:
            yield
        finally:
            self._forward_users[port] -= 1
            if not self._forward_users[port] and port in self._forwards:
                await self._forwards.pop(port).close()
