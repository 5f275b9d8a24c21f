import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lca_core.workflows.teams.graph import Graph, Node, NodeState
from lca_core.workflows.teams.scheduler import NodeResult, Scheduler

NODES = st.lists(
    st.tuples(st.sets(st.integers(0, 11), max_size=3), st.integers(0, 5), st.sampled_from("dddfsb")), max_size=12
)


class Scripted(Scheduler):
    def __init__(self, graph, max_parallel, work, skipped=()):
        super().__init__(graph, max_parallel)
        self.work = work
        self.skipped = skipped

    async def run_node(self, node):
        return await self.work(node)

    def skip_reason(self, node):
        return "no" if node.id in self.skipped else ""


@settings(max_examples=150)
@given(NODES, st.integers(1, 4))
def test_every_node_ends_after_those_it_needs_whatever_fails_or_goes_back(described, parallel):
    graph = Graph(Node(str(n), [str(i) for i in needs if i < n]) for n, (needs, _, _) in enumerate(described))
    running, ended, went_back = set(), [], set()

    skipped = {str(number) for number, (_, _, fate) in enumerate(described) if fate == "s"}

    async def work(node):
        _, ticks, fate = described[int(node.id)]
        running.add(node.id)
        assert len(running) <= parallel
        for _ in range(ticks):
            await asyncio.sleep(0)
        running.remove(node.id)
        ended.append(node.id)
        if fate == "b" and node.id not in went_back:
            went_back.add(node.id)
            return NodeResult(rerun_from=min([node.id, *graph.ancestors(node.id)]))
        return NodeResult(NodeState.FAILED if fate == "f" else NodeState.DONE)

    asyncio.run(Scripted(graph, parallel, work, skipped).run_graph())
    last = {name: at for at, name in enumerate(ended)}
    for node in graph.nodes.values():
        lost = any(graph[name].state == "failed" for name in graph.ancestors(node.id))
        assert node.state == (
            "stranded" if lost else {"f": "failed", "s": "skipped"}.get(described[int(node.id)][2], "done")
        )
        if node.state == "done":
            assert all(last[name] < last[node.id] for name in graph.ancestors(node.id) if graph[name].state == "done")


def test_a_fault_in_one_node_cancels_the_others_and_leaves_them_to_do():
    graph = Graph([Node("slow"), Node("broken")])

    async def work(node):
        if node.id == "slow":
            await asyncio.Event().wait()
        raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(Scripted(graph, 2, work).run_graph())
    assert len(graph.in_state(NodeState.PENDING)) == 2
