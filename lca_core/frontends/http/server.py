"""Listening on loopback, in an event loop that is already running."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from lca_core.config.home import token_path
from lca_core.frontends.http.middleware import SecurityMiddleware, ensure_token
from lca_core.frontends.http.routes import create_app
from lca_core.frontends.http.service import ChatService
from lca_core.protocol.errors import LcaError, UsageError, describe_error

_HOST = "127.0.0.1"


class _EmbeddedServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave the signals to the process that hosts it."""
        yield


class ApiServer:
    def __init__(self, service: ChatService, port: int) -> None:
        """Start listening. Port 0 is any that is free. Raises LcaError."""
        if not 0 <= port < 65536:
            raise UsageError("A port is a number from 1 to 65535.")
        token = ensure_token()
        try:
            listener = socket.create_server((_HOST, port))
        except OSError as error:
            reason = describe_error(error).partition(" (while")[0]
            raise LcaError(f"Cannot listen on port {port}: {reason}.", "Name another, or none.") from error
        self.service = service
        self.port: int = listener.getsockname()[1]
        config = uvicorn.Config(
            SecurityMiddleware(create_app(service), token, self.port),
            interface="asgi3",
            http="h11",  # Where httptools is installed, uvicorn would take that, which puts no limit on headers.
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        self._uvicorn = _EmbeddedServer(config)
        self._serving = asyncio.create_task(self._uvicorn.serve([listener]))

    @property
    def description(self) -> str:
        return f"http://{_HOST}:{self.port} serves {self.service.root}. The token is in {token_path()}."

    async def close(self) -> None:
        self._uvicorn.should_exit = True
        await self.service.close()
        await self._serving
