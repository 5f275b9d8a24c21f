"""What confinement, layers and snapshots cost, each beside its baseline in the same run (Linux)."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from itertools import pairwise
from pathlib import Path
from statistics import median

from lca_core.config.hosts import Destination
from lca_core.config.schema import from_flat
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox import process
from lca_core.environment.sandbox.backends import selftest
from lca_core.environment.sandbox.rules import Launch
from lca_core.environment.sandbox.sandbox import Access, Locks, ProjectView, Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.environment.snapshots.watch import Circumstances, Watcher
from lca_core.guards.secrets import Redactor
from tests.support.model_server import ModelServer, Reply, Request, Turn, call
from tests.support.rig import Rig

_FILES = 50_000
_FILES_PER_FOLDER = 20
_VIEW_RUNS = 3
_LAYER_RUNS = 7
_STORE_FOLDERS = (
    *(".local/share/pnpm/store/v11", ".cache/pnpm", ".cache/yarn/v6", ".yarn/berry/cache", ".bun/install/cache"),
    *(".cache/uv/archive-v0", ".cache/pip/wheels", ".npm/_cacache", ".cache/pre-commit/repo1", ".cargo/registry"),
    *("go/pkg/mod", ".m2/repository", ".gradle/caches", "miniforge3/pkgs", "miniforge3/condabin", ".cargo/bin"),
    *(".rustup", ".nvm", ".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/bin", ".bun/bin"),
)
_SETTINGS_FILES = {
    ".gitconfig": "[user]\nname = bench\n",
    ".npmrc": "//registry.invalid/:_authToken=made-up\n",
    ".cargo/config.toml": "[alias]\n",
    ".cargo/credentials.toml": "",
    ".m2/settings.xml": "<settings><servers/></settings>",
    ".condarc": "channels: []\n",
}
_LAYER_COMMANDS = 10


def _git(root: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


async def _time_interleaved(rounds: int, **cases: Callable[[], Awaitable[object]]) -> dict[str, float]:
    """Return the median milliseconds of each case. The cases take turns."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            start = time.perf_counter()
            await case()
            times[name].append(time.perf_counter() - start)
    return {name: round(median(samples) * 1000, 1) for name, samples in times.items()}


class _RefusingGate:
    """With a gate, the time includes the start of the proxy."""

    async def refusal(self, destination: Destination) -> str:
        return "No host is allowed."

    def note_failure(self, destination: Destination, reason: str) -> None:
        print(destination, reason)


async def measure_stores(root: Path) -> dict[str, float]:
    """The same with a home folder that has every store, in projects that need none, one and three of them."""
    for name in _STORE_FOLDERS:
        (Path.home() / name).mkdir(parents=True)
    for name, text in _SETTINGS_FILES.items():
        (Path.home() / name).write_text(text)
    os.environ["PATH"] += "".join(f":{Path.home() / name}" for name in _STORE_FOLDERS if name.endswith("bin"))
    figures: dict[str, float] = {}
    for manifests in ((), ("uv.lock",), ("uv.lock", "pnpm-lock.yaml", ".pre-commit-config.yaml")):
        for name in manifests:
            (root / name).touch()
        figures |= {f"{len(manifests)}_{name}": value for name, value in (await measure_sandbox(root)).items()}
    return figures


async def measure_sandbox(root: Path) -> dict[str, float]:
    """Time `true` in a small repository, with a home folder that has keys to hide."""
    _git(root, "init")
    for name in (".ssh", ".gnupg", ".aws"):
        (Path.home() / name).mkdir(exist_ok=True)
    sandbox = Sandbox(PathGuard(root), find_shell(variables=os.environ), Redactor(), variables=os.environ)
    settings = from_flat({})
    backend = (await sandbox.report(settings)).backend
    argv = sandbox.shell.argv("true")
    bubblewrap = selftest.find_bubblewrap(root, variables=os.environ)
    assert bubblewrap and backend and backend.name == "bubblewrap"
    bare = [bubblewrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    bare += ["--tmpfs", "/tmp", "--bind", str(root), str(root)]
    monitor = process.Monitor(print, 10)

    async def run_directly(command: list[str]) -> None:
        result = await process.run(Launch(command, dict(os.environ), supervised=True), root, monitor)
        assert result.status == 0

    async def run_confined() -> None:
        access = Access(hosts=_RefusingGate())
        async with sandbox.prepare(argv, settings, backend, access, ProjectView(Locks.GIT)) as command:
            result = await command.run(monitor)
        assert result.status == 0

    figures = await _time_interleaved(
        200,
        unconfined_ms=lambda: run_directly(argv),
        bare_bubblewrap_ms=lambda: run_directly(bare + argv),
        lca_ms=run_confined,
    )
    await sandbox.close()
    return figures


def _fill_repository(root: Path, file_count: int) -> None:
    for number in range(file_count):
        folder = root / f"p{number // 1000}" / f"d{number // _FILES_PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.py").write_text(f"value = {number}\n" * 50)
    (root / ".gitignore").write_text("*.pyc\nbuild/\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "All"], ["gc"]):
        _git(root, *command)


async def measure_snapshot(root: Path) -> dict[str, float]:
    """Time both snapshots around the change of one file, in a committed tree of small files."""
    _fill_repository(root, _FILES)

    def new_watcher() -> tuple[CheckpointStore, Watcher]:
        store = CheckpointStore(root)
        return store, Watcher(UndoRecorder(store), PathGuard(root))

    async def watch_change(store: CheckpointStore, watcher: Watcher) -> None:
        with store.transaction():
            watch = watcher.start()
            (root / "p0/d0/f0.py").write_text(str(time.time()))
            assert len(watcher.finish(watch, Circumstances()).screened.rest.changes) == 1

    async def status() -> None:
        _git(root, "status")

    warm = new_watcher()
    first = await _time_interleaved(1, cold_ms=lambda: watch_change(*warm))
    later = await _time_interleaved(
        15,
        git_status_ms=status,
        warm_ms=lambda: watch_change(*warm),
        new_process_ms=lambda: watch_change(*new_watcher()),
    )
    return first | later


async def measure_layer(base: Path) -> dict[str, float]:
    """Time `true` through `lca run`, from the reply that calls it to the next request, in two sizes of project."""
    model = ModelServer()
    rigs = {count: Rig(base / str(count), model) for count in (100, 100_000)}
    samples: dict[str, list[float]] = defaultdict(list)
    for count, rig in rigs.items():
        _fill_repository(rig.root, count)
    for _ in range(_LAYER_RUNS):
        for count, rig in rigs.items():
            first, *later = _time_commands(rig)
            samples[f"first_in_{count}_ms"].append(first)
            samples[f"later_in_{count}_ms"] += later
    model.close()
    return {name: round(median(seconds) * 1000, 1) for name, seconds in sorted(samples.items())}


async def measure_view(base: Path) -> dict[str, float]:
    """Time a task until its first request, and then `true` on its private view, in two sizes of project."""
    model = ModelServer()
    samples: dict[str, list[float]] = defaultdict(list)
    for count in (100, 100_000):
        rig = Rig(base / str(count), model)
        _fill_repository(rig.root, count)
        for run in range(_VIEW_RUNS):
            started = time.perf_counter()
            times = _time_task(rig)
            samples[f"{'later' if run else 'first'}_start_in_{count}_ms"].append(times[0] - started)
            samples[f"command_in_{count}_ms"] += [end - start for start, end in pairwise(times[1:])]
    model.close()
    return {name: round(median(seconds) * 1000, 1) for name, seconds in sorted(samples.items())}


def _time_task(rig: Rig) -> list[float]:
    times: list[float] = []
    rig.model.script(*_timed_commands(times))
    rig.lca("task", "start", "Do the task.", seconds=300)
    assert rig.model.requests[-1].results[-1] == "[Exit status 0.]"
    return times


def _timed_commands(times: list[float]) -> list[Reply]:
    """Return replies that each run a command, and note when they were asked for."""

    def reply(_: Request) -> Turn:
        times.append(time.perf_counter())
        # Each differs, or the turn would pause for repeating itself.
        return call("execute_command", command=f"true {len(times)}")

    return [reply for _ in range(_LAYER_COMMANDS + 1)]


def _time_commands(rig: Rig) -> list[float]:
    times: list[float] = []
    rig.turn(*_timed_commands(times), flags=())
    assert rig.model.requests[-1].results[-1] == "[Exit status 0.]"
    return [end - start for start, end in pairwise(times)]


def main() -> None:
    measure = {
        "sandbox": measure_sandbox,
        "stores": measure_stores,
        "snapshot": measure_snapshot,
        "layer": measure_layer,
        "view": measure_view,
    }[sys.argv[1]]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        os.environ.update(HOME=home, LCA_HOME=f"{home}/.lca")
        project = Path(home, "project")
        project.mkdir()
        print(json.dumps(asyncio.run(measure(project))))


if __name__ == "__main__":
    main()
