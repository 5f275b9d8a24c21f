"""Signing in to a remote server and out of it, because the user has asked."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.text import escape_controls
from lca_core.tools.mcp.catalog import McpServerError
from lca_core.tools.mcp.server import load_sdk
from lca_core.tools.mcp.server_config import McpServerConfig

if TYPE_CHECKING:
    from lca_core.tools.mcp.oauth import ServerAuth


class Login:
    """One sign-in, which runs in the background from the start."""

    def __init__(self, name: str, config: McpServerConfig, redactor: Redactor, variables: Mapping[str, str]) -> None:
        """Raises UsageError if the server takes no sign-in."""
        _check_remote(name, config)
        if not config.oauth:
            raise UsageError(
                f'The MCP server "{name}" has credentials in its entry, so a sign-in would not be used.',
                'Remove "Authorization" from its "headers", or the user from its "url".',
            )
        self._name = name
        self._url: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._run(config, redactor, variables))

    @property
    def pending_url(self) -> str:
        """The page that the user is to finish, while the sign-in waits for that."""
        return self._url.result() if self._url.done() and not self._task.done() else ""

    async def url(self) -> str:
        """Wait until the browser has been sent to the sign-in page, and return its address. Raises LcaError."""
        outcomes: list[asyncio.Future[Any]] = [self._url, self._task]
        await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        if not self._url.done():
            await self.result()
        return self._url.result()

    async def result(self) -> str:
        """Wait until the user has signed in, and return a message that says so. Raises LcaError."""
        await asyncio.wait([self._task])
        if self._task.cancelled():
            raise LcaError(f'The sign-in to "{self._name}" was cancelled.')
        self._task.result()
        return f'The MCP server "{self._name}" is signed in.'

    async def cancel(self) -> None:
        """Stop waiting, and free the port of the callback."""
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)

    async def _run(self, config: McpServerConfig, redactor: Redactor, variables: Mapping[str, str]) -> None:
        try:
            auth = await _create_auth(config, redactor)
            await auth.login(self._url.set_result, variables)
        except McpServerError as error:
            raise _failure(f'The sign-in to "{self._name}"', error) from error


async def logout(name: str, config: McpServerConfig, redactor: Redactor) -> str:
    """Delete a server's tokens, and return a message that says so. Raises LcaError."""
    _check_remote(name, config)
    try:
        auth = await _create_auth(config, redactor)
        return f'The MCP server "{name}" {await auth.logout()}.'
    except McpServerError as error:
        raise _failure(f'Signing out of "{name}"', error) from error


async def _create_auth(config: McpServerConfig, redactor: Redactor) -> "ServerAuth":
    await load_sdk()
    from lca_core.tools.mcp.oauth import ServerAuth

    return ServerAuth(config, redactor)


def _check_remote(name: str, config: McpServerConfig) -> None:
    if not config.url:
        raise UsageError(f'The MCP server "{name}" is a local program, which has no sign-in.', 'Keys go in its "env".')


def _failure(subject: str, error: McpServerError) -> LcaError:
    return LcaError(escape_controls(f"{subject} failed: {error.message.rstrip('.')}."))
