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
from .stage import Stage, scratch

_SIGNS = "αβγδεζηθικλμνξοπρστυφ"
"""Each is drawn for one purpose only, so the first frame that has it is the one to time."""

# The host answers `warm_up` once it has loaded what a request needs.
_NOTE_WARMTH = """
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


def _start(rig: Rig, plugin: str) -> Figures:
    (log := rig.outside / "start.log").unlink(missing_ok=True)
    command = ["nvim", "--clean", "--headless", "--startuptime", str(log), "--cmd", f"set runtimepath^={plugin}", "+q"]
    before = _children_cpu_ms()
    subprocess.run(command, cwd=rig.root, env=rig.env, stdin=subprocess.DEVNULL, check=True)
    (sourcing,) = re.findall(r"([\d.]+) +[\d.]+: sourcing .*/plugin/lca\.lua", log.read_text())
    return {"plugin_ms": float(sourcing), "whole_start_cpu_ms": _children_cpu_ms() - before}


def start() -> dict[str, Figures]:
    with scratch() as rig:
        rig.write("../elsewhere/plugin/lca.lua", "")
        pairs = [(_start(rig, str(rig.outside)), _start(rig, str(PLUGIN))) for _ in range(101)]
        with closing(Stage(rig)) as nvim:
            nvim.press("ia few words<Esc>")
            time.sleep(1)
            children = len(processes.descendants(nvim.process.pid))
    return {
        "an empty plugin": medians([empty for empty, _ in pairs]),
        "lca": medians([lca for _, lca in pairs]) | {"processes": children},
    }


def _open(rig: Rig, command: str) -> Figures:
    """From the command's Enter until a letter typed after it is on the screen."""
    with closing(Stage(rig)) as nvim:
        nvim.type(f":{command}")
        time.sleep(0.3)
        began, before = time.monotonic(), processes.cpu_ms(nvim.process.pid)
        nvim.type(f"<CR>{_SIGNS[0]}")
        shown = nvim.painted(_SIGNS[0], began)
        return {"cpu_ms": processes.cpu_ms(nvim.process.pid) - before, "wall_ms": (shown - began) * 1000}


def opening() -> dict[str, Figures]:
    with scratch() as rig:
        pairs = [(_open(rig, "vnew | startinsert"), _open(rig, "LcaChat")) for _ in range(11)]
    return {"a new window": medians([bare for bare, _ in pairs]), "lca": medians([lca for _, lca in pairs])}


def _first_token(nvim: Stage, sign: str) -> Figures:
    """The server thinks for a moment, sends one token, and holds back the rest."""
    marks: list[float] = []

    def reply(request: Request) -> Raw:
        chunks: list[bytes | float] = [delta(role="assistant"), delta(content=sign), delta("stop"), DONE]
        if request.anthropic:
            block = {"type": "text", "text": ""}, [{"type": "text_delta", "text": sign}]
            chunks = list(anthropic_stream([block], "end_turn").chunks)
        first = next(at for at, chunk in enumerate(chunks) if isinstance(chunk, bytes) and sign.encode() in chunk)

        def paced() -> Iterator[bytes | float]:
            yield from (*chunks[:first], 0.1)
            marks.extend((request.at, time.monotonic()))
            yield from (chunks[first], 0.2, *chunks[first + 1 :])

        return Raw(paced())

    nvim.rig.model.script(reply)
    nvim.press("Say something")
    pids = nvim.process.pid, *processes.descendants(nvim.process.pid)
    before, began = processes.cpu_ms(*pids), time.monotonic()
    nvim.type("<CR>")
    shown, (asked, answered) = nvim.painted(sign, began), marks
    spent = processes.cpu_ms(*pids) - before
    nvim.finish()
    return {
        "added_ms": (asked - began + shown - answered) * 1000,
        "cpu_ms": spent,
        "to_the_request_ms": (asked - began) * 1000,
        "token_to_screen_ms": (shown - answered) * 1000,
        "servers_own_ms": (answered - asked) * 1000,
    }


def _wire(provider: str) -> Figures:
    with scratch() as rig, closing(Stage(rig)) as nvim:
        rig.use(provider)
        nvim.lua(_NOTE_WARMTH)
        began = time.monotonic()
        nvim.open_chat()
        nvim.wait("vim.g.warm")
        warm = {
            "open_to_warm_ms": (time.monotonic() - began) * 1000,
            "open_to_warm_cpu_ms": processes.cpu_ms(*processes.descendants(nvim.process.pid)),
        }
        nvim.settle()
        first, *later = (_first_token(nvim, sign) for sign in _SIGNS)
        return medians(later) | {f"first_message_{key}": first[key] for key in ("added_ms", "cpu_ms")} | warm


def first_token() -> dict[str, Figures]:
    return {provider: medians([_wire(provider) for _ in range(3)]) for provider in ("openai", "anthropic")}
