"""Pieces of work that wait for one another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from graphlib import TopologicalSorter


class NodeState(StrEnum):
    """The values are stored with a run."""

    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"
    """It holds up no other node."""
    UPSTREAM_FAILED = "stranded"


@dataclass(eq=False, slots=True)
class Node:
    id: str
    needs: list[str] = field(default_factory=list)
    state: NodeState = NodeState.PENDING
    note: str = ""
    """Why it is in that state."""
    runs: int = 0
    seconds: float = 0
    stale: bool = False
    """It was sent back while it ran, so this run does not count."""

    def set_state(self, state: NodeState, note: str = "") -> None:
        self.state = state
        self.note = note
        self.stale = False


class Graph:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.id: node for node in nodes}

    def __getitem__(self, name: str) -> Node:
        return self.nodes[name]

    def in_state(self, *states: NodeState) -> list[Node]:
        return [node for node in self.nodes.values() if node.state in states]

    def ready(self) -> list[Node]:
        """List the pending nodes that wait for no other."""
        unfinished = {node.id for node in self.in_state(NodeState.PENDING, NodeState.RUNNING)}
        return [node for node in self.in_state(NodeState.PENDING) if unfinished.isdisjoint(node.needs)]

    def in_order(self) -> list[Node]:
        """List each node after those that it needs. Raises graphlib's CycleError."""
        return [self[name] for name in TopologicalSorter(self._needs()).static_order()]

    def ancestors(self, name: str) -> set[str]:
        return _reachable(name, self._needs())

    def descendants(self, name: str) -> set[str]:
        needed_by: dict[str, list[str]] = {node_id: [] for node_id in self.nodes}
        for node in self.nodes.values():
            for need in node.needs:
                needed_by[need].append(node.id)
        return _reachable(name, needed_by)

    def rerun_from(self, name: str) -> None:
        """Have a node run again, with all that follows from it."""
        for node_id in {name} | self.descendants(name):
            node = self[node_id]
            if node.state is NodeState.RUNNING:
                node.stale = True
            else:
                node.set_state(NodeState.PENDING)

    def reset_unfinished(self) -> None:
        """Give all that was interrupted, or has failed, another try."""
        for node in self.in_state(NodeState.RUNNING, NodeState.FAILED, NodeState.UPSTREAM_FAILED):
            if node.state is NodeState.RUNNING:
                node.runs -= 1
            node.set_state(NodeState.PENDING)

    def _needs(self) -> dict[str, list[str]]:
        return {node.id: node.needs for node in self.nodes.values()}


def _reachable(start: str, edges: Mapping[str, Iterable[str]]) -> set[str]:
    found: set[str] = set()
    waiting = [start]
    while waiting:
        new = set(edges[waiting.pop()]) - found
        found |= new
        waiting += new
    return found
