"""`lca index` and `lca search`."""

import json
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import TypeVar

from lca_core.config import layers
from lca_core.frontends.cli.cwd import working_directory
from lca_core.frontends.cli.signals import run_coroutine
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.frontends.startup import user_variables
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json

T = TypeVar("T")

_MAX_RESULTS = 1_000


def build(options: Namespace) -> int:
    async def work(codebase: Codebase) -> tuple[str, list[str], bool]:
        return await codebase.build(options.rebuild), codebase.warnings, codebase.embedding_failed

    summary, warnings, failed = _with_index(work)
    warn(warnings)
    Terminal(sys.stdout).line(summary)
    return FAILED if failed else FINISHED


def search(options: Namespace) -> int:
    query = " ".join(options.query)
    if not query.strip():
        raise UsageError("The query is empty.")
    if not 0 < options.limit <= _MAX_RESULTS:
        raise UsageError(f"--limit must be from 1 to {_MAX_RESULTS:,}.")
    results = _with_index(lambda codebase: codebase.search(query, options.limit, None))
    warn(results.notes)
    rows: list[Json] = []
    for hit in results.hits:
        span = hit.spans[0]
        rows.append(
            {"path": hit.path, "startLine": span.first, "endLine": span.last, "score": hit.score, "symbol": span.symbol}
        )
    out = Terminal(sys.stdout)
    if options.json:
        out.line(json.dumps(rows, indent=2))
    elif rows:
        _print_table(out, rows)
    else:
        warn(["Nothing matches."])
    return FINISHED


def _print_table(out: Terminal, rows: list[Json]) -> None:
    locations = [f"{row['path']}:{row['startLine']}-{row['endLine']}" for row in rows]
    width = max(len(location) for location in locations)
    for location, row in zip(locations, rows, strict=True):
        out.line(f"{location:{width}}  {row['score']:6.2f}  {row['symbol']}".rstrip())


def _with_index(work: Callable[[Codebase], Awaitable[T]]) -> T:
    """Run `work` on this project's index, and show the progress."""
    root = working_directory().resolve()
    loaded = layers.load(root, variables=user_variables())
    warn(loaded.warnings)
    terminal = Terminal(sys.stderr)

    async def run() -> T:
        codebase = Indexes(variables=user_variables()).get(root, loaded.providers)
        codebase.on_change = lambda: terminal.status(codebase.activity)
        try:
            return await work(codebase)
        finally:
            terminal.status("")
            codebase.on_change = lambda: None
            await codebase.close()

    return run_coroutine(run())
