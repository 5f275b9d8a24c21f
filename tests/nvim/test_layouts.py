"""Where the chat opens, and one chat in each tab page."""

import threading

import pytest

from tests.support.chat import ask, draft, idle, options, see, talk_forever, told
from tests.support.editor import Editor
from tests.support.model_server import DONE, Raw, call, delta, say
from tests.support.rig import BUGGY, FIX, until
from tests.support.snapshots import small_screen, snapshot

ANSWER = "It subtracts, at `calc.py:2`:\n\n```python\n    return a + b\n```"
RUN = {"name": "execute_command", "arguments": '{"command": "true"}'}
WINDOWS = "return { vim.fn.winrestcmd(), vim.fn.bufname() }"


@pytest.mark.parametrize("layout", ["right", "left", "top", "bottom", "float"])
def test_a_layout_fits_a_small_screen_and_leaves_the_windows_as_they_were(rig, nvim, layout):
    rig.write("calc.py", BUGGY)
    small_screen(nvim)
    options(nvim, layout=layout)
    nvim.command("edit calc.py")
    before = nvim.lua(WINDOWS)
    rig.model.script(say(ANSWER))
    nvim.type(":LcaChat<CR>What is wrong?<CR>")
    see(nvim, "return a + b")
    idle(nvim)
    nvim.type("one<C-j>two<C-j>three<C-j>four")
    snapshot(nvim, f"chat-{layout}")
    nvim.type("<Esc><Tab>q")
    until(lambda: nvim.lua(WINDOWS) == before, "the chat is hidden")


def test_a_chat_at_the_side_follows_the_screen(nvim):
    def resized(columns, widths):
        nvim.call("nvim_ui_try_resize", columns, 30)
        until(lambda: nvim.lua("return { vim.fn.winwidth(1), vim.fn.winwidth(2) }") == widths, f"they are {widths}")

    options(nvim, layout="right")
    nvim.command("LcaChat")
    resized(70, [35, 34])
    resized(200, [119, 80])


@pytest.mark.each_neovim
def test_a_float_follows_the_screen_and_gives_way_to_a_file(rig, nvim):
    options(nvim, layout="float", size=0.5)
    nvim.type(":LcaChat<CR>kept<Esc>")
    see(nvim, "kept")
    assert nvim.call("nvim_win_get_width", 0) == 98
    small_screen(nvim)
    until(lambda: nvim.call("nvim_win_get_width", 0) == 38, "the float has shrunk")
    nvim.type(":edit other.txt<CR>")
    until(lambda: nvim.shown() == [""] and nvim.call("nvim_eval", "bufname()") == "other.txt", "the file is alone")
    ask(rig, nvim, say("Shown over the file"))
    see(nvim, "Shown over the file")
    nvim.type("ityped<Esc>")
    until(lambda: nvim.shown() == ["typed"], "the float has gone")
    assert draft(nvim) == "kept"


@pytest.mark.parametrize("keys", ["", "<Esc>"])
def test_a_diff_is_reviewed_from_a_float(rig, nvim, keys):
    path = rig.write("calc.py", BUGGY)
    options(nvim, layout="float")
    rig.model.script(FIX, say("That is all."))
    nvim.type(f":LcaChat<CR>Mend it<CR>{keys}")
    until(lambda: len(nvim.diff()) == 2, "a diff is open")
    nvim.type("<Esc>:Lca review<CR>")
    see(nvim, "Proposed")
    nvim.type(":LcaApprove<CR>")
    see(nvim, "That is all.")
    assert "a + b" in path.read_text() and nvim.call("nvim_eval", "win_gettype()") == "popup"


def status(nvim):
    return nvim.lua("return require('lca').status()")


def test_each_tab_page_has_a_chat_with_its_own_root_and_turn(rig, nvim):
    rig.configure(commands={"mode": "ask"})
    go_on = threading.Event()

    def held():
        yield delta(content="first begun")
        while not go_on.is_set():
            yield from (0.05, b": keep-alive\n\n")
        yield from (delta(tool_calls=[{"index": 0, "id": "c", "function": RUN}]), delta("tool_calls"), DONE)

    (rig.outside / "there.txt").write_text("only over there")
    rig.model.script(Raw(held()), call("read_file", path="there.txt"), say("second done"), say("first done"))
    nvim.type(":LcaChat One<CR>")
    see(nvim, "first begun")
    nvim.type(f":Lca toggle<CR>:tabnew | tcd {rig.outside}<CR>:LcaChat Two<CR>")
    see(nvim, "second done")
    idle(nvim)
    assert "only over there" in rig.model.requests[-1].results[-1] and "first begun" not in nvim.screen()
    assert status(nvim)["root"] == str(rig.outside)

    # The first one's question only notifies, and leaves this tab page alone.
    before = nvim.lua(WINDOWS)
    go_on.set()
    told(nvim, "in another tab page")
    assert nvim.lua(WINDOWS) == before and status(nvim)["state"] == "idle"
    nvim.type("gt")
    see(nvim, "Waiting for your approval")
    nvim.lua("local id = require('lca.chat').get().id; vim.cmd.tabnew(); vim.t.lca_chat = id")
    assert status(nvim)["state"] == "approval"
    nvim.type(":LcaDeny<CR>:LcaChat<CR>")
    see(nvim, "first done")
    assert nvim.call("nvim_eval", "tabpagenr()") == 1


def test_closing_a_tab_page_ends_its_turn_and_keeps_what_was_unsent(rig, nvim):
    hung_up = talk_forever(rig)
    nvim.type(":tabnew<CR>:LcaChat<CR>Begin<CR>")
    see(nvim, "early words")
    nvim.type("queued<CR>half a thought<Esc>:tabclose<CR>")
    until(hung_up.is_set, "the request is dropped")
    told(nvim, "The draft is kept")
    assert not nvim.lua("return vim.fn.execute('ls!'):find('LCA')") and status(nvim) is None
    nvim.type(":LcaChat<CR>")
    until(lambda: draft(nvim) == "queued\nhalf a thought", "the draft is back")


def test_hiding_a_chat_that_is_alone_keeps_its_tab_page(rig, nvim):
    nvim.command("tabnew")
    ask(rig, nvim, say("still here"))
    nvim.type(":close<CR>q")
    until(lambda: not nvim.shows("still here"), "the chat is hidden")
    nvim.type(":LcaChat<CR>")
    see(nvim, "still here")


def test_the_draft_and_the_history_outlast_neovim(rig, nvim_program):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    first = Editor(rig, program=nvim_program)
    try:
        ask(rig, first, say("noted"), text=f"Use {token}")
        first.type(":LcaChat<CR>naïve<C-j>draft<Up><Up>")
        until(lambda: draft(first) == f"Use {token}", "the message is recalled")
    finally:
        first.close()
    (kept,) = (rig.setup.parent / "drafts").iterdir()
    assert kept.stat().st_mode & 0o077 == 0 and token not in kept.read_text()
    newer = kept.with_name(kept.name + "2")
    newer.write_text("LCA draft 2\nunknown")

    second = Editor(rig, program=nvim_program)
    try:
        second.type(":LcaChat<CR>")
        until(lambda: draft(second) == "naïve\ndraft", "the draft is back")
        assert not kept.exists() and newer.exists()
        second.type("<Up><Up>")
        until(lambda: draft(second).startswith("Use [SECRET_"), "the saved message is recalled")
    finally:
        second.close()


def test_the_last_row_stays_in_view_when_the_screen_shrinks(rig, nvim):
    nvim.call("nvim_ui_try_resize", 120, 28)
    options(nvim, layout="right")
    rig.model.script(say("Above\n\n" * 20 + "".join(f"w{number} " for number in range(70)) + "END"))
    nvim.type(":LcaChat<CR>Go<CR>")
    see(nvim, "END")
    idle(nvim)
    for columns, lines, width in (70, 18, 34), (120, 28, 48), (60, 28, 29):
        nvim.call("nvim_ui_try_resize", columns, lines)
        until(lambda width=width: nvim.call("nvim_win_get_width", 0) == width, "the chat has followed")
        see(nvim, "END")
