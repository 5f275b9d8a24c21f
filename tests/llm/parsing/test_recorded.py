"""Replies recorded from llama-server and Ollama."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings

from lca_core.llm.parsing.draft import CUT_OFF
from lca_core.llm.sse import EventSplitter
from tests.support.replies import Watched, format_of, pieces, sizes

SAMPLES = Path(__file__).parents[2] / "samples/wire"
READ, CUT = [("read_file", {"path": "calc.py"})], [("read_file", CUT_OFF)]
CALLS = {
    "llamacpp-responses-tool": [("read_file", {"path": "?b.txt"})],
    "ollama-responses-tool": [("read_file", {"path": "b.txt"})],
    "llamacpp-tool": READ,
    "llamacpp-tool-required": CUT,
    "llamacpp-tool-truncated": [("write_file", CUT_OFF)],
    "llamacpp360-anth-tool-fewshot": READ,
    "llamacpp360-anth-tool-fewshot-truncated": CUT,
    "ollama-anth-tool-fewshot": READ,
    "ollama-tool-fewshot": READ,
}


def replayed(name, lengths):
    body, watched, splitter = (SAMPLES / f"{name}.response").read_bytes(), Watched(), EventSplitter()
    decoder = format_of(name).decoder(watched.draft)
    events = [data for piece in pieces(body, lengths) for data in splitter.feed(piece)] + splitter.finish()
    for data, _ in events:
        if data != b"[DONE]":
            decoder.add_event(json.loads(data))
    if not events:
        decoder.add_body(json.loads(body))
    return watched.finish()


@pytest.mark.parametrize("name", sorted(path.stem for path in SAMPLES.iterdir()))
@settings(max_examples=8)
@given(lengths=sizes)
@example(lengths=[1])
def test_a_recorded_reply_reads_the_same_however_it_is_split(name, lengths):
    got, whole = replayed(name, lengths), replayed(name, [10**6])
    assert got.calls == CALLS.get(name, [])
    assert (got.message.text, got.draft.usage) == (whole.message.text, whole.draft.usage)
    assert got.message.text or got.calls or got.draft.cut_off
    assert got.draft.ended and got.draft.usage.output and not got.draft.failure
