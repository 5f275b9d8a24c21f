"""All of one chat's MCP servers. Most chats have none, so the rest of the package loads with the first."""

from __future__ import annotations

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lca_core.config.schema import Settings
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import SettingsError, UsageError
from lca_core.protocol.events import Emit, Notice, Waiting
from lca_core.protocol.messages import Json
from lca_core.storage.log import Log
from lca_core.tools.tool import Tool

if TYPE_CHECKING:
    from lca_core.tools.mcp.server import Server, Services

PATIENCE = 5.0
"""Seconds for which a message waits for a server, once."""
_QUIET_SECONDS = 0.5
_MANY_TOOLS = 100


class McpHub:
    def __init__(self, guard: PathGuard, sandbox: Sandbox, redactor: Redactor, emit: Emit) -> None:
        self.tools: tuple[Tool[Any], ...] = ()
        """Only `refresh` changes it, so that a model's prompt cache holds through a turn."""
        self.guests: Json = {}
        """A front end's own servers, in the shape of `mcpServers`, for the next `configure`. The settings win."""
        self._guard, self._sandbox, self._redactor, self._emit = guard, sandbox, redactor, emit
        self._given: Json = {}
        self._servers: dict[str, Server] = {}
        self._built: dict[str, tuple[tuple[Json, ...], list[Tool[Any]]]] = {}

    def configure(self, settings: Settings) -> None:
        """Start, restart and end servers in the background, as far as their entries have changed."""
        earlier, self._given = self._given, dict(sorted((self.guests | settings.mcp_servers).items()))
        if self._given:
            self._services.launcher.settings = settings
        for name in earlier.keys() - self._given.keys():
            self._servers[name].start(None)
        for name, given in self._given.items():
            if name not in earlier or earlier[name] != given:
                self._start(name)

    async def refresh(self, wait: bool = True) -> None:
        """Bring `tools` up to date. It is for just before a user's message goes to the model."""
        for server in self._configured:
            server.look_again()
        if wait:
            await self._settle_aloud()
        tools = {tool.name: tool for server in self._configured for tool in self._tools_of(server)}
        readable = {server.name: server for server in self._configured if server.catalog.resources}
        if len(tools) > _MANY_TOOLS >= len(self.tools):
            text = f"The MCP servers offer {len(tools)} tools. They fill the context, and OpenAI takes 128 in all."
            self._emit(Notice("warning", text, 'Name those that you do not need in "disabledTools".'))
        self.tools = tuple(tools.values())
        if readable:
            from lca_core.tools.mcp import resources

            self.tools += (resources.resource_tool(readable),)

    async def settle(self, seconds: float = PATIENCE) -> None:
        """Wait for the servers that are connecting, until each has had `seconds`."""
        for server in self._configured:
            await server.settled(seconds)

    @property
    def states(self) -> dict[str, str]:
        return {server.name: server.state for server in self._configured}

    def report(self) -> list[str]:
        from lca_core.tools.mcp import report

        return [self._redactor.redact(line) for line in report.lines_of(self._configured)]

    def restart(self, name: str = "") -> None:
        """One server, or all. Raises UsageError."""
        for server in [self._named(name)] if name else self._configured:
            self._start(server.name)

    def resources(self) -> list[tuple[str, Json]]:
        """Each with its server's name. A template has that as its `uri`."""
        return [(server.name, resource) for server in self._configured for resource in server.catalog.resources]

    async def read_resource(self, server: str, uri: str) -> str:
        """Raises LcaError. The text is a stranger's: screen it as a tool's result is."""
        from lca_core.tools.mcp import resources

        return await resources.read(self._named(server), uri)

    def prompts(self) -> list[tuple[str, Json]]:
        """Each with its server's name."""
        return [(server.name, prompt) for server in self._configured for prompt in server.catalog.prompts]

    async def get_prompt(self, server: str, name: str, arguments: dict[str, str]) -> str:
        """Raises UsageError."""
        from lca_core.tools.mcp import content
        from lca_core.tools.mcp.catalog import ServerError

        try:
            return content.of_prompt(await self._named(server).ask(lambda to: to.get_prompt(name, arguments)))
        except ServerError as error:
            raise UsageError(f'The MCP server "{server}" did not give the prompt {name}: {error}') from error

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))

    @cached_property
    def _services(self) -> Services:
        from lca_core.tools.mcp.launch import Launcher
        from lca_core.tools.mcp.server import Services

        launcher = Launcher(self._guard, self._sandbox, Settings.model_validate({}))
        return Services(launcher, self._redactor, Log(self._redactor.redact), self._emit)

    @property
    def _configured(self) -> list[Server]:
        return [self._servers[name] for name in self._given]

    def _named(self, name: str) -> Server:
        if name not in self._given:
            raise UsageError(f'There is no MCP server "{name}".', f"There are: {', '.join(self._given) or 'none'}.")
        return self._servers[name]

    def _start(self, name: str) -> None:
        from lca_core.tools.mcp import entry
        from lca_core.tools.mcp.server import Server

        server = self._servers.setdefault(name, Server(name, self._services))
        try:
            parsed, problem = entry.parse(self._given[name], self._guard.root), ""
        except SettingsError as error:
            parsed, problem = None, error.message
        self._redactor.learn(parsed.secrets if parsed else ())
        server.forget()
        server.start(parsed, problem)

    async def _settle_aloud(self) -> None:
        def say() -> None:
            if names := ", ".join(server.name for server in self._configured if server.busy):
                self._emit(Waiting(f"Waiting for MCP: {names}"))

        reminder = asyncio.get_running_loop().call_later(_QUIET_SECONDS, say)
        try:
            await self.settle()
        finally:
            reminder.cancel()
        for server in self._configured:
            server.mention_if_late()

    def _tools_of(self, server: Server) -> list[Tool[Any]]:
        from lca_core.tools.mcp.tools import tools_of

        listed, tools = self._built.get(server.name, ((), []))
        if listed != server.catalog.tools:
            tools = tools_of(server, self._redactor, self._emit)
            self._built[server.name] = server.catalog.tools, tools
        return tools
