""":Lca local in a real Neovim."""

import json

from lca_core.llm.local import state
from tests.llm.local.support import gguf_bytes
from tests.support.chat import draft, shown, transcript
from tests.support.rig import until


def choose(nvim, title, keys):
    until(lambda: title in nvim.screen(), f"{title!r} is on the screen")
    nvim.type(f"{keys}<CR>")


def test_the_first_run_guide_sets_a_model_up_and_sends_the_held_message(rig, hub, nvim):
    hub.repositories["unsloth/Qwen3.5-4B-GGUF"] = {"Qwen3.5-4B-Q4_K_M.gguf": gguf_bytes()}
    rig.setup.write_text("{}")
    nvim.command("LcaChat My words")
    choose(nvim, "Which kind of server", "None yet")
    nvim.lua("require('lca.chat').get().submit = function(chat) vim.g.sent = chat.input:text() end")
    choose(nvim, "Which model?", "qwen3.5-4b")
    shown(nvim, "Qwen3.5-4B-Q4_K_M.gguf (200 kB)")
    assert not hub.fetched
    assert draft(nvim) == "My words"
    choose(nvim, "Set up this model?", "Go")
    shown(nvim, "Ready, with qwen3.5-4b")
    assert json.loads(rig.setup.read_text())["provider"] == "local"
    assert nvim.lua("return vim.g.sent") == "My words"


def test_progress_shows_in_a_new_chat_too_and_the_set_up_can_be_stopped(rig, nvim, weights):
    weights.with_name("loading").touch()
    nvim.command(f"Lca local {weights}")
    choose(nvim, "Set up this model?", "Go")
    shown(nvim, "Loading mine")
    nvim.command("Lca new")
    until(lambda: "Loading mine" in transcript(nvim), "the progress is back")
    nvim.command("Lca local stop")
    shown(nvim, "given up")
    assert not state.installed()
    assert "Loading mine" not in transcript(nvim)
    nvim.command("Lca local status")
    until(lambda: nvim.shows("No local model is set up"), "the status shows")
