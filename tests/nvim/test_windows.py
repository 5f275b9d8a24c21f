"""The chat among the user's own windows: their sizes, leaving Neovim, Vim sessions, and the names on the screen."""

from contextlib import contextmanager

import pytest

from tests.support.chat import ask, draft, options, see, talk_forever, told
from tests.support.editor import Editor
from tests.support.model_server import say
from tests.support.rig import until

NESTED = "edit a.py | vsplit b.py | vertical resize 70 | split c.py | resize 15"
TREE = "topleft 30vnew | setlocal winfixwidth winfixheight buftype=nofile | wincmd p"
PANELS = (
    "botright copen",
    "copen",
    "botright 15new | setlocal winfixheight",
    "botright new",
    "help",
    "topleft 30vnew | setlocal winfixwidth",
    "botright vnew",
    "split | terminal cat",
)


def run(nvim, *commands):
    """Run each command, and let Neovim get back to its main loop as it does between typed commands."""
    for command in commands:
        nvim.command(command)
        settle(nvim)


def settle(nvim):
    nvim.lua("_G.settled = false; vim.schedule(function() _G.settled = true end)")
    until(lambda: nvim.lua("return _G.settled"), "the scheduled work is done")


def sizes(nvim):
    """The width and height of each window, by the type or else the name of its buffer."""
    found = nvim.lua(
        """
        local sizes = {}
        for _, win in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
          local buf = vim.api.nvim_win_get_buf(win)
          local filetype = vim.bo[buf].filetype
          local name = vim.startswith(filetype, 'lca') and filetype or vim.fn.bufname(buf)
          sizes[name] = { vim.api.nvim_win_get_width(win), vim.api.nvim_win_get_height(win) }
        end
        return sizes
        """
    )
    return {name: tuple(size) for name, size in found.items()}


def resize(nvim, columns, lines):
    nvim.call("nvim_ui_try_resize", columns, lines)
    until(lambda: nvim.lua("return { vim.o.columns, vim.o.lines }") == [columns, lines], "the screen is resized")
    settle(nvim)


def in_chat(nvim, window, command):
    nvim.lua("vim.api.nvim_set_current_win(require('lca.chat').get().windows[...])", window)
    run(nvim, command)


def show(nvim):
    run(nvim, "lua require('lca.chat').get():show()")


def hide(nvim):
    run(nvim, "lua require('lca').hide()")


@contextmanager
def another_neovim(rig, program):
    editor = Editor(rig, program=program)
    try:
        yield editor
    finally:
        editor.process.kill()


def exits_after(editor, keys):
    editor._send(2, "nvim_input", [keys])
    return editor.process.wait(20) == 0


@pytest.mark.each_neovim
def test_the_users_windows_shrink_in_proportion_and_come_back(nvim):
    run(nvim, NESTED, TREE, "vertical resize 70")
    before = sizes(nvim)
    for equal in ("equalalways", "noequalalways"):
        nvim.lua(f"vim.cmd('let sizes = winrestcmd() | set {equal} | execute sizes')")
        for layout in ("right", "left", "top", "bottom", "float"):
            options(nvim, layout=layout)
            for leave in ("lua require('lca').hide()", "quit", "close"):
                show(nvim)
                shown = sizes(nvim)
                assert shown[""][0] == 30
                assert shown["b.py"][0] / shown["a.py"][0] == pytest.approx(70 / 98, abs=0.05)
                assert shown["c.py"][1] / shown["b.py"][1] == pytest.approx(15 / 32, abs=0.08)
                in_chat(nvim, "input", leave)
                assert sizes(nvim) == before, (equal, layout, leave)


def test_hiding_keeps_the_proportions_that_the_user_chose_meanwhile(nvim):
    run(nvim, "edit a.py | vsplit b.py")
    show(nvim)
    run(nvim, "vertical resize 29")
    hide(nvim)
    assert [sizes(nvim)[name][0] for name in ("b.py", "a.py")] == [49, 150]


@pytest.mark.each_neovim
@pytest.mark.parametrize("layout", ["right", "left", "bottom", "top"])
def test_a_panel_leaves_the_chat_as_it_was(nvim, layout):
    options(nvim, layout=layout)
    run(nvim, "edit a.py | vsplit b.py | vertical resize 70")
    show(nvim)
    before = sizes(nvim)
    axis = 0 if layout in ("right", "left") else 1
    for panel in PANELS:
        for origin in ("bufwinid('b.py')", "luaeval('require(\"lca.chat\").get().windows.input')"):
            run(nvim, f"call win_gotoid({origin})", panel)
            assert sizes(nvim)["lca_input"][1] == before["lca_input"][1], (panel, origin)
            assert sizes(nvim)["lca"][axis] == before["lca"][axis], (panel, origin)
            run(nvim, "close!")
            assert sizes(nvim) == before, (panel, origin)


def test_a_file_tree_takes_its_columns_from_all_of_the_files(nvim):
    run(nvim, "edit a.py | vsplit b.py")
    show(nvim)
    run(nvim, "topleft 40vnew | setlocal winfixwidth")
    assert [sizes(nvim)[name][0] for name in ("b.py", "a.py", "lca")] == pytest.approx([39, 39, 80], abs=1)


def test_sizes_chosen_by_hand_stay(nvim):
    def chat_size():
        return sizes(nvim)["lca"][0], sizes(nvim)["lca_input"][1]

    options(nvim, layout="right")
    run(nvim, "edit a.py | vsplit b.py")
    before = sizes(nvim)
    show(nvim)
    in_chat(nvim, "input", "vertical resize 66 | resize 9")
    run(nvim, "botright copen", "resize 20", "resize 5", "cclose")
    assert chat_size() == (66, 9)
    resize(nvim, 160, 40)
    assert chat_size() == (66, 9)
    resize(nvim, 200, 50)
    hide(nvim)
    assert sizes(nvim) == before
    show(nvim)
    assert chat_size() == (66, 9)
    run(nvim, "wincmd |")
    in_chat(nvim, "input", "")
    assert chat_size() == (66, 9)


@pytest.mark.each_neovim
def test_the_chat_is_at_the_side_only_where_the_code_keeps_its_width(nvim):
    run(nvim, "edit a.py")
    nvim.type(":LcaChat<CR>half")
    see(nvim, "half")
    for screen, code, chat in ((140, 40), 83, 56), ((100, 30), 100, 100), ((200, 50), 119, 80):
        resize(nvim, *screen)
        assert (sizes(nvim)["a.py"][0], sizes(nvim)["lca"][0]) == (code, chat)
    nvim.type(" a thought")
    until(lambda: draft(nvim) == "half a thought", "the typing goes on")
    hide(nvim)
    resize(nvim, 140, 40)
    run(nvim, TREE)
    show(nvim)
    assert sizes(nvim)["a.py"][0] == 109


def test_a_report_gives_its_space_back(nvim):
    run(nvim, NESTED)
    before = sizes(nvim)
    run(nvim, "lua require('lca.ui.report').open('log', vim.fn['repeat']({ 'line' }, 99))")
    assert sizes(nvim)["c.py"][1] / sizes(nvim)["b.py"][1] == pytest.approx(15 / 32, abs=0.1)
    run(nvim, "bwipeout | lua require('lca.ui.report').open('log', { 'another' })", "quit")
    assert sizes(nvim) == before


@pytest.mark.each_neovim
@pytest.mark.parametrize("keys", ["<Esc>:q<CR>:q<CR>", "<Esc><C-w>hiwritten<Esc>ZZ"])
def test_leaving_is_quick_and_keeps_the_draft(rig, nvim_program, keys):
    with another_neovim(rig, nvim_program) as editor:
        editor.command(f"set shadafile={rig.outside / 'shada'}")
        editor.type(":edit a.py<CR>:LcaChat<CR>half a thought")
        see(editor, "half a thought")
        assert exits_after(editor, keys)
    (kept,) = (rig.setup.parent / "drafts").iterdir()
    assert "half a thought" in kept.read_text()
    assert b"LCA" not in (rig.outside / "shada").read_bytes()


@pytest.mark.each_neovim
def test_a_refused_quit_leaves_the_chat(nvim):
    run(nvim, "edit a.py | call setline(1, 'unsaved')")
    show(nvim)
    before = sizes(nvim)
    for command in ("quit", "qall"):
        with pytest.raises(RuntimeError, match="E37"):
            nvim.command(command)
        settle(nvim)
        assert sizes(nvim) == before
    nvim.lua("vim.api.nvim_set_current_win(require('lca.chat').get().windows.input)")
    with pytest.raises(RuntimeError, match="E37"):
        nvim.command("qall")
    settle(nvim)
    assert sizes(nvim) == before


@pytest.mark.each_neovim
@pytest.mark.parametrize(("layout", "first"), [("right", ""), ("float", ":Lca toggle<CR>")])
def test_the_first_quit_does_not_end_a_running_turn(rig, nvim_program, layout, first):
    hung_up = talk_forever(rig)
    with another_neovim(rig, nvim_program) as editor:
        options(editor, layout=layout)
        editor.type(":edit a.py<CR>:LcaChat Begin<CR>")
        see(editor, "early words")
        editor.type(f"{first}:q<CR>")
        told(editor, "Still working")
        assert editor.shows("early words")
        assert not hung_up.is_set()
        assert exits_after(editor, ":q<CR>")


def test_writing_and_quitting_a_commit_message_ends_neovim_for_git(rig, nvim_program):
    rig.git("init")
    rig.write("a.py", "x = 1\n")
    rig.git("add", "a.py")
    message = rig.write(".git/COMMIT_EDITMSG", "")
    with another_neovim(rig, nvim_program) as editor:
        editor.command(f"edit {message}")
        ask(rig, editor, say("feat: add a"), text="/git-commit-msg")
        assert exits_after(editor, ":wq<CR>")
    assert message.read_text().startswith("feat: add a")


def test_quitting_a_tab_pages_last_file_closes_only_that_tab_page(nvim):
    run(nvim, "edit a.py", "tabedit b.py")
    show(nvim)
    run(nvim, "lua require('lca.ui.report').open('log', { 'line' })", "wincmd t", "quit")
    assert list(sizes(nvim)) == ["a.py"]


BUFFER_NAMES = "return vim.tbl_map(vim.fn.bufname, vim.api.nvim_list_bufs())"
# As a review has it: buffers of its own, and the transcript in a second window.
OPEN_REVIEW = """
local transcript = require('lca.chat').get().view.buf
local proposed = vim.api.nvim_create_buf(false, true)
require('lca.ui.buffer_name').set(proposed, 'a.py (proposed)')
vim.bo[proposed].buftype = 'acwrite'
vim.cmd('tab sbuffer ' .. proposed)
vim.api.nvim_open_win(transcript, false, { split = 'right' })
"""


@pytest.mark.each_neovim
@pytest.mark.parametrize("change", ["-=resize", "-=blank", "+=localoptions"])
def test_a_vim_session_comes_back_without_the_chat(rig, nvim, nvim_program, change):
    rig.write(".editorconfig", "root = true\n[*]\ncharset = utf-8\nend_of_line = lf\n")
    run(nvim, f"set sessionoptions{change}", "edit a.py | vsplit b.py")
    show(nvim)
    nvim.lua(OPEN_REVIEW)
    run(nvim, "mksession ../Session.vim")
    with another_neovim(rig, nvim_program) as later:
        run(later, "source ../Session.vim")
        assert later.lua("return vim.fn.tabpagenr('$')") == 1
        assert sorted(filter(None, later.lua(BUFFER_NAMES))) == ["a.py", "b.py"]
        assert [width for width, _ in sizes(later).values()] == pytest.approx([100, 100], abs=2)
        assert exits_after(later, ":qa<CR>")
    # It can also be sourced where the chat still has those names.
    run(nvim, "tabfirst")
    in_chat(nvim, "input", "source ../Session.vim")
    assert sorted(sizes(nvim)) == ["a.py", "b.py"]
    show(nvim)
    see(nvim, "New chat")


def test_a_session_of_an_earlier_release_cannot_write_the_chat(rig, nvim):
    lines = ["let SessionLoad = 1", "edit a.py", "vsplit", "enew", "file lca://3/chat", "doautoall SessionLoadPost"]
    rig.write("Session.vim", "\n".join([*lines, "unlet SessionLoad"]))
    with pytest.raises(RuntimeError, match="E382"):
        nvim.command("source Session.vim | write")
    settle(nvim)
    assert nvim.lua(BUFFER_NAMES) == ["a.py"]


@pytest.mark.each_neovim
def test_the_chat_shows_its_title_and_state_and_leaves_no_trace(rig, nvim):
    rig.write("sub/a.py", "")
    run(nvim, "edit b.py | edit sub/a.py | clearjumps | set showtabline=2")
    ask(rig, nvim, say("Over."), text="Is 5%f a/b?")
    assert nvim.lua("return vim.fn.bufname('#')") == "b.py"
    assert nvim.lua("return vim.fn.getjumplist()[1]") == []
    assert len(nvim.lua(BUFFER_NAMES)) == 4
    in_chat(nvim, "transcript", "")
    assert "LCA: Is 5%f a b? (idle)" in nvim.screen().splitlines()[0]
    in_chat(nvim, "input", "set laststatus=3")
    assert [row for row in nvim.screen().splitlines() if row][-1].split() == ["Is", "5%f", "a/b?", "idle"]
    run(nvim, "set autochdir", "wincmd t")
    in_chat(nvim, "input", "")
    assert nvim.lua("return vim.fn.getcwd()") == str(rig.root / "sub")


@pytest.mark.each_neovim
def test_floats_keep_their_borders_with_wide_box_characters(nvim):
    options(nvim, layout="float", picker="builtin")
    run(nvim, "set ambiwidth=double winborder=double")
    show(nvim)
    see(nvim, "+---")
    hide(nvim)
    run(nvim, "lua require('lca.picker').input({ title = 'Task' }, function() end)")
    see(nvim, "- Task -")
