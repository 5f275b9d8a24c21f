"""Completion's contract against the real blink.cmp and nvim-cmp. It runs only when named:

LCA_TEST_PLUGINS=path/to/blink.cmp:path/to/nvim-cmp:path/to/cmp-nvim-lsp pytest tests/nvim/optin_completion.py
"""

import os
from pathlib import Path

import pytest

from tests.nvim.test_completion import Contract
from tests.support.rig import until


def install(nvim, *modules):
    for path in map(Path, os.environ["LCA_TEST_PLUGINS"].split(os.pathsep)):
        if any((path / "lua" / module).is_dir() for module in modules):
            nvim.lua("vim.opt.runtimepath:append(...)", str(path.absolute()))


class Plugin(Contract):
    FIRST = SELECTED = ""

    def first(self, nvim):
        assert not nvim.lua("return vim.fn.pumvisible() == 1"), "Neovim's own menu is open too"
        return nvim.lua(f"local item = {self.FIRST}; return item and item.textEdit and item.textEdit.newText")

    def take(self, nvim, text):
        nvim.type(self.CHOOSE)
        until(lambda: nvim.lua(f"return {self.SELECTED} ~= nil"), "an item is selected")
        nvim.type("<CR>")
        until(lambda: nvim.lua("return vim.api.nvim_get_current_line()") == text, f"the draft is {text!r}")


class TestBlink(Plugin):
    CHOOSE = ""
    FIRST = "require('blink.cmp').is_menu_visible() and require('blink.cmp').get_items()[1]"
    SELECTED = "require('blink.cmp').get_selected_item()"

    @pytest.fixture(autouse=True, params=["default", "enter"])
    def plugin(self, nvim, request):
        install(nvim, "blink")
        self.takes_enter = request.param == "enter"
        options = {"fuzzy": {"implementation": "lua"}, "keymap": {"preset": request.param}}
        nvim.lua("require('blink.cmp').setup(...)", options)
        until(lambda: nvim.lua("return package.loaded['blink.cmp.completion'] ~= nil"), "blink.cmp is ready")


class TestCmp(Plugin):
    FIRST = "require('cmp').visible() and (require('cmp').get_entries()[1] or {}).completion_item"
    SELECTED = "require('cmp').get_selected_entry()"

    def take(self, nvim, text):
        super().take(nvim, text)
        until(lambda: not nvim.lua("return require('cmp').core.suspending"), "nvim-cmp listens to keys again")

    @pytest.fixture(autouse=True, params=["unmapped", "confirms"])
    def plugin(self, nvim, request):
        install(nvim, "cmp", "cmp_nvim_lsp")
        nvim.command("runtime plugin/cmp.lua")
        nvim.lua(
            """
            local cmp = require('cmp')
            require('cmp_nvim_lsp').setup()
            local keys = ... == 'confirms' and { ['<CR>'] = cmp.mapping.confirm() } or {}
            cmp.setup({ sources = { { name = 'nvim_lsp' } }, mapping = cmp.mapping.preset.insert(keys) })
            """,
            request.param,
        )


def test_nvim_cmp_may_be_loaded_by_entering_insert_mode(rig, nvim):
    rig.write("calc.py", "")
    install(nvim, "cmp", "cmp_nvim_lsp")
    nvim.lua(
        """
        vim.api.nvim_create_autocmd('InsertEnter', { once = true, callback = function()
          vim.cmd('runtime plugin/cmp.lua')
          require('cmp_nvim_lsp').setup()
          require('cmp').setup({ sources = { { name = 'nvim_lsp' } } })
        end })
        """
    )
    nvim.type(":LcaChat<CR>")
    until(lambda: nvim.lua("return package.loaded.cmp ~= nil"), "nvim-cmp is loaded")
    nvim.type("@calc")
    until(lambda: nvim.lua("return require('cmp').visible()"), "its menu opens")
