"""A real Neovim in a scratch project, with a scripted model, and the ways to time it."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from bench.figures import Figures, scratch_rig
from tests.support.editor import Editor
from tests.support.model_server import Reply
from tests.support.rig import Rig, until

from . import processes

# A scheduled callback runs only when Neovim could take a key. The timer's own also runs inside long commands.
_START_HEARTBEAT = """
local wall = vim.uv.hrtime() / 1e6
local cpu = os.clock() * 1e3
_G.heartbeat = { timer = vim.uv.new_timer(), wall = 0, cpu = 0 }
function heartbeat.beat()
  local now = vim.uv.hrtime() / 1e6
  local used = os.clock() * 1e3
  heartbeat.wall = math.max(heartbeat.wall, now - wall)
  heartbeat.cpu = math.max(heartbeat.cpu, used - cpu)
  wall = now
  cpu = used
end
heartbeat.timer:start(4, 4, vim.schedule_wrap(heartbeat.beat))
"""
_STOP_HEARTBEAT = (
    "vim.cmd.redraw(); heartbeat.beat(); heartbeat.timer:close(); return { heartbeat.wall, heartbeat.cpu }"
)


def scratch_project(**settings: object) -> AbstractContextManager[Rig]:
    return scratch_rig("/var/tmp", contextWindow=10_000_000, **settings)


class TimedEditor(Editor):
    def __init__(self, rig: Rig, program: str = "nvim", timeout_seconds: float = 900) -> None:
        super().__init__(rig, program=program)
        self.rig = rig
        self.timeout_seconds = timeout_seconds
        self.timings: dict[str, Figures] = {}
        """Of each action that has been `timed`."""

    def wait(self, condition: str) -> None:
        """Wait until a Lua expression is true. It may use `chat`."""
        code = f"local chat = require('lca.chat').existing(); return not not ({condition})"
        until(lambda: self.lua(code), condition, self.timeout_seconds)

    def configure(self, **options: str) -> None:
        self.lua("vim.g.lca = vim.tbl_extend('force', vim.g.lca, ...)", options)

    def press(self, keys: str) -> None:
        """Type the keys, and wait until they have been handled and drawn."""
        self.lua("vim.g.pressed = nil")
        self.type(f"{keys}<Cmd>let g:pressed = 1<CR>")
        until(lambda: self.lua("vim.cmd.redraw(); return vim.g.pressed"), "the keys are handled", self.timeout_seconds)

    def wait_for_text(self, text: str) -> None:
        until(lambda: self.shows(text), f"{text!r} shows", self.timeout_seconds)

    def type_slowly(self, text: str) -> None:
        """Type one key at a time, as a person does."""
        for key in text:
            self.press(key)

    def wait_for_paint(self, marker: str, since: float) -> float:
        """Return when a frame first drew the character. Neovim is asked nothing, since that would prompt a redraw."""

        def when() -> float:
            self.check()
            return next((at for at, drawn in self.frames if at > since and marker in drawn), 0)

        return until(when, f"{marker} is drawn", self.timeout_seconds)

    def open_chat(self) -> None:
        self.press("<Cmd>LcaChat<CR>")
        self.wait("chat.state.model")

    def send(self, *replies: Reply, text: str = "Go on") -> None:
        self.rig.model.script(*replies)
        self.command(f"LcaChat {text}")

    def wait_for_turn_end(self) -> None:
        self.wait("not chat.activity")
        assert not self.rig.model.unplayed and not self.rig.model.objections, self.screen()

    def host_cpu_ms(self) -> float:
        return processes.cpu_ms(*processes.descendants(self.process.pid))

    def wait_until_idle(self, max_cpu_ms: float = 5) -> None:
        """Wait until the host and its children have spent next to nothing for a while."""

        def is_quiet() -> bool:
            before = self.host_cpu_ms()
            time.sleep(0.5)
            return 0 <= self.host_cpu_ms() - before <= max_cpu_ms

        until(is_quiet, "the host is at rest", self.timeout_seconds)

    @contextmanager
    def timed(self, action: str) -> Iterator[None]:
        """Record how long the block takes, and its longest freeze: a stretch in which Neovim takes no key.

        The freeze is also given in CPU time, to which other programs add little.
        """
        self.lua(_START_HEARTBEAT)
        began = time.monotonic()
        yield
        took = (time.monotonic() - began) * 1000
        wall, cpu = self.lua(_STOP_HEARTBEAT)
        self.timings[action] = {"freeze_ms": round(wall), "freeze_cpu_ms": round(cpu), "took_ms": round(took)}
