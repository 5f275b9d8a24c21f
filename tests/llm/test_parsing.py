"""Streams, and the repair of any history."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from lca_core.llm.sse import EventSplitter

cuts = st.lists(st.integers(0, 200), max_size=30)


def pieces(whole, at):
    edges = [0, *sorted(at), len(whole) + 200]
    return [whole[start:end] for start, end in itertools.pairwise(edges)]


@given(cuts, st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_events_survive_any_cut(at, ending):
    stream = ": hi\n\nevent: x\ndata: a\u2028日\n\ndata:b\ndata: c\n\ndata: last".encode().replace(b"\n", ending)
    splitter = EventSplitter()
    found = [data for piece in pieces(stream, at) for data in splitter.feed(piece)] + splitter.finish()
    assert [event.data for event in found] == ["a\u2028日".encode(), b"b\nc", b"last"]
