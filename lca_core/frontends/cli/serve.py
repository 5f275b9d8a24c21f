"""`lca serve`."""

import argparse
import asyncio
import sys
from pathlib import Path

from lca_core.config import layers, setup_file
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.signals import on_ending, run_to_end
from lca_core.frontends.cli.terminal import FINISHED, Terminal
from lca_core.frontends.feed import Feed
from lca_core.frontends.http.server import Server
from lca_core.frontends.http.service import Service
from lca_core.index.indexes import Indexes
from lca_core.session.session import Session
from lca_core.storage.journal import Journal


def serve(options: argparse.Namespace) -> int:
    setup_file.ensure()
    layers.load(root := working_directory())
    return run_to_end(_serve(root, options.port))


async def _serve(root: Path, port: int) -> int:
    indexes, stopping = Indexes(lambda _: None), asyncio.Event()

    def opener(journal: Journal | None) -> tuple[Session, Feed]:
        return Session(root, feed := Feed(), feed.emit, journal=journal, indexes=indexes), feed

    on_ending(stopping.set)
    server = Server(Service(root, opener), port)
    Terminal(sys.stdout).line(server.about)
    await stopping.wait()
    await server.close()
    await indexes.close()
    return FINISHED
