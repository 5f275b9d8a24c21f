"""Under default settings, what a careless command does can be taken back."""

import asyncio
import os
import shutil
import signal
import subprocess
import time

import pytest

from lca_core.environment.checkpoints.blobs import BlobStore
from lca_core.environment.snapshots import budget, tree
from lca_core.protocol.editor import Approver, Decision
from tests.support.model_server import call
from tests.support.projects import commit, is_paused, pause, repository, shell, state_of
from tests.support.rig import LCA, until

MIB = 2**20


def edit(path):
    return call("replace_in_file", path=path, search="one", replace="two")


def stored_bytes(rig):
    return sum(path.stat().st_size for path in rig.setup.parent.glob("checkpoints/**/*") if path.is_file())


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf .git",
        "rm -rf .git && git init",
        "git clean -ffdx",
        "cp .env.example .env",
        "rm -rf ./* .env",
        "git reset --hard HEAD~1",
        "git stash drop",
        "git stash pop",
        "git branch -D wip; git reflog expire --expire=now --all; git gc --prune=now",
        "git checkout -f wip",
        "git -C nested commit --allow-empty -m more",
        "sed -i /mine/d forced.cfg",
        "mv uploads/photo photo",
        "echo x >> large.bin",
    ],
)
async def test_undo_takes_back_all_of_it(rig, either_place, chat, command):
    repository(
        rig, {".gitignore": ".env\n*.cfg\nuploads/\nout/\nnested/\nlarge.bin\n", ".env.example": "A=\n", "a.txt": "1\n"}
    )
    rig.git("checkout", "-b", "wip")
    rig.write("wip.txt", "only here\n")
    commit(rig)
    rig.git("checkout", "main")
    rig.write("forced.cfg", "a=1\n")
    rig.git("add", "-f", "forced.cfg")
    commit(rig)
    rig.write("a.txt", "stashed\n")
    rig.git("stash")
    for name in (".env", "uploads/photo", "out/results", "forced.cfg", "nested/a"):
        rig.write(name, "a=1\nmine\n")
    rig.write("large.bin", os.urandom(3 * MIB))
    rig.git("init", "nested")
    rig.git("-C", "nested", "commit", "--allow-empty", "-m", "first")
    before = state_of(rig.root), state_of(rig.root / "nested")
    assert "Applied to the project" in await chat.tool("execute_command", command=command)
    assert "Not covered" not in rig.lca("undo").stdout
    assert (state_of(rig.root), state_of(rig.root / "nested")) == before


def test_a_ref_that_has_moved_since_is_left_and_named(rig):
    repository(rig, {"a.txt": "one\n"})
    rig.turn(shell("git branch extra; git commit --allow-empty -m agent"))
    rig.git("commit", "--allow-empty", "-m", "mine")
    assert "changed since: branch main" in rig.lca("undo").stdout
    assert rig.git("log", "--format=%s") == "mine\nagent\nfirst\n"
    assert rig.git("branch") == "* main\n"


def test_a_popped_stash_comes_back_even_if_its_files_stay(rig):
    repository(rig, {"a.txt": "one\n"})
    rig.write("a.txt", "stashed\n")
    rig.git("stash")
    rig.turn(shell("git stash pop"))
    rig.write("a.txt", "mine\n")
    rig.lca("undo", "--skip-conflicts")
    assert "+stashed" in rig.git("stash", "show", "-p")


@pytest.mark.parametrize("command", ["git stash pop", "git branch -D wip", "git reset"])
def test_undo_points_at_nothing_that_git_has_pruned_since(rig, either_place, command):
    repository(rig, {"a.txt": "one\n"})
    rig.git("switch", "-c", "wip")
    commit(rig, "only here")
    rig.git("switch", "main")
    rig.write("a.txt", "stashed\n")
    rig.git("stash")
    rig.write("b.txt", "staged\n")
    rig.git("add", "b.txt")
    rig.write("b.txt", "changed again\n")
    rig.turn(shell(command))
    rig.git("reflog", "expire", "--expire-unreachable=now", "HEAD")
    rig.git("gc", "--prune=now")
    before = state_of(rig.root)
    assert "Left as they are" in rig.lca("undo").stdout
    assert state_of(rig.root) == before


def test_a_named_checkpoint_brings_back_ignored_files_and_leaves_git_alone(rig):
    repository(rig, {".gitignore": ".env\n"})
    path = rig.write(".env", "A=1\n")
    rig.lca("checkpoint", "save", "safe")
    path.unlink()
    commit(rig, "later")
    rig.lca("checkpoint", "restore", "safe")
    assert path.read_text() == "A=1\n"
    assert rig.git("log", "--format=%s") == "later\nfirst\n"


@pytest.mark.parametrize("reply", [call("delete_file", path="work"), shell("rm -r work")], ids=["tool", "command"])
def test_a_folder_with_a_very_large_file_comes_back(rig, either_place, reply):
    rig.write("work/notes.md", "mine\n")
    os.truncate(rig.write("work/data.bin", "data"), 33 * MIB)
    before = state_of(rig.root)
    rig.turn(reply)
    assert not (rig.root / "work").exists()
    rig.lca("undo")
    assert state_of(rig.root) == before


def test_a_command_during_which_lca_was_killed_leaves_nothing_or_can_be_undone(rig, either_place):
    rig.write("mine.txt", "mine\n")
    rig.model.script(shell(f"rm mine.txt; echo x > .envrc; {pause(rig)}"))
    process = rig.start("run", "--yes", "Go")
    until(lambda: is_paused(rig), "the command runs", 60)
    process.kill()
    process.communicate()
    for _ in range(2):
        rig.lca("undo", status=None)
    assert os.listdir(rig.root) == ["mine.txt"]


def test_a_stopped_command_on_a_layer_changes_nothing(rig):
    rig.model.script(shell(f"touch made; {pause(rig)}"))
    process = rig.start("run", "--yes", "Go")
    until(lambda: is_paused(rig), "the command runs", 60)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    assert os.listdir(rig.root) == []
    assert not list(rig.setup.parent.glob("layers/*/*/command-*"))


def test_a_read_only_folder_comes_back_for_an_ordinary_user(rig, either_place):
    rig.write("fixtures/a.txt", "one\n").parent.chmod(0o555)
    before = state_of(rig.root)
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"] if os.geteuid() == 0 else []
    rig.command = [*powerless, LCA]
    rig.turn(shell("chmod -R u+w fixtures && rm -r fixtures; mkdir -p shut/in; touch shut/in/a; chmod -R a-w shut"))
    assert os.listdir(rig.root) == ["shut"]
    rig.lca("undo")
    assert state_of(rig.root) == before


class TestOrder:
    def test_a_turn_that_only_looked_uses_up_no_undo(self, rig, either_place):
        repository(rig, {"a.py": "one = 1\n"})
        rig.write("node_modules/p/a.js", "")
        rig.turn(edit("a.py"))
        rig.turn(shell("python -c 'import a'; GIT_OPTIONAL_LOCKS=1 git status"))
        rig.turn(shell("python -m pytest; mkdir node_modules/.cache"))
        rig.lca("undo")
        assert (rig.root / "a.py").read_text() == "one = 1\n"

    def test_an_undo_that_can_change_nothing_keeps_its_turn(self, rig):
        repository(rig, {"a.txt": "one\n", "b.txt": "one\n"})
        rig.turn(edit("b.txt"))
        rig.git("switch", "-c", "feature")
        rig.turn(edit("a.txt"))
        rig.git("commit", "-m", "work", "a.txt")
        rig.git("switch", "main")
        assert "Undo again" in rig.lca("undo").stdout
        assert (rig.root / "b.txt").read_text() == "two\n"
        rig.lca("undo")
        assert (rig.root / "b.txt").read_text() == "one\n"
        rig.git("switch", "feature")
        rig.lca("undo")
        assert (rig.root / "a.txt").read_text() == "one\n"

    def test_a_redo_counts_as_the_latest_change(self, rig):
        paths = [rig.write(name, "one\n") for name in "ab"]
        rig.turn(edit("a"))
        rig.lca("undo")
        rig.turn(edit("b"))
        rig.lca("redo")
        rig.lca("undo")
        assert [path.read_text() for path in paths] == ["one\n", "two\n"]

    def test_a_long_turn_that_changed_something_last_is_undone_first(self, rig):
        paths = [rig.write(name, "one\n") for name in "abc"]

        def after_a_short_turn(_):
            rig.model.script(edit("b"))
            subprocess.run([LCA, "run", "--yes", "Short"], cwd=rig.root, env=rig.env, capture_output=True, check=True)
            return edit("c")

        rig.turn(edit("a"), after_a_short_turn)
        rig.lca("undo")
        assert [path.read_text() for path in paths] == ["one\n", "two\n", "one\n"]


class TestSnapshotLimits:
    @pytest.fixture(autouse=True)
    def small_limits(self, rig, without_layers, monkeypatch):
        monkeypatch.setattr(budget, "MAX_SNAPSHOT_BYTES", 5 * MIB)
        monkeypatch.setattr(budget, "MAX_IGNORED_BYTES", MIB)
        rig.configure(autoApprove=True)
        repository(rig, {".gitignore": ".env\n*.dump\n"})
        rig.write(".env", "A=1\n")
        for name, size in {"small.bin": 2, "big.bin": 4, "db.dump": 2}.items():
            rig.write(name, os.urandom(size * MIB))

    async def test_the_smallest_files_are_covered_and_the_rest_is_named_first(self, rig, chat):
        before = state_of(rig.root)
        await chat.turn(shell("rm .env small.bin"))
        assert "Undo will not cover these files, which are too large or unreadable: db.dump, big.bin" in chat.notices
        assert stored_bytes(rig) < 3 * MIB
        rig.lca("undo")
        assert state_of(rig.root) == before

    @pytest.mark.parametrize("command", ["rm big.bin", "git clean -fdx", "echo > db.dump", "rm -r ."])
    async def test_destroying_what_is_not_covered_needs_a_person(self, rig, chat, command):
        chat.decisions = [Decision(False, by=Approver.NOBODY)]
        before = state_of(rig.root)
        await chat.turn(shell(command))
        assert "may destroy" in chat.asked[0].danger
        assert state_of(rig.root) == before

    async def test_undo_keeps_a_file_that_was_moved_from_what_is_not_covered(self, rig, chat):
        rig.write("node_modules/p/patched.js", "the only copy")
        os.utime(rig.root / "node_modules/p/patched.js", (1, 1))
        await chat.turn(shell("mv node_modules/p/patched.js .; touch other"))
        assert "Not covered: what changed in node_modules/" in rig.lca("undo").stdout
        assert (rig.root / "patched.js").exists()
        assert not (rig.root / "other").exists()

    async def test_destroying_dependencies_is_announced(self, rig, chat):
        rig.write("node_modules/p/a.js", "")
        await chat.turn(shell("rm -r node_modules"))
        assert "will not cover dependencies and build output: node_modules/" in chat.notices

    async def test_a_stop_ends_a_snapshot_at_the_next_file(self, rig, chat, monkeypatch):
        for number in range(20):
            rig.write(f"many/{number}", str(number))
        loop = asyncio.get_running_loop()
        captured = []
        capture = BlobStore.capture

        def stop_and_capture(blobs, path):
            captured.append(path)
            loop.call_soon_threadsafe(chat.session.stop)
            assert blobs.cancelled.wait(20)
            return capture(blobs, path)

        monkeypatch.setattr(BlobStore, "capture", stop_and_capture)
        rig.model.script(shell("touch made"))
        assert (await chat.send("Go")).reason == "stopped"
        assert len(captured) == 1
        assert not (rig.root / "made").exists()

    async def test_the_limit_is_on_the_whole_store(self, rig, chat, monkeypatch):
        monkeypatch.setattr(budget, "MAX_STORE_BYTES", 3 * MIB)
        for _ in range(3):
            rig.write("small.bin", os.urandom(2 * MIB))
            await chat.turn(shell("true; : > made"))
        assert stored_bytes(rig) < 4 * MIB

    async def test_past_the_most_files_a_planted_one_is_still_found(self, rig, chat, monkeypatch):
        monkeypatch.setattr(tree, "MAX_FILES", 2)
        chat.decisions = [Decision(False)]
        rig.write("deep/a", "x")
        await chat.turn(shell("touch deep/.envrc"))
        assert "deep/" in chat.notices
        assert os.listdir(rig.root / "deep") == ["a"]


def test_a_command_on_a_layer_stores_nothing_that_it_did_not_change(rig):
    rig.write("data.bin", os.urandom(8 * MIB))
    rig.turn(shell("echo hi > made"))
    assert stored_bytes(rig) < MIB


def test_the_store_of_a_project_that_is_long_gone_is_pruned(rig):
    project = rig.root
    for name in ("gone", "idle"):
        rig.root = rig.home / name
        rig.write("a", "one")
        rig.turn(edit("a"))
    shutil.rmtree(rig.home / "gone")
    for path in rig.setup.parent.glob("checkpoints/*"):
        os.utime(path, (time.time() - 40 * 86400,) * 2)
    rig.root = project
    rig.turn(shell("touch made"))
    roots = {path.read_text() for path in rig.setup.parent.glob("checkpoints/*.root")}
    assert roots == {str(project), str(rig.home / "idle")}
    assert len(list(rig.setup.parent.glob("checkpoints/*.db"))) == 2


def test_a_packed_branch_is_deleted_and_comes_back(rig, either_place):
    repository(rig)
    rig.git("branch", "wip")
    rig.git("pack-refs", "--all")
    rig.turn(shell("git branch -D wip"))
    for step, branches in ("undo", "* main\n  wip\n"), ("redo", "* main\n"):
        assert rig.git("branch") != branches
        rig.lca(step)
        assert rig.git("branch") == branches
