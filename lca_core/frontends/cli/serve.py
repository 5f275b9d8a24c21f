"""`lca serve`."""

import argparse
import asyncio
import sys
from pathlib import Path

from lca_core.config import layers, setup_file
from lca_core.frontends.cli.cwd import working_directory
from lca_core.frontends.cli.signals import on_exit_signal, run_coroutine
from lca_core.frontends.cli.terminal import FINISHED, Terminal
from lca_core.frontends.http.server import ApiServer
from lca_core.frontends.http.service import ChatService
from lca_core.frontends.startup import user_variables
from lca_core.index.indexes import Indexes
from lca_core.session.manager import SessionManager


def serve(options: argparse.Namespace) -> int:
    setup_file.ensure_exists()
    root = working_directory()
    layers.load(root, variables=user_variables())  # Broken settings are reported before the server starts.
    return run_coroutine(_serve(root, options.port))


async def _serve(root: Path, port: int) -> int:
    manager = SessionManager(Indexes(lambda _: None, variables=user_variables()), variables=user_variables())
    stopping = asyncio.Event()
    on_exit_signal(stopping.set)
    server = ApiServer(ChatService(root, manager), port)
    Terminal(sys.stdout).line(server.description)
    await stopping.wait()
    await server.close()
    await manager.close()
    return FINISHED
