"""The waits of every day: Neovim's start, opening the chat, and the first token."""

import re
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing

from bench.figures import Figures, medians
from tests.support.editor import PLUGIN
from tests.support.model_server import DONE, Raw, Request, anthropic_stream, delta
from tests.support.rig import Rig

from . import processes
from .timed_editor import TimedEditor, scratch_project

_MARKERS = "αβγδεζηθικλμνξοπρστυφ"
"""Each is drawn for one purpose only, so the first frame that has it is the one to time."""

# The host answers `warm_up` once it has loaded what a request needs.
_RECORD_WARM_UP = """
local host = require('lca.rpc.host')
local call = host.call
function host.call(method, params, callback)
  call(method, params, function(...)
    vim.g.warm = vim.g.warm or method == 'warm_up'
    callback(...)
  end)
end
"""


def _children_cpu_ms() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (used.ru_utime + used.ru_stime) * 1000


def _time_start(rig: Rig, plugin: str) -> Figures:
    log = rig.outside / "start.log"
    log.unlink(missing_ok=True)
    command = ["nvim", "--clean", "--headless", "--startuptime", str(log), "--cmd", f"set runtimepath^={plugin}", "+q"]
    cpu_before = _children_cpu_ms()
    subprocess.run(command, cwd=rig.root, env=rig.env, stdin=subprocess.DEVNULL, check=True)
    (sourcing,) = re.findall(r"([\d.]+) +[\d.]+: sourcing .*/plugin/lca\.lua", log.read_text())
    return {"plugin_ms": float(sourcing), "whole_start_cpu_ms": _children_cpu_ms() - cpu_before}


def start() -> dict[str, Figures]:
    with scratch_project() as rig:
        rig.write("../elsewhere/plugin/lca.lua", "")
        pairs = [(_time_start(rig, str(rig.outside)), _time_start(rig, str(PLUGIN))) for _ in range(101)]
        with closing(TimedEditor(rig)) as nvim:
            nvim.press("ia few words<Esc>")
            time.sleep(1)
            children = len(processes.descendants(nvim.process.pid))
    return {
        "an empty plugin": medians([empty for empty, _ in pairs]),
        "lca": medians([lca for _, lca in pairs]) | {"processes": children},
    }


def _time_open(rig: Rig, command: str) -> Figures:
    """Measure from the command's Enter until a letter typed after it is on the screen."""
    with closing(TimedEditor(rig)) as nvim:
        nvim.type(f":{command}")
        time.sleep(0.3)
        start_time = time.monotonic()
        cpu_before = processes.cpu_ms(nvim.process.pid)
        nvim.type(f"<CR>{_MARKERS[0]}")
        paint_time = nvim.wait_for_paint(_MARKERS[0], start_time)
        return {"cpu_ms": processes.cpu_ms(nvim.process.pid) - cpu_before, "wall_ms": (paint_time - start_time) * 1000}


def opening() -> dict[str, Figures]:
    with scratch_project() as rig:
        pairs = [(_time_open(rig, "vnew | startinsert"), _time_open(rig, "LcaChat")) for _ in range(11)]
    return {"a new window": medians([bare for bare, _ in pairs]), "lca": medians([lca for _, lca in pairs])}


def _time_first_token(nvim: TimedEditor, marker: str) -> Figures:
    """Time one message. The server waits for a moment, sends one token, and holds back the rest."""
    request_time = 0.0
    token_time = 0.0

    def reply(request: Request) -> Raw:
        chunks: list[bytes | float] = [delta(role="assistant"), delta(content=marker), delta("stop"), DONE]
        if request.anthropic:
            block = {"type": "text", "text": ""}, [{"type": "text_delta", "text": marker}]
            chunks = list(anthropic_stream([block], "end_turn").chunks)
        first = next(at for at, chunk in enumerate(chunks) if isinstance(chunk, bytes) and marker.encode() in chunk)

        def paced() -> Iterator[bytes | float]:
            nonlocal request_time, token_time
            yield from (*chunks[:first], 0.1)
            request_time = request.at
            token_time = time.monotonic()
            yield from (chunks[first], 0.2, *chunks[first + 1 :])

        return Raw(paced())

    nvim.rig.model.script(reply)
    nvim.press("Say something")
    pids = nvim.process.pid, *processes.descendants(nvim.process.pid)
    cpu_before = processes.cpu_ms(*pids)
    start_time = time.monotonic()
    nvim.type("<CR>")
    paint_time = nvim.wait_for_paint(marker, start_time)
    spent = processes.cpu_ms(*pids) - cpu_before
    nvim.wait_for_turn_end()
    return {
        "added_ms": (request_time - start_time + paint_time - token_time) * 1000,
        "cpu_ms": spent,
        "to_the_request_ms": (request_time - start_time) * 1000,
        "token_to_screen_ms": (paint_time - token_time) * 1000,
        "servers_own_ms": (token_time - request_time) * 1000,
    }


def _time_provider(provider: str) -> Figures:
    with scratch_project() as rig, closing(TimedEditor(rig)) as nvim:
        rig.use(provider)
        nvim.lua(_RECORD_WARM_UP)
        start_time = time.monotonic()
        nvim.open_chat()
        nvim.wait("vim.g.warm")
        warm = {
            "open_to_warm_ms": (time.monotonic() - start_time) * 1000,
            "open_to_warm_cpu_ms": nvim.host_cpu_ms(),
        }
        nvim.wait_until_idle()
        first, *later = (_time_first_token(nvim, marker) for marker in _MARKERS)
        first_message = {"first_message_added_ms": first["added_ms"], "first_message_cpu_ms": first["cpu_ms"]}
        return medians(later) | first_message | warm


def first_token() -> dict[str, Figures]:
    return {provider: medians([_time_provider(provider) for _ in range(3)]) for provider in ("openai", "anthropic")}
