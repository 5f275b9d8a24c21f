"""What confinement and checkpoints cost, each beside its baseline in the same run (Linux)."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

from lca_core.config.schema import from_flat
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox import process
from lca_core.environment.sandbox.backends import selftest
from lca_core.environment.sandbox.rules import Launch
from lca_core.environment.sandbox.sandbox import Access, Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.secrets import Redactor

_FILES = 50_000
_FILES_PER_FOLDER = 20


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


async def measure_sandbox(root: Path) -> dict[str, float]:
    """Time `true` in a small repository, with a home folder that has keys to hide."""
    _git(root, "init")
    for name in (".ssh", ".gnupg", ".aws"):
        (Path.home() / name).mkdir()
    sandbox = Sandbox(PathGuard(root), find_shell(variables=os.environ), Redactor(), variables=os.environ)
    settings = from_flat({})
    backend = (await sandbox.report(settings)).backend
    argv = sandbox.shell.argv("true")
    bubblewrap = selftest.find_bubblewrap(root, variables=os.environ)
    assert bubblewrap and backend and backend.name == "bubblewrap"
    bare = [bubblewrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    bare += ["--tmpfs", "/tmp", "--bind", str(root), str(root)]

    async def run_directly(command: list[str]) -> None:
        result = await process.run(Launch(command, dict(os.environ), supervised=True), root, 10, print)
        assert result.status == 0

    async def run_confined() -> None:
        job = sandbox.prepare(argv, settings, backend, Access())
        result = await sandbox.run(job, 10, print)
        assert result.status == 0
        job.finish(())

    return await _time_interleaved(
        200,
        unconfined_ms=lambda: run_directly(argv),
        bare_bubblewrap_ms=lambda: run_directly(bare + argv),
        lca_ms=run_confined,
    )


async def measure_checkpoint(root: Path) -> dict[str, float]:
    """Time the scan of a committed tree of small files, one of which has changed before each measurement."""
    for number in range(_FILES):
        folder = root / f"p{number // 1000}" / f"d{number // _FILES_PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.py").write_text(f"value = {number}\n" * 50)
    (root / ".gitignore").write_text("*.pyc\nbuild/\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        _git(root, *command)

    async def scan(recorder: UndoRecorder) -> None:
        (root / "p0/d0/f0.py").write_text(str(time.time()))
        assert sum(len(folder.names) for folder in recorder.scanner.scan().values()) > _FILES

    async def status() -> None:
        _git(root, "status")

    warm_recorder = UndoRecorder(PathGuard(root))
    first = await _time_interleaved(1, cold_ms=lambda: scan(warm_recorder))
    later = await _time_interleaved(
        15,
        git_status_ms=status,
        warm_ms=lambda: scan(warm_recorder),
        new_process_ms=lambda: scan(UndoRecorder(PathGuard(root))),
    )
    return first | later


def main() -> None:
    measure = {"sandbox": measure_sandbox, "checkpoint": measure_checkpoint}[sys.argv[1]]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        os.environ.update(HOME=home, LCA_HOME=f"{home}/.lca")
        project = Path(home, "project")
        project.mkdir()
        print(json.dumps(asyncio.run(measure(project))))


if __name__ == "__main__":
    main()
