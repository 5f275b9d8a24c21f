"""The one runner under plans, fix loops and teams: each node starts as soon as those that it needs have ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from lca_core.workflows.graph import Graph, Node


@dataclass(frozen=True, slots=True)
class Verdict:
    state: Literal["done", "failed", "pending"] = "done"
    """`pending` pauses the run, with this node still to do."""
    note: str = ""
    back: str = ""
    """A node to run again, with all that follows from it."""


@dataclass(eq=False, slots=True)
class Runner:
    graph: Graph
    work: Callable[[Node], Awaitable[Verdict]]
    parallel: int = 1
    excuse: Callable[[Node], str] = lambda _: ""
    """Why a node whose turn has come is to be skipped, if it is."""
    admit: Callable[[list[Node]], Awaitable[list[Node]]] | None = None
    """Which of the nodes that are ready may start. If none may, the run pauses."""
    on_change: Callable[[], None] = lambda: None
    paused: bool = False
    """What runs goes on to its end, and nothing more starts."""
    _admitted: set[str] = field(default_factory=set)

    async def run(self) -> None:
        """Until nothing more can start. If it is cancelled or any work raises, what ran is pending again."""
        tasks: set[asyncio.Task[None]] = set()
        try:
            while True:
                ready = self._ready()
                if not self.paused and len(tasks) < self.parallel and ready:
                    if self.admit and self._admitted.isdisjoint(node.id for node in ready):
                        self._admitted |= (admitted := {node.id for node in await self.admit(ready)})
                        self.paused |= not admitted
                    else:
                        node = next(node for node in ready if not self.admit or node.id in self._admitted)
                        tasks.add(self._start(node))
                elif not tasks:
                    return
                else:
                    ended, tasks = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                    for error in [error for task in ended if (error := task.exception())]:
                        raise error
        finally:
            await _cancel(tasks)
            for node in self.graph.having("running"):
                node.state, node.stale = "pending", False

    def _ready(self) -> list[Node]:
        while True:
            ready = self.graph.ready()
            for node in ready:
                if lost := [need for need in node.needs if self.graph[need].state in ("failed", "stranded")]:
                    node.state, node.note = "stranded", f"{', '.join(lost)} did not finish"
                elif not self.paused and (why := self.excuse(node)):
                    node.state, node.note = "skipped", why
            if all(node.state == "pending" for node in ready):
                return ready
            self.on_change()

    def _start(self, node: Node) -> asyncio.Task[None]:
        self._admitted.discard(node.id)
        node.state, node.note, node.runs = "running", "", node.runs + 1
        return asyncio.create_task(self._one(node))

    async def _one(self, node: Node) -> None:
        self.on_change()
        began = time.monotonic()
        try:
            verdict = await self.work(node)
        finally:
            node.seconds += time.monotonic() - began
        self.paused |= verdict.state == "pending"
        if node.stale:
            node.state, node.stale = "pending", False
        else:
            node.state, node.note = verdict.state, verdict.note
            if verdict.back:
                self.graph.send_back(verdict.back)
        self.on_change()


async def _cancel(tasks: set[asyncio.Task[None]]) -> None:
    """Waits for them, since each may have a change to finish."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
