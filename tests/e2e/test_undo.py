"""Undo, redo and named checkpoints, through the `lca` command."""

import os

import pytest

from tests.support.model_server import call, say

LINES = "".join(f"line {n}\n" for n in range(10))


def sh(command):
    return call("execute_command", command=command)


def state(root):
    paths = (path for path in root.rglob("*") if ".git" not in path.parts)
    return {p: (p.lstat().st_mode, os.readlink(p) if p.is_symlink() else p.is_file() and p.read_bytes()) for p in paths}


@pytest.mark.usefixtures("either_place")
def test_undo_and_redo_are_exact_for_every_kind_of_change(rig):
    for name in (
        "a.bin",
        "becomes_folder",
        "becomes_file/x",
        "tree/deep/y",
        "run.sh",
        "nested/z",
        os.fsdecode(b"\xff n"),
    ):
        rig.write(name, b"\0\xff\r\n" + os.fsencode(name))
    rig.git("init", "nested")
    (rig.root / "empty").mkdir()
    (rig.root / "link").symlink_to("a.bin")
    before = state(rig.root)
    swaps = "rm -r becomes_*; mkdir becomes_folder; touch becomes_file becomes_folder/q"
    rig.turn(
        sh(f"echo x | tee -a a.bin nested/z ?' n'; chmod +x run.sh; rmdir empty; ln -sfn tree link; {swaps}"),
        call("delete_file", path="tree"),
        call("write_file", path="new/deep/file", content="x"),
    )
    after = state(rig.root)
    for step, expected in ("undo", before), ("redo", after), ("undo", before):
        rig.lca(step)
        assert state(rig.root) == expected
    assert "nothing to undo" in rig.lca("undo", status=1).stderr


def test_what_the_user_edited_during_the_turn_or_later_stays(rig):
    path = rig.write("a.txt", LINES)

    def meanwhile(request):
        path.write_text(path.read_text().replace("line 5", "mine 5"))
        rig.write("made/mine.txt", "mine")
        return sh("sed -i 's/line 3/agent 3/' a.txt")

    edit = call("replace_in_file", path="a.txt", search="line 1", replace="agent 1")
    rig.turn(edit, call("write_file", path="made/theirs.txt", content="x"), meanwhile)
    path.write_text(path.read_text() + "later\n")
    rig.lca("undo")
    assert path.read_text() == LINES.replace("line 5", "mine 5") + "later\n"
    assert os.listdir(rig.root / "made") == ["mine.txt"]
    rig.turn(flags=("--continue",))
    assert "The user ran undo" in rig.model.requests[-1].text


def test_a_true_conflict_is_reported_and_nothing_is_half_undone(rig):
    one, two = rig.write("one", "1\n"), rig.write("two", "2\n")
    rig.turn(sh("echo agent | tee one two"))
    one.write_text("mine\n")
    assert "conflict with later edits to one" in rig.lca("undo", status=1).stderr
    assert (one.read_text(), two.read_text()) == ("mine\n", "agent\n")
    rig.lca("undo", "--skip-conflicts")
    assert (one.read_text(), two.read_text()) == ("mine\n", "2\n")


def test_turns_are_undone_in_order_and_one_that_changed_nothing_is_passed_over(rig):
    for text in "12":
        rig.turn(call("read_file", path="a"), call("write_file", path="a", content=text))
    rig.turn(sh("cat a"), say("Only looked."))
    rig.lca("undo")
    assert (rig.root / "a").read_text() == "1"
    rig.lca("undo")
    rig.lca("redo")
    assert (rig.root / "a").read_text() == "1"


@pytest.mark.usefixtures("either_place")
def test_a_file_that_stops_being_ignored_is_not_taken_for_new(rig):
    rig.git("init")
    rig.write(".gitignore", "local.cfg\nout/\n")
    rig.write("local.cfg", "mine")
    rig.write("out/deep/a.o", "mine")
    before = state(rig.root)
    rig.turn(sh(": > .gitignore"))
    rig.lca("undo")
    assert state(rig.root) == before


def test_named_checkpoints(rig):
    path = rig.write("a.txt", "saved")
    rig.lca("checkpoint", "save", "before work")
    before = state(rig.root)
    path.write_text("changed")
    rig.write("sub/new.txt", "x")
    after = state(rig.root)
    assert "before work" in rig.lca("checkpoint", "list").stdout
    assert "There are: before work" in rig.lca("checkpoint", "restore", "other", status=2).stderr
    rig.lca("checkpoint", "restore", "before work")
    assert state(rig.root) == before
    rig.lca("undo")
    assert state(rig.root) == after


def test_undo_does_not_write_through_a_link_that_has_taken_a_folders_place(rig):
    rig.write("sub/a.txt", "x")
    rig.turn(call("delete_file", path="sub/a.txt"))
    (rig.root / "sub").rmdir()
    (rig.root / "sub").symlink_to(rig.outside)
    rig.lca("undo", status=1)
    assert not list(rig.outside.iterdir())
