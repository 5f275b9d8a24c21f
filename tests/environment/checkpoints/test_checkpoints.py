"""The checkpoint store: crashes, its bound on disk, and its format."""

import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from lca_core.environment.checkpoints import pruning
from lca_core.environment.checkpoints.history import CheckpointHistory
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.checkpoints.store import store_path
from lca_core.environment.files.paths import PathGuard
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


class NonInteractiveEditor(Editor):
    async def approve(self, approval):
        raise AssertionError(approval)


@pytest.fixture
def root(tmp_path, lca_home):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


def record_turn(root, change):
    recorder = UndoRecorder(PathGuard(root))
    recorder.begin_turn("session", 1, "title")
    recorder.before_command(threading.Event())
    change()
    recorder.after_command(())
    recorder.end_turn()
    return recorder.store


def contents(root):
    return {path.name: path.read_text() for path in root.iterdir()}


@pytest.mark.parametrize("step", range(4))
async def test_a_change_of_several_files_is_whole_or_not_at_all_across_a_crash(root, step):
    for name in "abc":
        (root / name).write_text("old")
    record_turn(root, lambda: [(root / name).write_text("new") for name in "abcd"])
    assert subprocess.run([sys.executable, "-c", CRASHING_UNDO, "undo", str(step)], cwd=root).returncode == 9
    history = CheckpointHistory(PathGuard(root), NonInteractiveEditor())
    assert history.recover() is not None and contents(root) == dict.fromkeys("abcd", "new")
    await history.undo(skip_conflicts=False)
    assert contents(root) == dict.fromkeys("abc", "old")


async def test_history_is_bounded_on_disk_and_keeps_the_newest_and_the_named(root, monkeypatch):
    monkeypatch.setattr(pruning, "MAX_HISTORY_BYTES", 1_000_000)
    history = CheckpointHistory(PathGuard(root), NonInteractiveEditor())
    path = root / "a"
    first = os.urandom(200_000)
    path.write_bytes(first)
    await history.save_named("first")
    for _ in range(30):
        previous = path.read_bytes()
        store = record_turn(root, lambda: path.write_bytes(os.urandom(200_000)))
    pruning.prune(store)
    assert pruning.size_on_disk(store) < 2_000_000
    await history.undo(skip_conflicts=False)
    assert path.read_bytes() == previous
    await history.restore_named("first", skip_conflicts=False)
    assert path.read_bytes() == first


def test_a_change_in_the_same_clock_tick_as_a_snapshot_is_seen(root):
    recorder = UndoRecorder(PathGuard(root))
    for number in range(30):
        (root / "a").write_text(f"{number:02}a")
        recorder.before_command(threading.Event())
        (root / "a").write_text(f"{number:02}b")
        assert [change.name for change in recorder.after_command(())] == ["a"]


def load_sample(root):
    store_path(root).parent.mkdir()
    with sqlite3.connect(store_path(root)) as db:
        db.executescript((Path(__file__).parents[2] / "samples/checkpoints-v1.sql").read_text())
    return db


async def test_format_1_opens_whole(root):
    load_sample(root)
    (root / "a").write_text("after the turn")
    history = CheckpointHistory(PathGuard(root), NonInteractiveEditor())
    await history.undo(skip_conflicts=False)
    assert contents(root) == {"a": "before the turn"}
    await history.restore_named("named", skip_conflicts=False)
    assert contents(root) == {"a": "named"}


def test_a_newer_format_is_refused(root):
    load_sample(root).execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match="newer LCA"):
        CheckpointHistory(PathGuard(root), NonInteractiveEditor()).entries()
