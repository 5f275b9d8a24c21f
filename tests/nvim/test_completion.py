"""Completion of / and @, by real keys. The contract holds for every menu; here it is Neovim's own."""

import pytest

from tests.support.chat import draft, idle
from tests.support.model_server import call
from tests.support.rig import until


def see(nvim, text):
    until(lambda: text in nvim.screen(), f"{text!r} is on the screen")


def drafted(nvim, text):
    until(lambda: draft(nvim) == text, f"the draft is {text!r}")


def test_a_commands_argument_is_completed(nvim):
    nvim.type(":LcaChat<CR>")
    nvim.type("/effort xh")
    see(nvim, "xhigh")
    nvim.type("<C-n><CR>")
    drafted(nvim, "/effort xhigh")


class Contract:
    CHOOSE = "<C-n>"
    """What selects the first item."""
    takes_enter = False
    """The user's own map gives Enter to a menu that selects by itself."""

    @pytest.fixture(autouse=True)
    def project(self, rig):
        rig.write("src/calc.py", "def add_up(a, b):\n    return a - b\n")
        rig.write("src/my notes.txt", "noted words")
        (folder := rig.home / ".lca/skills").mkdir()
        (folder / "bounds.md").write_text("Check every bound.")

    def begin(self, nvim):
        nvim.type(":LcaChat<CR>")
        until(lambda: nvim.lua("return require('lca.chat').get().state.session"), "the chat is open")

    def first(self, nvim):
        """The text of the open menu's first item."""
        return nvim.lua("return vim.fn.pumvisible() == 1 and vim.fn.complete_info({ 'items' }).items[1].word")

    def offered(self, nvim, keys, first):
        nvim.type(keys)
        until(lambda: self.first(nvim) == first, f"the menu begins with {first!r}")

    def take(self, nvim, text):
        nvim.type(self.CHOOSE + "<CR>")
        drafted(nvim, text)

    def sent(self, rig, nvim, text):
        count = len(rig.model.requests)
        nvim.type("<CR>")
        until(lambda: len(rig.model.requests) > count, "the message is sent")
        idle(nvim)
        assert text in rig.model.requests[-1].text and draft(nvim) == ""

    @pytest.mark.each_neovim
    def test_a_kind_leads_to_its_files(self, rig, nvim):
        self.begin(nvim)
        self.offered(nvim, "Voilà @", "@Files(")
        see(nvim, "@Diagnostics")
        self.take(nvim, "Voilà @Files(")
        see(nvim, "src/my notes.txt")
        self.offered(nvim, "src/my", "src/my notes.txt) ")
        self.take(nvim, "Voilà @Files(src/my notes.txt) ")
        self.offered(nvim, "and @calc", "@src/calc.py ")
        self.take(nvim, "Voilà @Files(src/my notes.txt) and @src/calc.py ")
        self.offered(nvim, "@TestFor(ad", "add_up) ")
        self.take(nvim, "Voilà @Files(src/my notes.txt) and @src/calc.py @TestFor(add_up) ")
        self.sent(rig, nvim, "noted words")

    @pytest.mark.each_neovim
    def test_enter_finishes_a_command_and_sends_what_is_complete(self, rig, nvim):
        self.begin(nvim)
        self.offered(nvim, "/boun", "/bounds ")
        nvim.type("<CR>")
        drafted(nvim, "/bounds ")
        self.sent(rig, nvim, "Check every bound.")
        self.offered(nvim, "See @src/calc.py", "@src/calc.py ")
        if self.takes_enter:
            self.take(nvim, "See @src/calc.py ")
        self.sent(rig, nvim, "a - b")
        nvim.type("Write to me@src")
        drafted(nvim, "Write to me@src")
        self.sent(rig, nvim, "me@src")


class TestNative(Contract):
    def test_a_diff_opens_for_a_message_that_was_sent_under_the_menu(self, rig, nvim):
        rig.model.script(call("replace_in_file", path="src/calc.py", search="a - b", replace="a + b"))
        self.begin(nvim)
        self.offered(nvim, "Mend @src/calc.py", "@src/calc.py ")
        nvim.type("<CR>")
        see(nvim, "Esc goes to the diff")
        assert draft(nvim) == ""

    def test_it_keeps_out_of_the_way(self, rig, nvim):
        nvim.command("autocmd LspAttach * nnoremap <buffer> gd <Nop>| let g:attached = 1")
        self.begin(nvim)
        self.offered(nvim, "@calc", "@src/calc.py ")
        assert nvim.lua("return vim.g.attached == nil and vim.o.eventignore == ''")
        nvim.type("zz")
        until(lambda: not self.first(nvim), "the menu closes")
        self.offered(nvim, "<BS><BS>", "@src/calc.py ")
        nvim.type("<C-e>")
        until(lambda: not self.first(nvim), "the menu closes")
        nvim.lua("for _, client in ipairs(vim.lsp.get_clients()) do client:stop() end")
        self.offered(nvim, "<C-u>@Files()<Left>calc", "src/calc.py")
        self.take(nvim, "@Files(src/calc.py)")
