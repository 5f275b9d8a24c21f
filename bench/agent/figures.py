"""What the benchmarks of the running product share."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from statistics import median

from tests.support.model_server import ModelServer
from tests.support.rig import Rig

Figures = dict[str, float]


@contextmanager
def scratch_in(parent: str | None, **settings: object) -> Iterator[Rig]:
    with closing(ModelServer()) as server, tempfile.TemporaryDirectory(dir=parent, prefix="lca-bench-") as base:
        rig = Rig(Path(base), server)
        rig.configure(**settings)
        rig.git("init")
        yield rig


def scratch() -> AbstractContextManager[Rig]:
    return scratch_in(None, maxAgentSteps=10_000)


def medians(runs: list[Figures]) -> Figures:
    return {key: round(median(figures[key] for figures in runs), 2) for key in runs[0]}


def typical(cases: Mapping[str, Callable[[], Figures]], times: int) -> dict[str, Figures]:
    """The medians. The cases take turns, so that a change in the machine's speed falls on all."""
    rounds = [{name: run() for name, run in cases.items()} for _ in range(times)]
    return {name: medians([each[name] for each in rounds]) for name in cases}
