"""The index as an editor runs it: watching, and asked through its pipe (Linux)."""

import asyncio
import os
import shutil
import time
from pathlib import Path
from statistics import median, quantiles

from bench.editor import processes
from lca_core.config.providers import Providers
from lca_core.config.schema import from_flat
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from tests.support.usage import usage

from .issues import title_of

_QUERIES = 100
_CHANGES = 20
_SAMPLE_SECONDS = 0.1
_IDLE_SECONDS = 10


async def measure(source: Path, texts: list[str], scratch: Path) -> dict[str, dict[str, float]]:
    figures = {}
    for copies in (1, 10):
        root = scratch / f"{copies}x"
        for copy in range(copies):
            await asyncio.to_thread(shutil.copytree, source, root / f"copy{copy}")
        measured = await _measure_project(root, texts[:_QUERIES])
        figures[root.name] = {key: round(value, 2) for key, value in measured.items()}
    return figures


async def _measure_project(root: Path, texts: list[str]) -> dict[str, float]:
    changed = asyncio.Event()
    peak_mib = 0.0
    indexes = Indexes(lambda _: changed.set(), variables=os.environ)
    codebase = indexes.get(root, Providers(from_flat({}), {}))

    async def track_peak_memory() -> None:
        nonlocal peak_mib
        while True:
            _, mib = _indexer_usage()
            peak_mib = max(peak_mib, mib)
            await asyncio.sleep(_SAMPLE_SECONDS)

    sampling = asyncio.create_task(track_peak_memory())
    start = time.monotonic()
    await codebase.build()
    figures = {"cold_build_s": time.monotonic() - start}
    await codebase.search("warm", 10, None)
    # No query is asked twice.
    for name, queries in (("title", list(map(title_of, texts))), ("whole_issue", texts)):
        times = [await _search_ms(codebase, query) for query in queries]
        figures |= {f"{name}_ms": median(times), f"{name}_p95_ms": quantiles(times, n=20)[-1]}
    delays = []
    for number in range(_CHANGES):
        await asyncio.sleep(0.3 + number / 100)
        revision = codebase.start().status.revision
        start = time.monotonic()
        (root / "copy0" / f"new{number % 5}.py").write_text(f"def walrus_{number}(): ...\n")
        while codebase.start().status.revision == revision:
            changed.clear()
            await changed.wait()
        delays.append((time.monotonic() - start) * 1000)
    sampling.cancel()
    cpu_before, _ = _indexer_usage()
    await asyncio.sleep(_IDLE_SECONDS)
    cpu_after, _ = _indexer_usage()
    idle = (cpu_after - cpu_before) / 1000 / _IDLE_SECONDS
    await indexes.close()
    return figures | {"slowest_change_ms": max(delays), "peak_mib": peak_mib, "idle_percent_of_a_core": idle * 100}


async def _search_ms(codebase: Codebase, query: str) -> float:
    start = time.monotonic()
    assert (await codebase.search(query, 10, None)).hits
    return (time.monotonic() - start) * 1000


def _indexer_usage() -> tuple[float, float]:
    """Return the CPU milliseconds and resident MiB of the indexing processes."""
    usages = [usage(child) for child in processes.children(os.getpid())]
    return sum(cpu_ms for cpu_ms, _ in usages), sum(mib for _, mib in usages)
