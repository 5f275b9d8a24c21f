"""Slash commands and the subcommands that begin in a file, by real keys."""

import pytest

from tests.support.chat import ask, draft, idle, options, pending, see, shown, told, transcript
from tests.support.model_server import say
from tests.support.review import step, write
from tests.support.rig import until

CODE = "def a():\n    x = 1\n    return x\n\n\ndef b():\n    x = 1\n    return x\n"


@pytest.mark.parametrize(
    "reply", ["x = 2\n", "def b():\n    x = 2\n    return x\n"], ids=["dedented", "with neighbours"]
)
@pytest.mark.each_neovim
def test_edit_rewrites_just_the_selection_even_under_auto_approval(rig, nvim, reply):
    rig.configure(autoApprove=True)
    path = rig.write("a.py", CODE)
    rig.model.script(say(f"```python\n{reply}```"))
    nvim.command("edit a.py")
    nvim.type("7GV:Lca edit make it two<CR>")
    pending(nvim)
    assert path.read_text() == CODE and not nvim.diff()
    nvim.command("LcaApprove")
    idle(nvim)
    assert path.read_text() == CODE.replace("b():\n    x = 1", "b():\n    x = 2") == "\n".join([*nvim.buffer(path), ""])
    assert "make it two" in rig.model.requests[0].text and not rig.model.requests[0].tools


def test_ask_add_and_fix(rig, nvim):
    rig.write("my a.py", CODE.replace("def b", "def quince"))
    nvim.command(r"edit my\ a.py")
    nvim.type("ggVj:Lca ask why<CR>")
    shown(nvim, "All done.")
    assert "def a" in rig.model.requests[0].text and "quince" not in rig.model.requests[0].text
    idle(nvim)
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, {{ lnum = 6, col = 4, message = 'see @Git' }})")
    nvim.type("7G:Lca fix<CR>")
    until(lambda: len(rig.model.requests) == 2, "the fix is asked for")
    assert all(words in rig.model.requests[1].text for words in ("line 7", "see @Git", "def quince", "Find the cause"))
    nvim.type("6GVj:Lca add<CR>and this")
    until(lambda: draft(nvim) == "@Files(my a.py:6-7) and this", "the draft has the reference")


def test_a_skill_gets_the_editors_variables(rig, nvim):
    rig.write(".lca/skills/v.md", "{{currentFile}}|{{language}}|{{cursorLine}}|{{selection}}|")
    nvim.command(f"edit {rig.write('src/a.py', CODE)}")
    nvim.type("2GV<Esc>G:LcaChat<CR>/v <CR>")
    shown(nvim, "All done.")
    assert "src/a.py|python|8|    x = 1" in rig.model.requests[0].text


def test_git_commands_fill_the_commit_buffer_and_the_quickfix_list(rig, nvim):
    rig.git("init")
    rig.write("a.py", CODE)
    rig.git("add", "a.py")
    message = rig.write(".git/COMMIT_EDITMSG", "my words\n# comment\n")
    nvim.command(f"edit {message}")
    ask(rig, nvim, say("feat: add a"), text="/git-commit-msg")
    assert nvim.buffer(message) == ["feat: add a", "", "my words", "# comment"]
    ask(rig, nvim, say("- a.py:7: error: Same as above."), text="/git-review")
    (item,) = nvim.call("nvim_call_function", "getqflist", [])
    assert (item["lnum"], item["text"], item["type"]) == (7, "Same as above.", "e")


def test_the_key_cycles_the_modes_and_new_begins_afresh(rig, nvim):
    nvim.type(":LcaChat<CR>About quinces<CR>")
    shown(nvim, "All done.")
    idle(nvim)
    for mode in ("Plan", "Ask", "Manual", "Act"):
        nvim.type("<Esc>gm")
        shown(nvim, f"LCA  {mode} ·")
    nvim.type("i/new <CR>")
    until(lambda: "quinces" not in transcript(nvim), "the chat is new")
    assert draft(nvim) == ""
    ask(rig, nvim)
    assert "quinces" not in rig.model.requests[-1].text


def test_a_command_that_cannot_run_goes_back_to_the_input(rig, nvim):
    ask(rig, nvim, text="/write ../far.txt my long prompt")
    assert draft(nvim) == "/write ../far.txt my long prompt" and "outside the project" in transcript(nvim)


def test_edit_follows_lines_that_move_before_the_host_reads_them(rig, nvim):
    path = rig.write("a.py", CODE)
    rig.model.script(say("```\ndef c():\n```"))
    nvim.command("edit a.py | execute '6Lca edit rename' | call append(0, ['# one', '# two'])")
    pending(nvim)
    nvim.command("LcaApprove")
    idle(nvim)
    assert path.read_text() == "# one\n# two\n" + CODE.replace("def b", "def c")


@pytest.mark.parametrize("command", ["6Lca edit rename", "6Lca ask why"])
@pytest.mark.parametrize("again", [":Lca retry<CR>", ":Lca amend<CR>"])
def test_a_message_sent_again_is_about_the_same_lines(rig, nvim, command, again):
    rig.write("a.py", CODE)
    rig.model.default = say("Sorry, no.")
    nvim.command(f"edit a.py | {command}")
    idle(nvim)
    nvim.type(f"ggV<Esc>{again}")
    if "amend" in again:
        until(lambda: nvim.lua("return vim.fn.mode()") == "i", "the words can be changed")
        nvim.type("<CR>")
    until(lambda: len(rig.model.requests) == 2, "it is sent again")
    assert rig.model.requests[1].text == rig.model.requests[0].text


def test_an_edit_that_changes_nothing_says_so_with_the_chat_hidden(rig, nvim):
    rig.write("a.py", CODE)
    rig.model.script(say("```\ndef a():\n```"))
    nvim.command("edit a.py | 1Lca edit tidy")
    told(nvim, "left the selection as it is")


def test_a_floating_chat_makes_way_for_the_overlay(rig, nvim):
    options(nvim, layout="float", size=1)
    rig.write("a.py", CODE)
    nvim.command("edit a.py")
    ask(rig, nvim)
    rig.model.script(say("```\ndef c():\n```"))
    nvim.command("6Lca edit rename")
    see(nvim, "gy accept")
    assert len(nvim.shown()) == 1
    nvim.command("6Lca ask why")
    told(nvim, "these lines awaits your review")


def test_the_diff_does_not_colour_removed_lines_as_added(rig, nvim):
    rig.write("a.txt", "quince\none\ntwo\nthree\n")
    step(rig, nvim, write("a.txt", "one\ntwo\nthree\nmedlar\n"), read="a.txt")
    assert nvim.look("quince") != nvim.look("medlar")


def test_words_are_marked_only_in_lines_that_mostly_stay(nvim):
    marked = "return next((require('lca.review.word_diff').changed(...))) ~= nil"
    assert nvim.lua(marked, "x = a - b\nreturn x\n", "x = a + b\nreturn x\n")
    assert not nvim.lua(marked, "total = 0\nfor _ in range(b):\n  total += a\n", "return a * b\n")


@pytest.mark.parametrize("typed", ["", "Go# mine<Esc>"])
def test_undoing_an_approved_edit_leaves_the_buffer_modified(rig, nvim, typed):
    path = rig.write("a.py", CODE)
    rig.model.script(say("```\ndef c():\n```"))
    nvim.command("edit a.py")
    nvim.type(f"{typed}:6Lca edit rename<CR>")
    pending(nvim)
    nvim.command("LcaApprove")
    idle(nvim)
    for command, modified in ("undo 0", True), ("later 99", False), ("undo 0", True):
        nvim.command(command)
        assert nvim.lua("return vim.bo.modified") is modified
    nvim.command("update")
    assert path.read_text() == CODE and nvim.lua("return vim.fn.bufname('#')") in ("", "a.py")


def test_add_quotes_a_path_with_a_parenthesis(rig, nvim):
    rig.write("a).py", "quince")
    nvim.command("edit a).py | 1Lca add")
    assert draft(nvim) == '@Files("a).py:1-1") '
