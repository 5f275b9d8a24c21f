"""Commands and undo beside a real Neovim's buffers."""

import pytest

from tests.support.chat import decide, idle, see, shown
from tests.support.model_server import call, say
from tests.support.projects import NUMBERED, is_paused, pause, repository, resume, shell
from tests.support.rig import BUGGY, until

MEND = "sed -i 's/a - b/a + b/' calc.py"


def test_a_commands_change_is_reviewed_as_a_diff(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    rig.model.script(shell("git status; ls"), shell(MEND), say("That is all."))
    nvim.command("LcaChat Fix add")
    until(lambda: len(nvim.diff()) == 2, "a diff is open")
    assert sorted("a + b" in side for side in nvim.diff()) == [False, True]
    assert calc.read_text() == BUGGY
    decide(nvim, "LcaApprove")
    assert "a + b" in calc.read_text()


@pytest.mark.usefixtures("either_place")
def test_a_commands_edit_reaches_a_buffer_with_unsaved_text(rig, nvim):
    rig.configure(autoApprove=True)
    calc = rig.write("calc.py", BUGGY + NUMBERED)
    nvim.command("edit calc.py | call append('$', '# typed')")
    rig.model.script(shell(MEND), call("read_file", path="calc.py"), say("Over."))
    nvim.command("LcaChat Fix add")
    shown(nvim, "Over.")
    merged = BUGGY.replace("-", "+") + NUMBERED + "# typed\n"
    assert nvim.buffer(calc) == merged.splitlines()
    assert calc.read_text() == rig.model.requests[-1].results[-1] == merged


def test_a_save_during_a_command_that_edits_the_same_file_is_merged(rig, nvim):
    rig.configure(autoApprove=True)
    calc = rig.write("calc.py", BUGGY + NUMBERED)
    rig.model.script(shell(f"{MEND}; {pause(rig)}"), say("Over."))
    nvim.command("edit calc.py | let g:file = bufnr() | LcaChat Fix add")
    until(lambda: is_paused(rig), "the command runs")
    nvim.lua("vim.api.nvim_buf_call(vim.g.file, function() vim.cmd([[call append('$', '# saved') | write]]) end)")
    resume(rig)
    shown(nvim, "Over.")
    assert calc.read_text() == BUGGY.replace("-", "+") + NUMBERED + "# saved\n"


def test_git_does_not_commit_unsaved_text_without_a_person(rig, nvim):
    rig.configure(autoApprove=True)
    repository(rig, {"calc.py": BUGGY})
    nvim.command("edit calc.py | call append('$', '# typed')")
    rig.model.script(shell("git commit -am work"), say("That is all."))
    nvim.command("LcaChat Commit")
    shown(nvim, "your unsaved text in calc.py")
    decide(nvim, "LcaDeny")
    assert rig.git("log", "--format=%s") == "first\n"


def test_two_undos_at_once_take_back_two_turns(rig, nvim):
    paths = [rig.write(f"src/{number}.txt", "one\n") for number in range(100)]
    rig.turn(shell("sed -i s/one/two/ src/*"))
    rig.turn(shell("sed -i s/two/three/ src/*"))
    nvim.lua("vim.notify = function() end")
    nvim.command("Lca undo")
    nvim.command("Lca undo")
    until(lambda: all(path.read_text() == "one\n" for path in paths), "both are undone")
    rig.model.script(say("second answer"))
    nvim.command("LcaChat Again")
    shown(nvim, "second answer")
    idle(nvim)


def test_a_warning_about_a_commands_change_can_be_read_whole(rig, nvim):
    rig.model.script(shell("echo x > .envrc"), say("That is all."))
    nvim.command("set columns=100 | LcaChat Go")
    see(nvim, "These run code later, outside the sandbox: .envrc.")
    decide(nvim, "LcaDeny")
