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
from lca_core.environment.checkpoints.recorder import Recorder
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox import process
from lca_core.environment.sandbox.backends import selftest
from lca_core.environment.sandbox.rules import Launch
from lca_core.environment.sandbox.sandbox import Access, Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.secrets import Redactor

_FILES, _PER_FOLDER = 50_000, 20


def _git(root: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


async def _interleaved(rounds: int, **contenders: Callable[[], Awaitable[object]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            began = time.perf_counter()
            await contender()
            times[name].append(time.perf_counter() - began)
    return {name: round(median(samples) * 1000, 1) for name, samples in times.items()}


async def sandbox(root: Path) -> dict[str, float]:
    """`true` in a small repository, with a home folder that has keys to hide."""
    _git(root, "init")
    for name in (".ssh", ".gnupg", ".aws"):
        (Path.home() / name).mkdir()
    box, settings = Sandbox(PathGuard(root), find_shell(), Redactor()), from_flat({})
    backend, argv = (await box.report(settings)).backend, box.shell.argv("true")
    bubblewrap = selftest.find_bubblewrap(root)
    assert bubblewrap and backend and backend.name == "bubblewrap"
    bare = [bubblewrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    bare += ["--tmpfs", "/tmp", "--bind", str(root), str(root)]

    async def plain(command: list[str]) -> None:
        assert (await process.run(Launch(command, dict(os.environ), supervised=True), root, 10, print)).status == 0

    async def confined() -> None:
        job = box.prepare(argv, settings, backend, Access())
        assert (await box.run(job, 10, print)).status == 0
        job.finish(())

    return await _interleaved(
        200, unconfined_ms=lambda: plain(argv), bare_bubblewrap_ms=lambda: plain(bare + argv), lca_ms=confined
    )


async def checkpoint(root: Path) -> dict[str, float]:
    """A committed tree of small files, one of which has changed before each measurement."""
    for number in range(_FILES):
        folder = root / f"p{number // 1000}" / f"d{number // _PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.py").write_text(f"value = {number}\n" * 50)
    (root / ".gitignore").write_text("*.pyc\nbuild/\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        _git(root, *command)

    async def scan(recorder: Recorder) -> None:
        (root / "p0/d0/f0.py").write_text(str(time.time()))
        assert sum(len(folder.names) for folder in recorder.scanner.scan().values()) > _FILES

    async def status() -> None:
        _git(root, "status")

    warm = Recorder(PathGuard(root))
    return await _interleaved(1, cold_ms=lambda: scan(warm)) | await _interleaved(
        15, git_status_ms=status, warm_ms=lambda: scan(warm), new_process_ms=lambda: scan(Recorder(PathGuard(root)))
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        os.environ.update(HOME=home, LCA_HOME=f"{home}/.lca")
        (project := Path(home, "project")).mkdir()
        print(json.dumps(asyncio.run({"sandbox": sandbox, "checkpoint": checkpoint}[sys.argv[1]](project))))
