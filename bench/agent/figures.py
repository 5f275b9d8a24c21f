"""What the benchmarks of the running product share."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from tests.support.model_server import ModelServer
from tests.support.rig import Rig

Figures = dict[str, float]


@contextmanager
def scratch() -> Iterator[Rig]:
    with closing(ModelServer()) as server, tempfile.TemporaryDirectory() as base:
        rig = Rig(Path(base), server)
        rig.configure(maxAgentSteps=10_000)
        rig.git("init")
        yield rig


def typical(cases: Mapping[str, Callable[[], Figures]], times: int) -> dict[str, Figures]:
    """The medians. The cases take turns, so that a change in the machine's speed falls on all."""
    rounds = [{name: run() for name, run in cases.items()} for _ in range(times)]
    return {
        name: {key: round(median(each[name][key] for each in rounds), 2) for key in rounds[0][name]} for name in cases
    }
