"""All of one chat's MCP servers. Most chats have none, so the rest of the package loads with the first."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lca_core.config.schema import Settings
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import SettingsError, UsageError
from lca_core.protocol.events import Emit, Notice, Waiting
from lca_core.protocol.messages import Json
from lca_core.storage.log import LogFile
from lca_core.tools.tool import Tool

if TYPE_CHECKING:
    from lca_core.tools.mcp.server import McpServer, McpServerState, McpServices
    from lca_core.tools.mcp.server_config import McpServerConfig
    from lca_core.tools.mcp.sign_in import Login

_STARTUP_WAIT_SECONDS = 5.0
"""How long a message waits for a server, once."""
_SILENT_WAIT_SECONDS = 0.5
"""After this time, the user is told what the message is waiting for."""


class McpHub:
    def __init__(
        self,
        guard: PathGuard,
        sandbox: Sandbox,
        redactor: Redactor,
        emit: Emit,
        variables: Mapping[str, str],
    ) -> None:
        """Start no server yet. `variables`, the user's environment, are read again at each `configure`."""
        self.tools: tuple[Tool[Any], ...] = ()
        """Only `refresh` changes it, so that a model's prompt cache holds through a turn."""
        self.server_tools: tuple[Tool[Any], ...] = ()
        """Those of `tools` that the servers define."""
        self.loader: Tool[Any] | None = None
        """The tool that loads their schemas, while there are any."""
        self.instructions: dict[str, str] = {}
        """By server, as of the last `refresh`. They are redacted, and do not look like an injection."""
        self.frontend_servers: Json = {}
        """A front end's own servers, in the format of `mcpServers`, for the next `configure`. The settings win."""
        self._guard = guard
        self._sandbox = sandbox
        self._redactor = redactor
        self._emit = emit
        self._variables = variables
        self._entries: dict[str, McpServerConfig | str | None] = {}
        """By name: the parsed entry, what is wrong with it, or None if it is disabled."""
        self._servers: dict[str, McpServer] = {}
        """Also those that have been removed from the settings, which may still be stopping."""
        self._tool_cache: dict[str, tuple[tuple[Json, ...], list[Tool[Any]]]] = {}
        """By server: the list that it sent, and the tools that were built from that."""
        self._instructions_cache: dict[str, tuple[str, str]] = {}
        """By server: the instructions that it sent, and what the model may get of them."""
        self._logins: dict[str, Login] = {}

    def configure(self, settings: Settings) -> None:
        """Start, restart or stop, in the background, each server whose entry has changed."""
        previous = self._entries
        names = sorted(self.frontend_servers | settings.mcp_servers)
        self._entries = {name: self._parse_entry(name, settings) for name in names}
        if self._entries:
            self._services.launcher.settings = settings
        for name in previous.keys() - self._entries.keys():
            self._servers[name].start(None)
        for name, entry in self._entries.items():
            if name not in previous or previous[name] != entry:
                self._start_server(name)

    async def refresh(self, wait: bool = True) -> None:
        """Bring `tools` up to date. Call it just before a user's message goes to the model."""
        for server in self._configured_servers:
            server.recheck()
        if wait:
            await self._wait_with_notices()
        tools = {tool.name: tool for server in self._configured_servers for tool in self._tools_for(server)}
        self.server_tools = tuple(tools.values())
        self.tools = self.server_tools
        self.loader = None
        if tools:
            from lca_core.tools.mcp.loader import build_loader

            self.loader = build_loader(self.server_tools)
        instructions = {server.name: self._instructions_of(server) for server in self._configured_servers}
        self.instructions = {name: text for name, text in instructions.items() if text}
        with_resources = {server.name: server for server in self._configured_servers if server.catalog.resources}
        if with_resources:
            from lca_core.tools.mcp.tools import build_resource_tool

            self.tools += (build_resource_tool(with_resources),)

    async def wait_until_idle(self, seconds: float = _STARTUP_WAIT_SECONDS) -> None:
        """Wait for the servers that are connecting, until each has had `seconds`."""
        for server in self._configured_servers:
            await server.wait_until_idle(seconds)

    @property
    def states(self) -> dict[str, McpServerState]:
        return {server.name: server.state for server in self._configured_servers}

    @property
    def connecting_servers(self) -> list[str]:
        return [name for name, state in self.states.items() if state in ("connecting", "restarting")]

    def report(self) -> list[str]:
        """Describe each server and what it offers, in lines for a person to read."""
        lines: list[str] = []
        for section in self.report_sections():
            if lines:
                lines.append("")
            lines += section
        return lines

    def report_sections(self) -> list[list[str]]:
        """Return the report's lines for each server. The first line of a section is its heading."""
        if not self._entries:
            return [['No MCP server is set up. They go in the setting "mcpServers", or in a trusted .mcp.json.']]
        from lca_core.tools.mcp.report import describe_server

        sections: list[list[str]] = []
        for server in self._configured_servers:
            heading, *details = map(self._redactor.redact, describe_server(server))
            login = self._logins.get(server.name)
            if login and login.pending_url:
                # First, so that the whole address is on the screen.
                hint = "  Finish the sign-in in the browser. If none has opened, go to:"
                sections.insert(0, [heading, hint, login.pending_url])
            else:
                sections.append([heading, *details])
        return sections

    def restart(self, name: str = "") -> None:
        """Restart one server, or all if `name` is empty. Raises UsageError."""
        servers = [self._get_server(name)] if name else self._configured_servers
        for server in servers:
            self._start_server(server.name)

    async def start_login(self, name: str) -> None:
        """Send the browser to a server's sign-in page, which the report then shows. Raises LcaError."""
        from lca_core.tools.mcp.sign_in import Login

        config = self._get_config(name)
        if name in self._logins:
            await self._logins[name].cancel()
        login = Login(name, config, self._redactor, self._variables)
        self._logins[name] = login
        await login.url()

    async def finish_login(self, name: str) -> str:
        """Wait for the user to sign in, and connect again. Return a message for them. Raises LcaError."""
        if name not in self._logins:
            raise UsageError(f'No sign-in to "{name}" has been started.')
        message = await self._logins[name].result()
        self._emit(Notice("info", message))  # The chat may still show the warning that asked for it.
        self.restart(name)
        return message

    async def logout(self, name: str) -> str:
        """Delete a server's tokens, and connect again. Return a message for the user. Raises LcaError."""
        from lca_core.tools.mcp.sign_in import logout

        if name in self._logins:
            await self._logins[name].cancel()
        message = await logout(name, self._get_config(name), self._redactor)
        self.restart(name)
        return message

    def resources(self) -> list[tuple[str, Json]]:
        """Return each resource with its server's name. A resource template has the template as its `uri`."""
        return [(server.name, resource) for server in self._configured_servers for resource in server.catalog.resources]

    async def read_resource(self, server: str, uri: str) -> str:
        """Return a resource's text, which is untrusted: sanitize it like a tool's result. Raises LcaError."""
        from lca_core.tools.mcp.tools import read_resource

        return await read_resource(self._get_server(server), uri)

    def prompts(self) -> list[tuple[str, Json]]:
        """Return each prompt with its server's name."""
        return [(server.name, prompt) for server in self._configured_servers for prompt in server.catalog.prompts]

    async def get_prompt(self, server: str, name: str, arguments: dict[str, str]) -> str:
        """Return a prompt's text. Raises UsageError."""
        from lca_core.tools.mcp import content
        from lca_core.tools.mcp.catalog import McpServerError

        try:
            result = await self._get_server(server).request(lambda connection: connection.get_prompt(name, arguments))
        except McpServerError as error:
            raise UsageError(f'The MCP server "{server}" did not give the prompt {name}: {error}') from error
        return content.format_prompt(result)

    async def close(self) -> None:
        await asyncio.gather(*(login.cancel() for login in self._logins.values()))
        await asyncio.gather(*(server.stop() for server in self._servers.values()))

    @cached_property
    def _services(self) -> McpServices:
        from lca_core.tools.mcp.launch import McpLauncher
        from lca_core.tools.mcp.server import McpServices

        launcher = McpLauncher(self._guard, self._sandbox, self._variables, Settings.model_validate({}))
        return McpServices(launcher, self._redactor, LogFile(self._redactor.redact), self._emit)

    @property
    def _configured_servers(self) -> list[McpServer]:
        return [self._servers[name] for name in self._entries]

    def _get_server(self, name: str) -> McpServer:
        if name not in self._entries:
            known_names = ", ".join(self._entries) or "none"
            raise UsageError(f'There is no MCP server "{name}".', f"There are: {known_names}.")
        return self._servers[name]

    def _get_config(self, name: str) -> McpServerConfig:
        server = self._get_server(name)
        if not server.config:
            raise UsageError(f'The MCP server "{name}" cannot be used: {server.last_error or "it is disabled"}.')
        return server.config

    def _parse_entry(self, name: str, settings: Settings) -> McpServerConfig | str | None:
        from lca_core.tools.mcp.server_config import parse_server_config

        # A front end has filled in its own variables.
        is_literal = name not in settings.mcp_servers
        raw = self.frontend_servers[name] if is_literal else settings.mcp_servers[name]
        try:
            return parse_server_config(raw, self._guard.root, self._variables, is_literal)
        except SettingsError as error:
            return error.message

    def _start_server(self, name: str) -> None:
        from lca_core.tools.mcp.server import McpServer

        server = self._servers.setdefault(name, McpServer(name, self._services))
        server.clear_error()
        entry = self._entries[name]
        if isinstance(entry, str):
            server.start(None, problem=entry)
            return
        if entry:
            self._redactor.learn(entry.secrets)
        server.start(entry)

    async def _wait_with_notices(self) -> None:
        def emit_waiting() -> None:
            names = ", ".join(server.name for server in self._configured_servers if server.is_busy)
            if names:
                self._emit(Waiting(f"Waiting for MCP: {names}"))

        timer = asyncio.get_running_loop().call_later(_SILENT_WAIT_SECONDS, emit_waiting)
        try:
            await self.wait_until_idle()
        finally:
            timer.cancel()
        for server in self._configured_servers:
            server.notify_if_still_starting()

    def _instructions_of(self, server: McpServer) -> str:
        from lca_core.tools.mcp.tools import screen_instructions

        sent, screened = self._instructions_cache.get(server.name, ("", ""))
        if sent != server.catalog.instructions:
            screened = screen_instructions(server, self._redactor, self._emit)
            self._instructions_cache[server.name] = server.catalog.instructions, screened
        return screened

    def _tools_for(self, server: McpServer) -> list[Tool[Any]]:
        from lca_core.tools.mcp.tools import build_tools

        cached_list, tools = self._tool_cache.get(server.name, ((), []))
        if cached_list != server.catalog.tools:
            tools = build_tools(server, self._redactor, self._emit)
            self._tool_cache[server.name] = server.catalog.tools, tools
        return tools
