"""The checkpoint store: crashes, its bound on disk, and its format."""

import os
import sqlite3
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from lca_core.environment.checkpoints import pruning
from lca_core.environment.checkpoints.history import CheckpointHistory
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.checkpoints.store import CheckpointStore, store_path
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.snapshots.watch import Circumstances, Watcher
from lca_core.protocol.editor import Editor
from lca_core.protocol.errors import StorageError

# Dies, as kill -9 would end it, just before the nth change to a name in the project.
CRASHING_UNDO = """import os, sys
from lca_core.frontends.cli.main import main
remaining = int(sys.argv.pop())
def hook(event, arguments):
    global remaining
    if event in ("os.rename", "os.remove") and "project" in str(arguments[0]):
        if remaining == 0:
            os._exit(9)
        remaining -= 1
sys.addaudithook(hook)
main()
"""


@pytest.fixture
def root(tmp_path, lca_home):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


def record_turn(root, change):
    """Return the store, and the names that were found to have changed."""
    recorder = UndoRecorder(CheckpointStore(root))
    recorder.begin_turn("session", 1, "title")
    watcher = Watcher(recorder, PathGuard(root))
    with recorder.store.transaction():
        watch = watcher.start()
        change()
        changes = watcher.finish(watch, Circumstances()).screened.rest
    recorder.end_turn()
    return recorder.store, [change.name for change in changes]


def contents(root):
    return {path.name: path.read_text() for path in root.iterdir()}


@pytest.mark.parametrize("step", range(4))
async def test_a_change_of_several_files_is_whole_or_not_at_all_across_a_crash(root, step):
    for name in "abc":
        (root / name).write_text("old")
    record_turn(root, lambda: [(root / name).write_text("new") for name in "abcd"])
    assert subprocess.run([sys.executable, "-c", CRASHING_UNDO, "undo", str(step)], cwd=root).returncode == 9
    history = CheckpointHistory(PathGuard(root), Editor())
    assert not (await history.recover()).not_restored and contents(root) == dict.fromkeys("abcd", "new")
    await history.undo(skip_conflicts=False)
    assert contents(root) == dict.fromkeys("abc", "old")


async def test_history_is_bounded_on_disk_and_keeps_the_newest_and_the_named(root, monkeypatch):
    monkeypatch.setattr(pruning, "MAX_HISTORY_BYTES", 1_000_000)
    history = CheckpointHistory(PathGuard(root), Editor())
    path = root / "a"
    first = os.urandom(200_000)
    path.write_bytes(first)
    await history.save_named("first")
    for _ in range(30):
        previous = path.read_bytes()
        store, _ = record_turn(root, lambda: path.write_bytes(os.urandom(200_000)))
    pruning.prune(store)
    assert store.size_on_disk() < 2_000_000
    await history.undo(skip_conflicts=False)
    assert path.read_bytes() == previous
    await history.restore_named("first", skip_conflicts=False)
    assert path.read_bytes() == first


async def test_an_older_turn_loses_its_bulk_and_keeps_its_other_changes(root, monkeypatch):
    monkeypatch.setattr(pruning, "MAX_BULK_BYTES", 3_000_000)
    (root / "small").write_text("first")
    for name in ("old", "new"):
        (root / name).write_bytes(os.urandom(2_000_000))
    record_turn(root, lambda: [(root / "old").unlink(), (root / "small").write_text("second")])
    record_turn(root, (root / "new").unlink)
    store, _ = record_turn(root, (root / "last").touch)
    pruning.prune(store)
    history = CheckpointHistory(PathGuard(root), Editor())
    report = [await history.undo(skip_conflicts=False) for _ in range(3)][-1]
    assert sorted(os.listdir(root)) == ["new", "small"]
    assert (root / "small").read_text() == "first"
    assert report.remarks == ["Left as they are, no longer stored: old"]


def test_a_change_in_the_same_clock_tick_as_a_snapshot_is_seen(root):
    for number in range(30):
        (root / "a").write_text(f"{number:02}a")
        assert record_turn(root, partial((root / "a").write_text, f"{number:02}b"))[1] == ["a"]


def load_sample(root, version):
    store_path(root).parent.mkdir()
    with sqlite3.connect(store_path(root)) as db:
        db.executescript((Path(__file__).parents[2] / f"samples/checkpoints-v{version}.sql").read_text())
    return db


@pytest.mark.parametrize("version", [1, 2])
async def test_each_format_opens_whole(root, version):
    load_sample(root, version)
    (root / "a").write_text("after the turn")
    history = CheckpointHistory(PathGuard(root), Editor())
    await history.undo(skip_conflicts=False)
    assert contents(root) == {"a": "before the turn"}
    await history.restore_named("named", skip_conflicts=False)
    assert contents(root) == {"a": "named"}


async def test_a_newer_format_is_refused(root):
    load_sample(root, 2).execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match="newer LCA"):
        await CheckpointHistory(PathGuard(root), Editor()).entries()
