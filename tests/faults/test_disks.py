"""A disk that is full, and a home that is read-only."""

import os
from contextlib import closing

import pytest

from lca_core.disk import has_reliable_timestamps
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.snapshots.watch import Circumstances, Watcher
from lca_core.protocol.errors import StorageError
from tests.faults.fronts import LONG, Neovim, Run, after, cases, either_front, files, neovim_first, opened
from tests.faults.namespace import Disk, isolated
from tests.support.model_server import call, say
from tests.support.rig import BUGGY, FIX, until

FULL = "No space left on device."
# It fits neither in the end of a file's last page nor in one that LCA frees meanwhile, such as a draft's.
LONG_TEXT = "quince " * 1800 + "end"
STEPS = {
    "reply": say(LONG_TEXT),
    "edit": FIX,
    "write": call("write_file", path="new/a.txt", content=LONG_TEXT),
    "delete": call("delete_file", path="calc.py"),
    "command": call("execute_command", command="rm calc.py"),
}


def told_full(shown):
    return FULL in shown and "Free some space" in shown and "deleting it" not in shown


def works_again(rig, chat):
    before, shown = files(rig.root), chat.send("Go on", FIX)
    assert "Task Completed" in shown and "damaged" not in shown
    assert "Undid" in chat.undo() and files(rig.root) == before
    rig.lca("audit", "verify")


@pytest.mark.parametrize(("front", "steps"), cases([(Neovim, STEPS)], [(Run, STEPS)]))
@isolated
def test_a_full_home(rig, front, steps):
    disk = Disk(rig.setup.parent)
    rig.write("calc.py", BUGGY)
    with opened(front, rig) as chat:
        disk.fill()
        assert told_full(chat.send("The first words")) and chat.holds("The first words")
        for step in steps:
            disk.empty()
            assert told_full(chat.send(f"Try the {step}", after(disk.fill, STEPS[step]))), step
            assert files(rig.root) == {"calc.py": BUGGY}
        disk.fill()  # A failed checkpoint gives some pages back.
        assert told_full(chat.send(LONG_TEXT.upper())) and chat.holds(LONG_TEXT.upper())
        disk.empty()
        works_again(rig, chat)
    sent = rig.model.requests[-1].text
    assert all(f"Try the {step}" in sent for step in steps) and "QUINCE" not in sent
    if front is Neovim:
        Run(rig).send("And from the file")
        assert LONG_TEXT in rig.model.requests[-1].text


@isolated
def test_a_reply_that_could_not_be_stored_is_when_neovim_ends(rig):
    disk = Disk(rig.setup.parent)
    with opened(Neovim, rig) as chat:
        assert told_full(chat.send("Go", after(disk.fill, say(LONG_TEXT))))
        disk.empty()
    (session,) = rig.setup.parent.glob("sessions/*")
    until(lambda: LONG_TEXT in session.read_text(), "it is stored")


@isolated
def test_a_home_that_fills_up_at_any_write_of_a_turn(rig):
    disk, finished = Disk(rig.setup.parent), False
    rig.write("calc.py", BUGGY), rig.write("old.txt", "old\n")
    before = files(rig.root)
    replies = FIX, STEPS["write"], call("delete_file", path="old.txt")
    with opened(Neovim, rig) as chat:
        for pages in range(0, 200, 1 if LONG else 9):
            disk.fill(leaving=pages)
            shown = chat.send("Go", *replies)
            finished = "Task Completed" in shown
            assert finished or told_full(shown), shown
            disk.empty()
            if files(rig.root) != before:
                assert "Undid" in chat.undo() and files(rig.root) == before
            if finished:
                break
        assert finished and pages
        works_again(rig, chat)


@neovim_first
@isolated
def test_a_full_project(rig, front):
    disk = Disk(rig.root)
    rig.write("calc.py", BUGGY), rig.write(".git/HEAD", "ref: refs/heads/main\n")
    with opened(front, rig) as chat:
        chat.send("First", call("write_file", path="calc.py", content=f"{BUGGY}# More.\n"))
        before = files(rig.root)
        disk.fill()
        for step in "edit", "write":
            assert told_full(chat.send("Go", STEPS[step]))
        assert "exit 0" in chat.send("Look", call("execute_command", command="ls"))
        assert told_full(chat.undo())
        disk.empty()
        assert files(rig.root) == before
        works_again(rig, chat)


@isolated
def test_a_commands_changes_that_do_not_fit_in_the_project_do_not_land(rig):
    disk = Disk(rig.root)
    rig.write("calc.py", BUGGY)
    rig.configure(autoApprove=True)
    disk.fill(leaving=4)
    grow = call("execute_command", command="echo more >> calc.py; head -c 100000 /dev/urandom > large")
    assert told_full(Run(rig).send("Go", grow))
    disk.empty()
    assert files(rig.root) == {"calc.py": BUGGY}


@isolated
def test_a_snapshot_that_a_full_disk_cut_short_is_not_trusted_later(rig):
    disk = Disk(rig.setup.parent)
    os.environ["HOME"] = str(rig.home)
    path = rig.write("a.txt", "precious")
    until(
        lambda: has_reliable_timestamps(path.stat()) and has_reliable_timestamps(rig.root.stat()),
        "the clock has moved on",
    )
    store = CheckpointStore(rig.root)
    watcher = Watcher(UndoRecorder(store), PathGuard(rig.root))

    def delete_under_watch():
        with store.transaction():
            watch = watcher.start()
            path.unlink()
            watcher.finish(watch, Circumstances())

    with store.transaction():
        disk.fill()
    with pytest.raises(StorageError):
        delete_under_watch()
    disk.empty()
    delete_under_watch()
    assert "Undid" in Run(rig).undo() and path.read_text() == "precious"


@neovim_first
@isolated
def test_a_read_only_home(rig, front):
    disk = Disk(rig.setup.parent)
    rig.write("calc.py", BUGGY)
    with opened(front, rig) as chat:
        for _ in "before there is a session", "after":
            disk.protect()
            shown = chat.send("My words", FIX)
            assert "Read-only file system" in shown and "LCA_HOME" in shown and chat.holds("My words")
            assert files(rig.root) == {"calc.py": BUGGY}
            disk.protect(False)
            chat.send("Hello")
        shown = chat.send("Go", after(disk.protect, FIX))
        assert "Read-only file system" in shown and "LCA_HOME" in shown and files(rig.root) == {"calc.py": BUGGY}
        disk.protect(False)
        works_again(rig, chat)


@isolated
def test_a_protected_file_is_set_aside_although_the_home_turns_read_only_during_its_command(rig):
    rig.configure(sandbox={"mode": "off"})
    disk = Disk(rig.setup.parent)
    with opened(Neovim, rig) as chat:
        rig.model.script(call("execute_command", command="echo x > .envrc; until test -e go; do sleep 0.02; done"))
        before = chat.begin("Go")
        until((rig.root / ".envrc").exists, "the command runs")
        disk.protect()
        rig.write("go", "")
        assert "Read-only file system" in chat.ended(before)
    assert sorted(name[:16] for name in files(rig.root)) == [".envrc.set-aside", "go"]


@either_front
@isolated
def test_a_home_in_which_nothing_can_be_made(rig, front):
    elsewhere = rig.setup.parent.rename(rig.outside / "state")
    rig.home.chmod(0o555)
    with closing(front(rig)) as chat:
        shown = chat.send("My words")
        assert "Permission denied" in shown and "LCA_HOME" in shown and chat.holds("My words")
        rig.home.chmod(0o755)
        elsewhere.rename(rig.setup.parent)
        assert "All done." in chat.send("My words")


def test_an_undo_that_cannot_be_audited_is_not_taken_for_a_failure(rig):
    rig.write("calc.py", BUGGY)
    rig.turn(FIX)
    (head := rig.setup.with_name("audit.head")).unlink()
    head.mkdir()
    shown = rig.lca("undo").stdout
    assert "Undid" in shown and "Cannot write the audit log" in shown and files(rig.root) == {"calc.py": BUGGY}
