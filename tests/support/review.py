"""Reviewing edits by keystrokes."""

from tests.support.chat import go_to_review
from tests.support.model_server import Turn, call, say
from tests.support.rig import until

OLD = [f"line {n}" for n in range(1, 31)]


def text(lines=OLD, **changed):
    """With `n3="x"`, the third line is "x"."""
    return "".join(changed.get(f"n{number}", line) + "\n" for number, line in enumerate(lines, 1))


THREE_HUNKS = text(n3="line three", n15="line fifteen", n27="line last")


def write(path, content):
    return "write_file", {"path": path, "content": content}


def edit(path, search, replace):
    return "replace_in_file", {"path": path, "search": search, "replace": replace}


def step(rig, nvim, *calls, shows="gy accept", read=""):
    """The model first reads the file `read`, if one is given."""
    reads = [call("read_file", path=read)] if read else []
    rig.model.script(*reads, Turn(calls=calls), say("That is all."))
    nvim.command("LcaChat Go")
    go_to_review(nvim)
    until(lambda: shows in nvim.screen(), f"{shows!r} shows")


def press(nvim, keys):
    """Once keys may answer, and until they have all been handled."""
    until(lambda: not nvim.lua("return require('lca.review.typing').is_too_soon()"), "keys may answer")
    nvim.lua("vim.g.pressed = nil")
    nvim.type(keys + "<Cmd>let g:pressed = 1<CR>")
    until(lambda: nvim.lua("return vim.g.pressed"), "the keys are handled")
