"""The main views at 80x24, against their snapshots."""

import pytest

from tests.support.chat import ask, go_to_review, idle, shown
from tests.support.model_server import Turn, call, say
from tests.support.rig import until
from tests.support.snapshots import small_screen, snapshot

OLD = "def add(a, b):\n    return a - b\n\n\ndef half(a):\n    return a / 2\n\n\ndef twice(a):\n    return a * 3\n"
NEW = OLD.replace("a - b", "a + b").replace("* 3", "* 2")


def test_a_message_with_references(rig, nvim):
    small_screen(nvim)
    nvim.command(f"edit {rig.write('calc.py', OLD).name}")
    ask(rig, nvim, say("`add` subtracts, at calc.py:2."), text="Why is @calc.py wrong?")
    snapshot(nvim, "references")


@pytest.mark.each_neovim
def test_a_review_of_two_files_and_then_the_changes(rig, nvim):
    small_screen(nvim)
    rig.write("calc.py", OLD)
    edits = [("write_file", {"path": name, "content": text}) for name, text in (("calc.py", NEW), ("notes.md", "Hi\n"))]
    rig.model.script(call("read_file", path="calc.py"), Turn(calls=tuple(edits)))
    nvim.command("LcaChat Mend it")
    go_to_review(nvim)
    snapshot(nvim, "review_diff")
    nvim.command("LcaApprove all")
    idle(nvim)
    nvim.command("Lca changes")
    until(nvim.diff, "the changes are open")
    snapshot(nvim, "changes")


def test_an_inline_edit(rig, nvim):
    small_screen(nvim)
    nvim.command(f"edit {rig.write('calc.py', OLD).name}")
    rig.model.script(say(f"```python\n{NEW}```"))
    nvim.type(":%Lca edit mend it<CR>")
    shown(nvim, "a + b")
    snapshot(nvim, "overlay")


def test_manual_mode_asks_about_a_read_in_each_of_two_chats(rig, nvim):
    small_screen(nvim)
    rig.write("calc.py", OLD)
    rig.model.default = lambda r: say("Read it.") if r.results else call("read_file", path="calc.py")
    for opening in ("", "tabnew |"):
        nvim.command(f"{opening} Lca mode manual")
        nvim.command("LcaChat Look")
        until(lambda: "· needs your approval" in nvim.screen(), "it asks")
    snapshot(nvim, "manual")
    nvim.command("LcaApprove")
    until(lambda: "Read it." in nvim.screen(), "the second chat goes on")
    nvim.command("tabprevious")
    assert "needs your approval" in nvim.screen()
    nvim.command("LcaDeny")
    until(lambda: "denied" in nvim.screen(), "the first chat is told")
