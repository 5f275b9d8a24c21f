"""CTRL-C in the chat, whether Neovim takes it for a key or for an interrupt."""

import pytest

from tests.support.chat import ask, draft, idle, see, talk_forever, transcript
from tests.support.model_server import say
from tests.support.rig import until

COUNTING = "presses = 0; vim.keymap.set({ 'n', 'i' }, '<C-c>', function() presses = presses + 1 end, { buffer = true })"


def arrive(nvim, keys, mode, filetype="lca_input"):
    nvim.type(keys)
    where = "return { vim.fn.mode(), vim.bo.filetype }"
    until(lambda: nvim.lua(where) == [mode, filetype], f"the keys {keys} are taken")


def presses(nvim):
    """Counted once all that was scheduled has run."""
    nvim.lua("settled = false; vim.schedule(function() vim.schedule(function() settled = true end) end)")
    until(lambda: nvim.lua("return settled"), "Neovim settles")
    return nvim.lua("return presses")


@pytest.mark.parametrize("place", [("", "i"), ("<Esc>", "n"), ("<Esc><Tab>", "n", "lca")], ids=str)
@pytest.mark.each_neovim
def test_it_stops_the_turn(rig, nvim, place):
    for press in lambda: nvim.type("<C-c>"), nvim.interrupt:
        hung_up, asked = talk_forever(rig), len(rig.model.requests)
        nvim.type("<Esc>:LcaChat<CR><C-u>Go<CR>my draft")
        until(lambda asked=asked: len(rig.model.requests) > asked, "the model is asked")
        arrive(nvim, *place)
        press()
        until(hung_up.is_set, "the request is dropped")
        idle(nvim)
        assert draft(nvim) == "my draft"
    assert transcript(nvim).count("■ Stopped") == 2


def test_an_interrupt_ends_amending(rig, nvim):
    ask(rig, nvim, say("old answer"))
    nvim.type(":LcaChat<CR>my draft<Esc>gR")
    see(nvim, "Amending")
    nvim.interrupt()
    until(lambda: draft(nvim) == "my draft", "the draft is back")


def test_an_interrupt_runs_the_user_s_own_mapping_once(nvim):
    arrive(nvim, ":LcaChat<CR>", "i")
    nvim.lua(COUNTING)
    nvim.interrupt()
    until(lambda: presses(nvim), "the mapping runs")
    assert presses(nvim) == 1


@pytest.mark.parametrize("begun", ["f", "d", "v", ":", "<C-w>p"])
def test_it_only_cancels_what_else_was_begun(nvim, begun):
    arrive(nvim, ":LcaChat<CR>", "i")
    arrive(nvim, "some text<Esc>", "n")
    nvim.lua(COUNTING)
    nvim.type(begun)
    nvim.call("nvim_get_mode")
    nvim.type("<C-c>")
    assert presses(nvim) == 0
