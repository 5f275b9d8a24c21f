"""The pickers and the status line against the real fzf-lua, snacks.nvim and lualine. It runs only when named:

LCA_TEST_PLUGINS=path/to/fzf-lua:path/to/snacks.nvim:path/to/lualine.nvim pytest tests/nvim/optin_plugins.py

fzf must be on the PATH.
"""

import os

import pytest

from tests.nvim.test_picker import HOSTILE, PREVIEW, LiveContract, calls, mode, prepare
from tests.nvim.test_session_search import search_rename_and_open
from tests.support.chat import ask, see
from tests.support.model_server import say
from tests.support.rig import until


def install(nvim, name):
    (path,) = (path for path in os.environ["LCA_TEST_PLUGINS"].split(os.pathsep) if name in os.path.basename(path))
    nvim.lua("vim.opt.runtimepath:append(...)", os.path.abspath(path))


class Picker(LiveContract):
    """These fronts filter in the background, so each step waits for their count of matches."""

    filetype = ""

    def pick(self, nvim, spec="", count="3/3"):
        nvim.lua(f"pick({spec})")
        self.ready(nvim, count)

    def ready(self, nvim, count):
        see(nvim, count)
        until(lambda: mode(nvim) in "it" and nvim.lua("return vim.bo.filetype") == self.filetype, "it takes keys")

    def test_order_preview_and_choice(self, nvim):
        self.pick(nvim, PREVIEW)
        see(nvim, "about cherry")
        nvim.type("<C-n>")
        see(nvim, "about apple")
        nvim.type("<CR>")
        assert calls(nvim) == ["choice:apple"]
        assert nvim.call("nvim_win_get_cursor", 0) == [1, 4]

    @pytest.mark.parametrize("keys", ["<C-c>", "<Esc><Esc>", "<Cmd>close!<CR>"])
    def test_cancelling(self, nvim, keys):
        self.pick(nvim)
        nvim.type(keys)
        assert calls(nvim) == ["cancel:nil"]

    def test_actions(self, nvim):
        nvim.command("set notimeout")
        self.pick(nvim, "{ actions = actions }")
        see(nvim, "<C-r> rename  <C-a> new")
        nvim.type("bna")
        see(nvim, "1/3")
        nvim.type("<C-r>")
        assert calls(nvim) == ["rename:banana"]
        self.pick(nvim, "{ items = {}, empty = 'No fruit yet', actions = actions }", "No fruit yet")
        nvim.type("<C-a>")
        assert calls(nvim, 2)[1:] == ["new:nil"]

    def test_one_picker_after_another_and_then_insert_mode(self, nvim):
        nvim.lua(
            "function again() pick({ items = items('red'), on_choice = function() vim.cmd.startinsert() end }) end"
        )
        self.pick(nvim)
        self.pick(nvim, "{ items = items('a', 'b'), on_choice = again }", "2/2")
        assert calls(nvim) == ["cancel:nil"]
        nvim.type("<CR>")
        self.ready(nvim, "1/1")
        nvim.type("<CR>")
        until(lambda: mode(nvim) == "i" and len(nvim.shown()) == 2, "Insert mode has begun")
        nvim.type("much ")
        see(nvim, "the much earlier window")

    def test_searching_the_sessions(self, rig, nvim):
        search_rename_and_open(rig, nvim)

    def test_hostile_text(self, nvim):
        self.pick(nvim, HOSTILE)
        for text in ("one two %s%{1}<ff> [31m", "a b <ff>", "<ff> title", "second^@<ff>"):
            see(nvim, text)
        nvim.type("<C-c>")
        assert calls(nvim) == ["cancel:nil"]

    def test_the_saved_chats(self, rig, nvim):
        ask(rig, nvim, say("An old answer"))
        nvim.type(":Lca new<CR><Esc>:LcaSessions<CR>")
        self.ready(nvim, "1/1")
        see(nvim, "An old answer")
        nvim.type("<CR>")
        see(nvim, "▌ Go")
        until(lambda: mode(nvim) == "i" and nvim.lua("return vim.bo.filetype") == "lca_input", "the input has the keys")


class TestFzfLua(Picker):
    filetype = "fzf"

    @pytest.fixture(autouse=True)
    def backend(self, nvim):
        install(nvim, "fzf-lua")
        prepare(nvim, "auto")


class TestSnacks(Picker):
    filetype = "snacks_picker_input"

    @pytest.fixture(autouse=True)
    def backend(self, nvim):
        install(nvim, "snacks")
        nvim.lua("require('snacks').setup({ picker = { enabled = true } })")
        prepare(nvim, "auto")

    def test_keys_meant_for_files_do_no_harm(self, nvim):
        self.pick(nvim)
        nvim.type("<C-v><C-s><C-t><C-q><S-CR><CR>")
        assert calls(nvim) == ["choice:cherry"]


def test_lualine(rig, nvim):
    install(nvim, "lualine")
    rig.configure(model="50%{1+1}")
    nvim.lua("require('lualine').setup({ sections = { lualine_x = { 'lca' } } })")
    see(nvim, "NORMAL")
    assert nvim.lua("return package.loaded['lca.chat'] == nil")
    ask(rig, nvim, say("Hello"))
    see(nvim, "● 50%{1+1}")
