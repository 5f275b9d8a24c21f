"""Running a graph: each node starts as soon as those that it needs have ended."""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

from lca_core.workflows.teams.graph import Graph, Node, NodeState


@dataclass(frozen=True, slots=True)
class NodeResult:
    state: NodeState = NodeState.DONE
    """PENDING pauses the run, with this node still to do."""
    note: str = ""
    rerun_from: str = ""
    """A node to run again, with all that follows from it."""


class Scheduler(ABC):
    def __init__(self, graph: Graph, max_parallel: int) -> None:
        self.graph = graph
        self.paused = False
        """What runs goes on to its end, and nothing more starts."""
        self._max_parallel = max_parallel
        self._admitted: set[str] = set()

    @abstractmethod
    async def run_node(self, node: Node) -> NodeResult: ...

    def skip_reason(self, node: Node) -> str:
        """Say why a node that is ready is to be skipped, if it is."""
        return ""

    async def admit(self, ready: list[Node]) -> list[Node]:
        """Choose which of the nodes that are ready may start. If none may, the run pauses."""
        return ready

    def on_change(self) -> None:
        """Take note that a node's state has changed."""
        return

    async def run_graph(self) -> None:
        """Run until nothing more can start. If this is cancelled or a node raises, what ran is pending again."""
        tasks: set[asyncio.Task[None]] = set()
        try:
            while True:
                ready = self._ready()
                if ready and not self.paused and len(tasks) < self._max_parallel:
                    admitted = [node for node in ready if node.id in self._admitted]
                    if admitted:
                        tasks.add(self._start(admitted[0]))
                    else:
                        await self._ask_to_admit(ready)
                elif tasks:
                    ended, tasks = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                    await asyncio.gather(*ended)
                else:
                    return
        finally:
            await _cancel(tasks)
            for node in self.graph.in_state(NodeState.RUNNING):
                node.set_state(NodeState.PENDING)

    def _ready(self) -> list[Node]:
        """List the nodes that can start, once those that cannot run have been marked so."""
        while True:
            ready = self.graph.ready()
            for node in ready:
                self._mark_if_unrunnable(node)
            if all(node.state is NodeState.PENDING for node in ready):
                return ready
            self.on_change()

    def _mark_if_unrunnable(self, node: Node) -> None:
        failed_states = (NodeState.FAILED, NodeState.UPSTREAM_FAILED)
        failed = [need for need in node.needs if self.graph[need].state in failed_states]
        if failed:
            node.set_state(NodeState.UPSTREAM_FAILED, f"{', '.join(failed)} did not finish")
        elif not self.paused:
            reason = self.skip_reason(node)
            if reason:
                node.set_state(NodeState.SKIPPED, reason)

    async def _ask_to_admit(self, ready: list[Node]) -> None:
        admitted = await self.admit(ready)
        self._admitted.update(node.id for node in admitted)
        if not admitted:
            self.paused = True

    def _start(self, node: Node) -> asyncio.Task[None]:
        self._admitted.discard(node.id)
        node.set_state(NodeState.RUNNING)
        node.runs += 1
        return asyncio.create_task(self._run(node))

    async def _run(self, node: Node) -> None:
        self.on_change()
        started_at = time.monotonic()
        try:
            result = await self.run_node(node)
        finally:
            node.seconds += time.monotonic() - started_at
        if result.state is NodeState.PENDING:
            self.paused = True
        if node.stale:
            node.set_state(NodeState.PENDING)
        else:
            node.set_state(result.state, result.note)
            if result.rerun_from:
                self.graph.rerun_from(result.rerun_from)
        self.on_change()


async def _cancel(tasks: set[asyncio.Task[None]]) -> None:
    """Cancel them and wait, since each may have a change to finish."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
