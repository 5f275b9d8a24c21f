"""Telling the front end how a run stands, with what its agents are doing at this moment."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lca_core.protocol.events import Emit
from lca_core.workflows.teams.state import MemberState, TeamRun

_REDRAW_SECONDS = 0.05


@dataclass(eq=False, slots=True)
class _LiveStatus:
    started_at: float = field(default_factory=time.monotonic)
    activity: str = ""
    waits_for_user: bool = False


class StatusReporter:
    def __init__(self, run: TeamRun, emit: Emit) -> None:
        self._run = run
        self._emit = emit
        self._live: dict[str, _LiveStatus] = {}
        self._scheduled: asyncio.TimerHandle | None = None

    @contextmanager
    def working(self, member: MemberState) -> Iterator[None]:
        self._live[member.node.id] = _LiveStatus()
        try:
            yield
        finally:
            del self._live[member.node.id]

    @contextmanager
    def waiting_for_user(self, member: MemberState) -> Iterator[None]:
        live = self._live[member.node.id]
        live.waits_for_user = True
        self.show_soon()
        try:
            yield
        finally:
            live.waits_for_user = False
            self.show_soon()

    def set_activity(self, member: MemberState, activity: str) -> None:
        live = self._live.get(member.node.id)
        if live:
            live.activity = activity
            self.show_soon()

    def show_soon(self) -> None:
        if not self._scheduled:
            self._scheduled = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self.show)

    def show(self) -> None:
        if self._scheduled:
            self._scheduled.cancel()
            self._scheduled = None
        event = self._run.as_event()
        for agent in event.agents:
            live = self._live.get(agent["id"])
            if live:
                agent["seconds"] = round(agent["seconds"] + time.monotonic() - live.started_at, 1)
                agent["state"] = "waiting" if live.waits_for_user else "running"
                agent["note"] = agent["note"] or live.activity
        self._emit(event)
