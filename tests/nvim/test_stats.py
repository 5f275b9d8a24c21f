""":Lca stats, after a turn and some ghost text."""

import re

from tests.support.chat import ask, see
from tests.support.model_server import call, say
from tests.support.rig import until


def test_it_shows_requests_tools_and_suggestions(rig, nvim):
    rig.configure(autocomplete={"enabled": True})
    rig.model.default = say("")
    rig.write("calc.py", "def add(a, b):\n")
    nvim.command("edit calc.py")
    nvim.command("Lca stats")
    see(nvim, "0 shown, 0 accepted")
    nvim.type("q")

    # The first is accepted in two parts, and the second not at all.
    for text, keys in ("total = a + b", "<M-Right><Tab><Esc>"), ("return total", "<Esc>"):
        rig.model.script(say(text))
        nvim.type("o")
        until(lambda: nvim.lua("return require('lca.ghost').visible()"), "a suggestion shows")
        nvim.type(keys)
        until(lambda: nvim.call("nvim_get_mode")["mode"] == "n", "Insert mode is left")
    ask(rig, nvim, call("list_files", path="."), say("Done."))
    for _ in range(2):
        nvim.command("Lca stats")
    see(nvim, "2 shown, 1 accepted (50%)")
    screen = nvim.screen()
    assert screen.count("Ghost text") == 1 and "1 (1 finished)" in screen and "scripted (ghost)" in screen
    assert re.search(r"openai-compatible/scripted +2 +0 +\d", screen) and re.search(r"list_files +1 +0 +0 +\d", screen)
