"""A project folder that is deleted."""

import shutil
import subprocess

from tests.faults.fronts import Neovim, after, files, neovim_first, opened
from tests.support.model_server import call
from tests.support.rig import BUGGY, FIX, LCA


def told_gone(rig, shown):
    return f"{rig.root} no longer exists. Put it back" in shown


@neovim_first
def test_during_a_turn(rig, front):
    rig.write("calc.py", BUGGY)
    with opened(front, rig) as chat:
        if front is Neovim:
            chat.editor.command("edit calc.py")
        for step in call("write_file", path="new/a.txt", content="a"), call("execute_command", command="touch a"):
            rig.write("calc.py", BUGGY)
            shown = chat.send("Remember quince", after(lambda: shutil.rmtree(rig.root), step), FIX)
            assert told_gone(rig, shown) and rig.model.unplayed and not rig.root.exists()
            assert front is not Neovim or chat.editor.buffer("calc.py") == BUGGY.splitlines()
        rig.write("calc.py", BUGGY)
        if front is Neovim:
            chat.editor.command(f"cd / | cd {rig.root}")  # As a shell would, it still stands in the deleted one.
        assert "Task Completed" in chat.send("Go on", FIX) and "quince" in rig.model.requests[-1].text
        assert "Undid" in chat.undo() and files(rig.root) == {"calc.py": BUGGY}


def test_during_a_command(rig):
    rig.configure(sandbox={"mode": "off"})
    rig.write("calc.py", BUGGY)
    assert told_gone(rig, rig.turn(call("execute_command", command="rm calc.py; rmdir ../project"), status=1))


def test_before_a_turn_in_neovim(rig):
    with opened(Neovim, rig) as chat:
        chat.send("Hello")
        rig.root.rmdir()
        assert told_gone(rig, chat.send("My words")) and chat.holds("My words") and told_gone(rig, chat.undo())
        # Neovim now has no working directory, and the host's own must not stand in for it.
        chat.editor.command("Lca new")
        shown = chat.send("My words")
        assert "no longer exists. Go to a project with :cd" in shown and chat.holds("My words")
        assert len(rig.model.requests) == 1
        (rig.outside / "here.txt").touch()
        chat.editor.command(f"cd {rig.outside}")
        chat.send("My words", call("list_files", path="."))
        assert rig.model.requests[-1].results == ["here.txt"]


def test_before_lca_run(rig):
    command = ["sh", "-c", 'rmdir ../project; exec "$0" run Go', LCA]
    done = subprocess.run(command, cwd=rig.root, env=rig.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.endswith("no longer exists. Change to a project's folder.\n")
