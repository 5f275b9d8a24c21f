"""Edits to files that are open in Neovim."""

import pytest

from tests.support.chat import ask, decide, propose
from tests.support.model_server import call, say
from tests.support.rig import BUGGY, FIX, until


def test_the_agent_sees_unsaved_text_and_an_edit_keeps_it(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    nvim.command("edit calc.py | call append('$', '# typed, not saved')")
    rig.model.script(call("read_file", path="calc.py"), FIX, say("That is all."))
    nvim.command("LcaChat Mend add")
    until(nvim.diff, "a diff is open")
    assert "typed, not saved" in rig.model.requests[-1].results[0]
    decide(nvim, "LcaApprove")
    assert nvim.buffer(calc) == ["def add(a, b):", "    return a + b", "# typed, not saved"]
    assert "typed, not saved" in calc.read_text()


@pytest.mark.each_neovim
def test_an_edit_is_one_undo_step_keeps_the_cursor_and_leaves_the_buffer_saved(rig, nvim):
    lines = [f"line {n}" for n in range(30)]
    path = rig.write("a.txt", "\n".join(lines) + "\n")
    nvim.command("edit a.txt | call cursor(20, 3)")
    ask(rig, nvim, call("read_file", path="a.txt"))
    propose(rig, nvim, call("write_file", path="a.txt", content="\n".join(["new", *lines[:-1], "last"])))
    decide(nvim, "LcaApprove")
    nvim.command("checktime")
    assert nvim.lua("return { vim.api.nvim_win_get_cursor(0), vim.bo.modified }") == [[21, 2], False]
    assert nvim.lua("return vim.fn.execute('setlocal autoread?')").strip() == "--autoread"
    nvim.command("undo | write")
    assert path.read_text().splitlines() == lines


@pytest.mark.parametrize(
    "encode",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), id="bom-crlf"),
        pytest.param(lambda text: text.rstrip().encode("latin-1"), id="latin-1-no-final-newline"),
        pytest.param(lambda text: text.encode("utf-16"), id="utf-16"),
        pytest.param(lambda text: text.replace("\n", "\r\n", 1).encode(), id="mixed-endings"),
    ],
)
def test_a_buffer_with_unsaved_text_is_saved_in_its_own_style(rig, nvim, encode):
    calc = rig.write("calc.py", encode("# café\n" + BUGGY))
    nvim.command("edit calc.py | 2substitute/add/plus/")
    propose(rig, nvim)
    assert "Also saves your unsaved changes" in nvim.screen()
    decide(nvim, "LcaApprove")
    assert calc.read_bytes() == encode("# café\ndef plus(a, b):\n    return a + b\n")
    assert nvim.lua("return vim.bo.modified") is False and nvim.buffer(calc)[0].startswith("# café")


def test_what_is_typed_during_review_is_kept(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    nvim.command("edit calc.py")
    propose(rig, nvim)
    nvim.command("tabfirst | call append(0, '# typed meanwhile') | write | call append(0, '# more') | Lca review")
    assert "Also saves your unsaved changes" in nvim.screen()
    decide(nvim, "LcaApprove")
    assert calc.read_text() == "# more\n# typed meanwhile\n" + BUGGY.replace("-", "+")


def test_neither_side_is_lost_when_buffer_and_file_have_both_changed(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    rig.configure(autoApprove=True)
    nvim.command("edit calc.py | call append(0, '# typed')")
    calc.write_text(BUGGY + "# on disk\n")
    ask(rig, nvim, FIX, FIX)
    assert calc.read_text() == BUGGY + "# on disk\n" and nvim.buffer(calc)[0] == "# typed"
    assert all("save or reload" in result for result in rig.model.requests[-1].results)


def test_buffers_follow_new_files_and_commands_without_a_question(rig, nvim):
    rig.configure(autoApprove=True)
    old = rig.write("old.txt", "before\n")
    rig.write("gone.txt", "x\n")
    nvim.command("edit by_tool.txt | split by_command.txt | split old.txt | split gone.txt")
    command = call("execute_command", command="echo after | tee old.txt by_command.txt; rm gone.txt")
    ask(rig, nvim, call("write_file", path="by_tool.txt", content="made"), command)
    nvim.command("checktime")
    assert nvim.buffer(old) == nvim.buffer(rig.root / "by_command.txt") == ["after"]
    assert nvim.buffer(rig.root / "by_tool.txt") == ["made"] and (rig.root / "by_tool.txt").read_text() == "made"


def test_grep_sees_unsaved_text(rig, nvim):
    rig.write("a.txt", "needle on disk\n")
    nvim.command("edit a.txt | call setline(1, 'needle typed') | new b.txt | call setline(1, 'needle new')")
    ask(rig, nvim, call("grep", pattern="needle"))
    assert rig.model.requests[-1].results == ["b.txt:1: needle new\na.txt:1: needle typed"]


def test_the_encoding_of_a_buffer_is_that_of_its_file(rig, nvim):
    source = rig.write("total.py", "# 合計を計算\nn = 1\n".encode("cp932"))
    rig.configure(autoApprove=True)
    nvim.command("set fileencodings=ucs-bom,utf-8,cp932 | edit total.py")
    edit = call("replace_in_file", path="total.py", search="n = 1", replace="n = 2  # 表示")
    ask(rig, nvim, call("grep", pattern="合計"), edit)
    assert "合計を計算" in rig.model.requests[-1].results[0]
    assert source.read_bytes() == "# 合計を計算\nn = 2  # 表示\n".encode("cp932")
    assert nvim.buffer(source) == ["# 合計を計算", "n = 2  # 表示"]


@pytest.mark.each_neovim
@pytest.mark.parametrize(
    "removal", [call("execute_command", command="mv calc.py maths.py"), call("delete_file", path="calc.py")]
)
def test_a_buffer_whose_file_is_removed_keeps_its_text(rig, nvim, removal):
    calc = rig.write("calc.py", BUGGY)
    rig.configure(autoApprove=True)
    nvim.command("edit calc.py")
    ask(rig, nvim, removal, call("read_file", path="calc.py"))
    assert "does not exist" in rig.model.requests[-1].results[-1]
    assert nvim.buffer(calc) == BUGGY.splitlines()
    nvim.command("call win_execute(bufwinid('calc.py'), 'checktime | update')")
    assert not calc.exists() or calc.read_text() == BUGGY


@pytest.mark.each_neovim
@pytest.mark.parametrize(
    "creation",
    [call("execute_command", command="echo new > calc.py"), call("write_file", path="calc.py", content="new\n")],
)
def test_a_buffer_follows_a_removed_file_that_is_made_again(rig, nvim, creation):
    calc = rig.write("calc.py", BUGGY)
    rig.configure(autoApprove=True)
    nvim.command("edit calc.py")
    ask(rig, nvim, call("delete_file", path="calc.py"), creation)
    assert nvim.buffer(calc) == ["new"]
    nvim.command("call win_execute(bufwinid('calc.py'), ['checktime', 'call append(1, \"mine\")', 'write'])")
    assert calc.read_text() == "new\nmine\n"
