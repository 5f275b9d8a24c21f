"""The picker's contract against the real Telescope. It runs only when named:

LCA_TEST_PLUGINS=path/to/telescope.nvim:path/to/plenary.nvim pytest tests/nvim/optin_telescope.py
"""

import os

import pytest

from tests.nvim.test_picker import Contract, calls, prepare, see
from tests.nvim.test_session_search import search_rename_and_open

SETTINGS = {"sorting_strategy": "ascending", "selection_strategy": "row"}


class TestTelescope(Contract):
    @pytest.fixture(autouse=True)
    def backend(self, nvim):
        for path in os.environ["LCA_TEST_PLUGINS"].split(os.pathsep):
            nvim.lua("vim.opt.runtimepath:append(...)", os.path.abspath(path))
        nvim.command("runtime plugin/telescope.lua")
        # The contract takes <C-n> to lead to the next item, which it does not in a list that grows upwards.
        # Telescope also sorts twice as it opens, and by default forgets a move made in between.
        nvim.lua("require('telescope').setup({ defaults = ... })", SETTINGS)
        prepare(nvim, "auto")

    def test_searching_the_sessions(self, rig, nvim):
        search_rename_and_open(rig, nvim)

    def test_auto_chooses_telescope(self, nvim):
        nvim.lua("pick()")
        see(nvim, "> cherry")
        assert nvim.lua("return vim.bo.filetype") == "TelescopePrompt"

    def test_the_default_layout_starts_on_the_first_item(self, nvim):
        nvim.lua(
            "require('telescope').setup({ defaults = ... }); pick()", SETTINGS | {"sorting_strategy": "descending"}
        )
        see(nvim, "> cherry")
        nvim.type("<C-p><CR>")
        assert calls(nvim) == ["choice:apple"]

    @pytest.mark.parametrize("keys", ["<C-v>", "<C-t>", "<C-q><CR>", "<Esc><CR>"])
    def test_keys_meant_for_files_do_no_harm(self, nvim, keys):
        nvim.lua("pick()")
        see(nvim, "> cherry")
        nvim.type(keys)
        assert calls(nvim) == ["choice:cherry"]
