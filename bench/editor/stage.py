"""A real Neovim in a scratch project, with a scripted model, and the ways to time it."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from bench.figures import Figures, scratch_rig
from tests.support.editor import Editor
from tests.support.model_server import Reply
from tests.support.rig import Rig, until

from . import processes

# A scheduled callback runs only when Neovim could take a key. The timer's own also runs inside long commands.
_PULSE = """
local wall, cpu = vim.uv.hrtime() / 1e6, os.clock() * 1e3
_G.pulse = { timer = vim.uv.new_timer(), wall = 0, cpu = 0 }
function pulse.beat()
  local now, used = vim.uv.hrtime() / 1e6, os.clock() * 1e3
  pulse.wall, pulse.cpu = math.max(pulse.wall, now - wall), math.max(pulse.cpu, used - cpu)
  wall, cpu = now, used
end
pulse.timer:start(4, 4, vim.schedule_wrap(pulse.beat))
"""
_PULSE_END = "vim.cmd.redraw(); pulse.beat(); pulse.timer:close(); return { pulse.wall, pulse.cpu }"


def scratch(**settings: object) -> AbstractContextManager[Rig]:
    return scratch_rig("/var/tmp", contextWindow=10_000_000, **settings)


class Stage(Editor):
    def __init__(self, rig: Rig, program: str = "nvim", patience: float = 900) -> None:
        super().__init__(rig, program=program)
        self.rig = rig
        self.patience = patience
        self.timings: dict[str, Figures] = {}
        """Of each action that has been `timed`."""

    def wait(self, condition: str) -> None:
        """Until a Lua expression is true. It may use `chat`."""
        code = f"local chat = require('lca.chat').existing(); return not not ({condition})"
        until(lambda: self.lua(code), condition, self.patience)

    def configure(self, **options: str) -> None:
        self.lua("vim.g.lca = vim.tbl_extend('force', vim.g.lca, ...)", options)

    def press(self, keys: str) -> None:
        """Until they have been handled and drawn."""
        self.lua("vim.g.pressed = nil")
        self.type(f"{keys}<Cmd>let g:pressed = 1<CR>")
        until(lambda: self.lua("vim.cmd.redraw(); return vim.g.pressed"), "the keys are handled", self.patience)

    def see(self, text: str) -> None:
        until(lambda: self.shows(text), f"{text!r} shows", self.patience)

    def spell(self, text: str) -> None:
        """One key at a time, as a person types."""
        for key in text:
            self.press(key)

    def painted(self, sign: str, since: float) -> float:
        """When a frame first drew this character. Neovim is asked nothing, since that would prompt a redraw."""

        def when() -> float:
            self.check()
            return next((at for at, drawn in self.frames if at > since and sign in drawn), 0)

        return until(when, f"{sign} is drawn", self.patience)

    def open_chat(self) -> None:
        self.press("<Cmd>LcaChat<CR>")
        self.wait("chat.state.model")

    def send(self, *replies: Reply, text: str = "Go on") -> None:
        self.rig.model.script(*replies)
        self.command(f"LcaChat {text}")

    def finish(self) -> None:
        self.wait("not chat.activity")
        assert not self.rig.model.unplayed and not self.rig.model.objections, self.screen()

    def settle(self, most_ms: float = 5) -> None:
        """Until the host and its children have spent next to nothing for a while."""

        def is_quiet() -> bool:
            before = processes.cpu_ms(*processes.descendants(self.process.pid))
            time.sleep(0.5)
            return 0 <= processes.cpu_ms(*processes.descendants(self.process.pid)) - before <= most_ms

        until(is_quiet, "the host is at rest", self.patience)

    @contextmanager
    def timed(self, action: str) -> Iterator[None]:
        """A freeze is a stretch in which Neovim takes no key. In CPU time, other programs add little to it."""
        self.lua(_PULSE)
        began = time.monotonic()
        yield
        took, (wall, cpu) = (time.monotonic() - began) * 1000, self.lua(_PULSE_END)
        self.timings[action] = {"freeze_ms": round(wall), "freeze_cpu_ms": round(cpu), "took_ms": round(took)}


def in_neovim(rig: Rig, actions: Callable[[Stage], None]) -> dict[str, Figures]:
    with closing(Stage(rig)) as nvim:
        actions(nvim)
        return nvim.timings
