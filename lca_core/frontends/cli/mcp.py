"""`lca mcp`: start the servers as a chat here would, and show them."""

import sys
from argparse import Namespace

from lca_core.config import layers
from lca_core.frontends.cli.approver import TerminalEditor
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.signals import run_to_end
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.session.session import Session


def show(_: Namespace) -> int:
    return run_to_end(_show())


async def _show() -> int:
    out, progress = Terminal(sys.stdout), Terminal(sys.stderr)

    warn(layers.load(root := working_directory().resolve()).warnings)
    # The report has all that the servers say.
    session = Session(root, TerminalEditor(progress), lambda _: None)
    try:
        servers = session.mcp()
        await servers.settle()
        if late := [name for name, state in servers.states.items() if state in ("connecting", "restarting")]:
            progress.line(f"Waiting for {', '.join(late)}…", "dim")
            await servers.settle(float("inf"))
        for line in servers.report():
            out.line(line, "" if line.startswith(" ") else "bold")
        return FAILED if "failed" in servers.states.values() else FINISHED
    finally:
        await session.close()
