"""The index as an editor runs it: watching, and asked through its pipe (Linux)."""

import asyncio
import os
import shutil
import time
from pathlib import Path
from statistics import median, quantiles

from lca_core.config.providers import Providers
from lca_core.config.schema import from_flat
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from tests.support.usage import usage

from .issues import title_of

_QUERIES, _CHANGES = 100, 20
_SAMPLE_SECONDS, _IDLE_SECONDS = 0.1, 10


async def measure(source: Path, texts: list[str], scratch: Path) -> dict[str, dict[str, float]]:
    figures = {}
    for copies in (1, 10):
        root = scratch / f"{copies}x"
        for copy in range(copies):
            await asyncio.to_thread(shutil.copytree, source, root / f"copy{copy}")
        figures[root.name] = {key: round(value, 2) for key, value in (await _one(root, texts[:_QUERIES])).items()}
    return figures


async def _one(root: Path, texts: list[str]) -> dict[str, float]:
    changed, peak = asyncio.Event(), [0.0]
    indexes = Indexes(lambda _: changed.set())
    codebase = indexes.of(root, Providers(from_flat({}), {}))

    async def sample() -> None:
        while True:
            peak[0] = max(peak[0], _indexing()[1])
            await asyncio.sleep(_SAMPLE_SECONDS)

    sampling, began = asyncio.create_task(sample()), time.monotonic()
    await codebase.build()
    figures = {"cold_build_s": time.monotonic() - began}
    await codebase.search("warm", 10, None)
    # No query is asked twice.
    for name, queries in (("title", list(map(title_of, texts))), ("whole_issue", texts)):
        times = [await _timed(codebase, query) for query in queries]
        figures |= {f"{name}_ms": median(times), f"{name}_p95_ms": quantiles(times, n=20)[-1]}
    delays = []
    for number in range(_CHANGES):
        await asyncio.sleep(0.3 + number / 100)
        revision, began = codebase.start().status.revision, time.monotonic()
        (root / "copy0" / f"new{number % 5}.py").write_text(f"def walrus_{number}(): ...\n")
        while codebase.start().status.revision == revision:
            changed.clear()
            await changed.wait()
        delays.append((time.monotonic() - began) * 1000)
    sampling.cancel()
    before = _indexing()[0]
    await asyncio.sleep(_IDLE_SECONDS)
    idle = (_indexing()[0] - before) / 1000 / _IDLE_SECONDS
    await indexes.close()
    return figures | {"slowest_change_ms": max(delays), "peak_mib": peak[0], "idle_percent_of_a_core": idle * 100}


async def _timed(codebase: Codebase, query: str) -> float:
    began = time.monotonic()
    assert (await codebase.search(query, 10, None)).hits
    return (time.monotonic() - began) * 1000


def _indexing() -> tuple[float, float]:
    """The CPU milliseconds and resident MiB of the indexing processes."""
    children = [int(c) for f in Path(f"/proc/{os.getpid()}/task").glob("*/children") for c in f.read_text().split()]
    return sum(usage(child)[0] for child in children), sum(usage(child)[1] for child in children)
