"""What LCA spends while nothing happens."""

import time
from contextlib import closing

from bench.figures import Figures
from tests.support.model_server import call, say

from . import processes
from .large import fill_project
from .stage import Stage, scratch

_SECONDS = 10


def _at_rest(nvim: Stage) -> Figures:
    nvim.settle(most_ms=50)
    time.sleep(5)  # What a turn leaves to run once, such as 'updatetime', is not idling.
    editor, rest = nvim.process.pid, processes.descendants(nvim.process.pid)

    def spent() -> Figures:
        return {
            "host_cpu_ms": processes.cpu_ms(*rest),
            "host_wake_ups": processes.wake_ups(*rest),
            "neovim_cpu_ms": processes.cpu_ms(editor),
            "neovim_wake_ups": processes.wake_ups(editor),
        }

    before = spent()
    time.sleep(_SECONDS)
    figures = {key: round(value - before[key], 2) for key, value in spent().items()}
    return {"seconds": _SECONDS, "processes": len(rest), **figures}


def _edit_and_run(nvim: Stage) -> None:
    nvim.send(call("write_file", path="new.py", content="a = 1\n"), call("execute_command", command="true"), say("Ok."))
    while nvim.lua("return require('lca.chat').get().activity ~= nil"):
        nvim.wait("not chat.activity or require('lca.review').is_pending()")
        nvim.command("LcaApprove")
    nvim.finish()


def idle() -> dict[str, Figures]:
    figures = {}
    with scratch() as rig, closing(Stage(rig)) as nvim:
        figures["Neovim alone"] = _at_rest(nvim)
        nvim.open_chat()
        figures["chat open"] = _at_rest(nvim)
        _edit_and_run(nvim)
        figures["after a turn"] = _at_rest(nvim)
    for files in (1_000, 100_000):
        with scratch(repoMap=True) as rig, closing(Stage(rig)) as nvim:
            fill_project(rig, files)
            nvim.open_chat()
            _edit_and_run(nvim)
            figures[f"after a turn, with an index of {files:,} files"] = _at_rest(nvim)
    return figures
