"""`lca mcp`: start the servers as a chat here would, and show them."""

import sys
from argparse import Namespace

from lca_core.config import layers
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.signals import run_to_end
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.frontends.startup import user_variables
from lca_core.session.manager import SessionManager


def show(_: Namespace) -> int:
    return run_to_end(_show())


async def _show() -> int:
    out, progress = Terminal(sys.stdout), Terminal(sys.stderr)

    warn(layers.load(root := working_directory().resolve()).warnings)
    manager = SessionManager(variables=user_variables())
    try:
        servers = manager.open(root).mcp()  # Nobody listens to the chat: the report has all that the servers say.
        await servers.wait_until_idle()
        if late := [name for name, state in servers.states.items() if state in ("connecting", "restarting")]:
            progress.line(f"Waiting for {', '.join(late)}…", "dim")
            await servers.wait_until_idle(float("inf"))
        for line in servers.report():
            out.line(line, "" if line.startswith(" ") else "bold")
        return FAILED if "failed" in servers.states.values() else FINISHED
    finally:
        await manager.close()
