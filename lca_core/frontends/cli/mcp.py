"""`lca mcp`: start the servers as a chat here would, and show them."""

import sys
from argparse import Namespace

from lca_core.config import layers
from lca_core.frontends.cli.cwd import working_directory
from lca_core.frontends.cli.signals import run_coroutine
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.frontends.startup import user_variables
from lca_core.session.manager import SessionManager


def show(_: Namespace) -> int:
    return run_coroutine(_show())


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
        return FAILED if "failed" in hub.states.values() else FINISHED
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
