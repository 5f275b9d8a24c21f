"""What LCA spends while nothing happens."""

import time
from contextlib import closing

from bench.figures import Figures
from tests.support.model_server import call, say

from . import processes
from .large import fill_project
from .timed_editor import TimedEditor, scratch_project

_SECONDS = 10


def _measure_idle(nvim: TimedEditor) -> Figures:
    nvim.wait_until_idle(max_cpu_ms=50)
    time.sleep(5)  # What a turn leaves to run once, such as 'updatetime', is not idling.
    editor_pid = nvim.process.pid
    host_pids = processes.descendants(editor_pid)

    def read_totals() -> Figures:
        return {
            "host_cpu_ms": processes.cpu_ms(*host_pids),
            "host_wake_ups": processes.wake_ups(*host_pids),
            "neovim_cpu_ms": processes.cpu_ms(editor_pid),
            "neovim_wake_ups": processes.wake_ups(editor_pid),
        }

    before = read_totals()
    time.sleep(_SECONDS)
    figures = {key: round(value - before[key], 2) for key, value in read_totals().items()}
    return {"seconds": _SECONDS, "processes": len(host_pids), **figures}


def _edit_and_run(nvim: TimedEditor) -> None:
    nvim.send(call("write_file", path="new.py", content="a = 1\n"), call("execute_command", command="true"), say("Ok."))
    while nvim.lua("return require('lca.chat').get().activity ~= nil"):
        nvim.wait("not chat.activity or require('lca.review').is_pending()")
        nvim.command("LcaApprove")
    nvim.wait_for_turn_end()


def idle() -> dict[str, Figures]:
    figures = {}
    with scratch_project() as rig, closing(TimedEditor(rig)) as nvim:
        figures["Neovim alone"] = _measure_idle(nvim)
        nvim.open_chat()
        figures["chat open"] = _measure_idle(nvim)
        _edit_and_run(nvim)
        figures["after a turn"] = _measure_idle(nvim)
    for files in (1_000, 100_000):
        with scratch_project(repoMap=True) as rig, closing(TimedEditor(rig)) as nvim:
            fill_project(rig, files)
            nvim.open_chat()
            _edit_and_run(nvim)
            figures[f"after a turn, with an index of {files:,} files"] = _measure_idle(nvim)
    return figures
