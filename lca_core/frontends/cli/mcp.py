"""`lca mcp`: start the servers as a chat here would, and show them; or sign in to one."""

import sys
from argparse import Namespace

from lca_core.config import layers
from lca_core.config.value_types import is_address
from lca_core.frontends.cli.cwd import working_directory
from lca_core.frontends.cli.signals import run_coroutine
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.frontends.startup import user_variables
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import SettingsError, UsageError
from lca_core.session.manager import SessionManager
from lca_core.tools.mcp import sign_in
from lca_core.tools.mcp.server import UNAVAILABLE_STATES
from lca_core.tools.mcp.server_config import McpServerConfig, parse_server_config


def show(_: Namespace) -> int:
    return run_coroutine(_show())


def login(options: Namespace) -> int:
    return run_coroutine(_login(*_find_server(options.name)))


def logout(options: Namespace) -> int:
    message = run_coroutine(sign_in.logout(*_find_server(options.name), Redactor()))
    Terminal(sys.stdout).line(message)
    return FINISHED


def _find_server(name: str) -> tuple[str, McpServerConfig]:
    """Return what to call a server, and its entry. An address stands for one that only an editor knows of."""
    root = working_directory().resolve()
    loaded = layers.load(root, variables=user_variables())
    warn(loaded.warnings)
    servers = loaded.settings.mcp_servers
    if name not in servers and not is_address(name):
        hint = f"There are: {', '.join(sorted(servers)) or 'none'}. For one that an editor adds, give its address."
        raise UsageError(f'There is no MCP server "{name}".', hint)
    try:
        config = parse_server_config(servers.get(name, {"url": name}), root, user_variables())
    except SettingsError as error:
        raise UsageError(f'The MCP server "{name}" cannot be used: {error.message}.') from error
    if not config:
        raise UsageError(f'The MCP server "{name}" cannot be used: it is disabled.')
    return (name if name in servers else config.label), config


async def _login(name: str, config: McpServerConfig) -> int:
    out = Terminal(sys.stdout)
    attempt = sign_in.Login(name, config, Redactor(), user_variables())
    url = await attempt.url()
    out.line("Finish the sign-in in the browser. If none has opened, go to:")
    out.line(url)
    out.line(await attempt.result())
    return FINISHED


async def _show() -> int:
    root = working_directory().resolve()
    warn(layers.load(root, variables=user_variables()).warnings)
    manager = SessionManager(variables=user_variables())
    try:
        hub = manager.open(root).mcp()  # Nobody listens to the chat: the report has all that the servers say.
        await hub.wait_until_idle()
        if hub.connecting_servers:
            Terminal(sys.stderr).line(f"Waiting for {', '.join(hub.connecting_servers)}…", "dim")
            await hub.wait_until_idle(float("inf"))
        _print_report(hub.report_sections())
        return FAILED if any(state in UNAVAILABLE_STATES for state in hub.states.values()) else FINISHED
    finally:
        await manager.close()


def _print_report(sections: list[list[str]]) -> None:
    out = Terminal(sys.stdout)
    for index, (heading, *details) in enumerate(sections):
        if index:
            out.line("")
        out.line(heading, "bold")
        for line in details:
            out.line(line)
