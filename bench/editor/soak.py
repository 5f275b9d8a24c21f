"""Many varied turns in one Neovim, which must leave nothing behind. `scripts/soak` runs this module."""

import argparse
import json
import random
import sys
from collections.abc import Callable
from contextlib import closing, suppress

from bench.figures import Figures
from tests.support.rig import until

from . import processes
from .scenes import SCENES
from .stage import Stage, scratch

_COUNTS = """
local api, marks, maps, handles = vim.api, 0, 0, 0
for _, buf in ipairs(api.nvim_list_bufs()) do
  marks = marks + #api.nvim_buf_get_extmarks(buf, -1, 0, -1, {})
  maps = maps + #api.nvim_buf_get_keymap(buf, 'n') + #api.nvim_buf_get_keymap(buf, 'i')
end
vim.uv.walk(function(handle)
  handles = handles + (handle:is_closing() and 0 or 1)
end)
return {
  buffers = #api.nvim_list_bufs(),
  windows = #api.nvim_list_wins(),
  channels = #api.nvim_list_chans(),
  autocommands = #api.nvim_get_autocmds({}),
  autocommand_groups = #vim.fn.split(vim.fn.execute('augroup')),
  namespaces = vim.tbl_count(api.nvim_get_namespaces()),
  extmarks = marks,
  key_maps = maps,
  key_listeners = vim.on_key(),
  timers = handles + #vim.fn.timer_info(),
  lua_callbacks = #vim.tbl_filter(vim.is_callable, vim.tbl_values(debug.getregistry())),
  temporary_files = #vim.fn.readdir(vim.fs.dirname(vim.fn.tempname())),
}
"""
_LUA_MIB = "jit.flush(); collectgarbage(); collectgarbage(); return collectgarbage('count') / 1024"
_MOST_GROWTH_MIB = {"lua_mib": 0.5, "neovim_mib": 6, "host_mib": 6, "index_mib": 6}
"""Over the second half of the run. Caches and allocators have filled by then."""
_ROUNDS_BETWEEN_LOOKS = 5


def _counts(nvim: Stage) -> Figures:
    counts: Figures = nvim.lua(_COUNTS)
    while True:
        with suppress(FileNotFoundError):  # A process has just ended.
            others = processes.descendants(nvim.process.pid)
            return counts | {"processes": len(others), "descriptors": processes.descriptors(nvim.process.pid, *others)}


def _memory(nvim: Stage) -> Figures:
    host, *its_own = processes.descendants(nvim.process.pid)
    figures = {
        "lua_mib": nvim.lua(_LUA_MIB),
        "neovim_mib": processes.resident_mib(nvim.process.pid),
        "host_mib": processes.resident_mib(host),
        "index_mib": sum(map(processes.resident_mib, its_own)),
    }
    return {name: round(mib, 2) for name, mib in figures.items()}


def _more(before: Figures, now: Figures, allowed: Callable[[str], float] = lambda _: 0) -> list[str]:
    grown = (name for name in before if now[name] > before[name] + allowed(name))
    return [f"{name} grew from {before[name]} to {now[name]}" for name in grown]


def _look(nvim: Stage, first: Figures | None) -> tuple[Figures, Figures]:
    """The counts and the memory, always in an empty chat."""
    nvim.press("<Cmd>Lca new<CR><Esc>")
    nvim.wait("chat.state.model")
    nvim.settle()
    if first:
        with suppress(AssertionError):  # What has not gone by then is reported.
            until(lambda: not _more(first, _counts(nvim)), "all that was begun has ended", 10)
    return _counts(nvim), _memory(nvim)


def soak(turns: int, report: Callable[[Figures], None], program: str = "nvim") -> list[str]:
    """Plays whole rounds of all the scenes, at least three. Gives what has grown."""
    rounds, order = max(-(-turns // len(SCENES)), 3), random.Random(0)
    first, memory, played = None, list[Figures](), 0
    with scratch(repoMap=True) as rig:
        rig.write("calc.py", "def add(a, b):\n    return a + b\n\n\nlimit = 0\n")
        with closing(Stage(rig, program, patience=30)) as nvim:
            nvim.command("edit calc.py")
            for done in range(1, rounds + 1):
                for scene in order.sample(SCENES, len(SCENES)):
                    nvim.press("<Esc>")
                    try:
                        scene(nvim, played := played + 1)
                    except AssertionError as error:
                        error.add_note(f"In turn {played}, {scene.__name__}:\n{nvim.screen()}")
                        raise
                    nvim.frames.clear()
                    rig.model.requests.clear()
                if done in (1, rounds // 2, rounds) or done % _ROUNDS_BETWEEN_LOOKS == 0:
                    counts, mib = _look(nvim, first)
                    report({"turns": played} | counts | mib)
                    if grown := _more(first := first or counts, counts):
                        return grown
                    memory += [mib] * (done >= rounds // 2)
    return _more(memory[0], memory[-1], _MOST_GROWTH_MIB.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description="Prints its counts as it goes, as JSON lines.")
    parser.add_argument("turns", type=int, nargs="?", default=2000, help="2,000 unless given")
    turns = parser.parse_args().turns
    if sys.platform != "linux":
        parser.error("it reads /proc, which needs Linux")
    if grown := soak(turns, lambda figures: print(json.dumps(figures, sort_keys=True), flush=True)):
        sys.exit("\n".join(grown))
    print("Nothing grew.")


if __name__ == "__main__":
    main()
