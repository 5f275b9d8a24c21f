"""`lca index` and `lca search`."""

import json
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import TypeVar

from lca_core.config import layers
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.signals import run_to_end
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from lca_core.protocol.errors import UsageError

T = TypeVar("T")

MOST_RESULTS = 1_000


def build(options: Namespace) -> int:
    async def work(codebase: Codebase) -> tuple[str, list[str], bool]:
        return await codebase.build(options.rebuild), codebase.warnings, codebase.embedding_failed

    summary, warnings, failed = _with_index(work)
    warn(warnings)
    Terminal(sys.stdout).line(summary)
    return FAILED if failed else FINISHED


def search(options: Namespace) -> int:
    if not (query := " ".join(options.query)).strip():
        raise UsageError("The query is empty.")
    if not 0 < options.limit <= MOST_RESULTS:
        raise UsageError(f"--limit must be from 1 to {MOST_RESULTS:,}.")
    results, out = _with_index(lambda codebase: codebase.search(query, options.limit, None)), Terminal(sys.stdout)
    warn(results.notes)
    found = [(hit, hit.spans[0]) for hit in results.hits]
    if options.json:
        rows = [
            {"path": hit.path, "startLine": span.first, "endLine": span.last, "score": hit.score, "symbol": span.symbol}
            for hit, span in found
        ]
        out.line(json.dumps(rows, indent=2))
        return FINISHED
    places = [f"{hit.path}:{span.first}-{span.last}" for hit, span in found]
    for place, (hit, span) in zip(places, found, strict=True):
        out.line(f"{place:{max(map(len, places))}}  {hit.score:6.2f}  {span.symbol}".rstrip())
    warn([] if found else ["Nothing matches."])
    return FINISHED


def _with_index(work: Callable[[Codebase], Awaitable[T]]) -> T:
    loaded, terminal = layers.load(root := working_directory().resolve()), Terminal(sys.stderr)
    warn(loaded.warnings)

    async def run() -> T:
        codebase = Indexes().get(root, loaded.providers)
        codebase.on_change = lambda: terminal.status(codebase.activity)
        try:
            return await work(codebase)
        finally:
            terminal.status("")
            codebase.on_change = lambda: None
            await codebase.close()

    return run_to_end(run())
