"""Review in the file's own buffer."""

import threading

import pytest

from tests.support.chat import decide, idle, shown
from tests.support.model_server import Turn, say
from tests.support.review import OLD, THREE_HUNKS, edit, press, step, text, write
from tests.support.rig import until

STATE = """
local tree = vim.fn.undotree()
return { tree.entries, tree.seq_cur, vim.fn.maparg('gd'), vim.fn.maparg('gy'), vim.bo.buftype, vim.bo.modified,
  vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, {}), vim.fn.getline(1, '$'), vim.bo.undolevels }
"""


@pytest.fixture
def path(rig, nvim):
    path = rig.write("a.txt", text())
    nvim.lua("vim.g.lca = vim.tbl_extend('force', vim.g.lca, { review = 'overlay' })")
    nvim.command("edit a.txt")
    return path


@pytest.mark.each_neovim
def test_it_is_drawn_never_saved_and_leaves_no_trace(rig, nvim, path):
    nvim.command("nnoremap <buffer> gd :echo 'mine'<CR>")
    press(nvim, "Ax<Esc>uAy<Esc>u")
    before = nvim.lua(STATE)
    step(rig, nvim, write("a.txt", THREE_HUNKS), read="a.txt")
    screen = nvim.screen()
    assert not nvim.diff() and "~ line three" in screen and "  line 3 " in screen and "3/3  gy accept" in screen
    assert len({nvim.look("three"), nvim.look("line three"), nvim.look("line 4")}) == 3
    for command in "write", "write!", "wall", "silent! noautocmd write!", "silent! 1,5write!", "write other.txt":
        nvim.command(command)
        assert path.read_text() == text() and list(rig.root.iterdir()) == [path]
    press(nvim, "gnugd")
    idle(nvim)
    assert nvim.lua(STATE) == before
    press(nvim, "<C-r>")
    assert nvim.buffer(path)[0] == "line 1y"


def test_typing_is_saved_apart_from_the_edit_and_the_views_switch(rig, nvim, path):
    step(rig, nvim, write("a.txt", THREE_HUNKS), read="a.txt")
    press(nvim, "gyggOtop<Esc>:write<CR>")
    assert path.read_text() == "top\n" + text()
    press(nvim, "10GA unsaved<Esc>]cA!<Esc>go")
    assert "fifteen!" in nvim.diff()[1] and "fifteen" not in "".join(nvim.buffer(path))
    press(nvim, "go")
    assert not nvim.diff() and "accepted" in nvim.screen()
    press(nvim, "28Ggngy")
    idle(nvim)
    assert path.read_text() == "top\n" + text(n3="line three", n9="line 9 unsaved", n15="line fifteen!")
    assert "+line fifteen!" in rig.model.requests[-1].results[-1] and not nvim.lua("return vim.bo.modified")
    press(nvim, "u")
    assert nvim.buffer(path) == ["top", *text(n9="line 9 unsaved").splitlines()]


def test_typing_outlives_a_stop_and_history_a_reload(rig, nvim, path):
    press(nvim, "Ax<Esc>:write<CR>")
    step(rig, nvim, edit("a.txt", "line 30", "the end"))
    nvim.command("edit!")
    until(lambda: any("Still waiting" in message for message in nvim.messages), "the overlay is hidden")
    nvim.command("Lca review")
    press(nvim, "A inside<Esc>5GA outside<Esc>")
    nvim.command("LcaStop")
    idle(nvim)
    assert nvim.buffer(path) == text(n1="line 1x", n5="line 5 outside").splitlines()
    assert nvim.buffer("lca://unapproved/*")[-1] == "the end inside" and path.read_text() == text(n1="line 1x")
    press(nvim, "uu")
    assert nvim.buffer(path) == OLD


def test_it_waits_for_a_pause_in_typing(rig, nvim, path):
    typing = threading.Event()
    rig.model.script(lambda _: typing.wait(20) and Turn(calls=(edit("a.txt", "line 30", "end"),)), say("That is all."))
    nvim.command("LcaChat Go")
    press(nvim, "Oonce a")
    typing.set()
    shown(nvim, "needs your approval")
    press(nvim, "gain")
    assert nvim.buffer(path) == ["once again", *OLD]
    nvim.type("<Esc>")
    until(lambda: "gy accept" in nvim.screen(), "the overlay shows")
    press(nvim, "]cga")
    idle(nvim)
    assert path.read_text() == "once again\n" + text(n30="end") and "revised" not in rig.model.requests[-1].results[0]


def test_several_files_and_a_large_one(rig, nvim, path):
    lines = [f"value {n}" for n in range(50_000)]
    large = rig.write("large.txt", text(lines))
    changed = [f"{line}\nadded" if n % 10 == 0 else line for n, line in enumerate(lines)]
    step(rig, nvim, write("large.txt", text(changed)), write("sub/new.txt", "one\n"), shows="File 1 of 2")
    assert nvim.lua("return #vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, {})") < 500
    press(nvim, "[c")
    until(lambda: "5000/5000" in nvim.screen(), "the last hunk is drawn")
    press(nvim, "gnga")
    press(nvim, "otwo<Esc>:write<CR>")
    assert not (rig.root / "sub").exists()
    press(nvim, "ga")
    idle(nvim)
    assert large.read_text() == text(changed, n49991="value 49990")
    assert (rig.root / "sub/new.txt").read_text() == "one\ntwo\n" and nvim.lua("return vim.fn.bufname()") == "a.txt"


def test_an_inline_approval_asks_for_it_and_a_buffer_that_cannot_have_it_gets_a_diff(rig, nvim):
    path = rig.write("a.txt", text())
    nvim.lua(
        """
        local review = require('lca.review')
        local ask = review.ask
        review.ask = function(chat, approval, answer)
          return ask(chat, vim.tbl_extend('force', approval, { inline = true }), answer)
        end
        """
    )
    nvim.command("edit a.txt")
    step(rig, nvim, write("a.txt", text(OLD[1:-1])), read="a.txt")
    assert not nvim.diff() and "  line 1 " in nvim.screen() and "  line 30 " in nvim.screen()
    nvim.command("bwipeout")
    until(lambda: any("Still waiting" in message for message in nvim.messages), "the overlay is hidden")
    nvim.command("topleft split a.txt | setlocal nomodifiable | Lca review")
    assert len(nvim.diff()) == 2
    decide(nvim, "LcaApprove")
    assert path.read_text() == text(OLD[1:-1])
