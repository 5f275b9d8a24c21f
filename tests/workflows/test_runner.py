import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lca_core.workflows.graph import Graph, Node
from lca_core.workflows.runner import Runner, Verdict

NODES = st.lists(
    st.tuples(st.sets(st.integers(0, 11), max_size=3), st.integers(0, 5), st.sampled_from("dddfsb")), max_size=12
)


@settings(max_examples=150)
@given(NODES, st.integers(1, 4))
def test_every_node_ends_after_those_it_needs_whatever_fails_or_goes_back(described, parallel):
    graph = Graph(Node(str(n), [str(i) for i in needs if i < n]) for n, (needs, _, _) in enumerate(described))
    running, ended, went_back = set(), [], set()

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
            return Verdict(back=min([node.id, *graph.ancestors(node.id)]))
        return Verdict("failed" if fate == "f" else "done")

    asyncio.run(Runner(graph, work, parallel, lambda node: "no" * (described[int(node.id)][2] == "s")).run())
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
        asyncio.run(Runner(graph, work, 2).run())
    assert len(graph.having("pending")) == 2
