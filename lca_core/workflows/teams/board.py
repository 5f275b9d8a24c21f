"""Telling the front end how a run stands, with what its agents are doing at this moment."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lca_core.protocol.events import Emit
from lca_core.workflows.teams.state import Run, Seat

_REDRAW_SECONDS = 0.05


@dataclass(eq=False, slots=True)
class _AtWork:
    since: float = field(default_factory=time.monotonic)
    doing: str = ""
    waits: bool = False


class Board:
    def __init__(self, run: Run, emit: Emit) -> None:
        self._run = run
        self._emit = emit
        self._at_work: dict[str, _AtWork] = {}
        self._redraw: asyncio.TimerHandle | None = None

    @contextmanager
    def working(self, seat: Seat) -> Iterator[None]:
        self._at_work[seat.node.id] = _AtWork()
        try:
            yield
        finally:
            del self._at_work[seat.node.id]

    @contextmanager
    def waiting(self, seat: Seat) -> Iterator[None]:
        """For a person."""
        (own := self._at_work[seat.node.id]).waits = True
        self.show_soon()
        try:
            yield
        finally:
            own.waits = False
            self.show_soon()

    def note(self, seat: Seat, doing: str) -> None:
        if own := self._at_work.get(seat.node.id):
            own.doing = doing
            self.show_soon()

    def show_soon(self) -> None:
        self._redraw = self._redraw or asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self.show)

    def show(self) -> None:
        if self._redraw:
            self._redraw.cancel()
            self._redraw = None
        for agent in (shown := self._run.shown()).agents:
            if own := self._at_work.get(agent["id"]):
                agent["seconds"] = round(agent["seconds"] + time.monotonic() - own.since, 1)
                agent["state"], agent["note"] = "waiting" if own.waits else "running", agent["note"] or own.doing
        self._emit(shown)
