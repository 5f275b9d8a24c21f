"""Pieces of work that wait for one another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Literal

State = Literal["pending", "running", "done", "failed", "skipped", "stranded"]
"""A node is stranded when one that it needs has failed. One that is only skipped holds nothing up."""


@dataclass(eq=False, slots=True)
class Node:
    id: str
    needs: list[str] = field(default_factory=list)
    state: State = "pending"
    note: str = ""
    """Why it is in that state."""
    runs: int = 0
    seconds: float = 0
    stale: bool = False
    """It was sent back while it ran, so this run does not count."""


class Graph:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.id: node for node in nodes}

    def __getitem__(self, name: str) -> Node:
        return self.nodes[name]

    def having(self, *states: State) -> list[Node]:
        return [node for node in self.nodes.values() if node.state in states]

    def ready(self) -> list[Node]:
        unended = {node.id for node in self.having("pending", "running")}
        return [node for node in self.having("pending") if unended.isdisjoint(node.needs)]

    def in_order(self) -> list[Node]:
        """Each after those that it needs. Raises graphlib's CycleError."""
        return [self[name] for name in TopologicalSorter({n.id: n.needs for n in self.nodes.values()}).static_order()]

    def ancestors(self, name: str) -> set[str]:
        return _reached(name, {node.id: node.needs for node in self.nodes.values()})

    def descendants(self, name: str) -> set[str]:
        needed_by: dict[str, list[str]] = {each: [] for each in self.nodes}
        for node in self.nodes.values():
            for need in node.needs:
                needed_by[need].append(node.id)
        return _reached(name, needed_by)

    def send_back(self, name: str) -> None:
        """It runs again, and so does all that follows from it."""
        for node in map(self.nodes.__getitem__, {name} | self.descendants(name)):
            if node.state == "running":
                node.stale = True
            else:
                node.state, node.note = "pending", ""

    def revive(self) -> None:
        """Give all that was cut short, or has failed, another try."""
        for node in self.having("running", "failed", "stranded"):
            node.runs -= node.state == "running"
            node.state, node.note, node.stale = "pending", "", False


def _reached(start: str, edges: Mapping[str, Iterable[str]]) -> set[str]:
    found, waiting = set[str](), [start]
    while waiting:
        waiting += (new := set(edges[waiting.pop()]) - found)
        found |= new
    return found
