"""Reading a reply without a server."""

import itertools
from dataclasses import replace
from functools import cache

from hypothesis import strategies as st

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.llm.formats import load_format
from lca_core.llm.parsing.reader import ReplyReader
from lca_core.llm.request import ChatRequest
from lca_core.protocol.messages import ToolSpec

STRING = {"type": "string"}
TYPED = {
    "count": {"type": "integer"},
    "deep": {"type": "boolean"},
    "globs": {"type": "array"},
    "limit": {"anyOf": [{"type": "number"}, {"type": "null"}]},
    "query": STRING,
}
TOOLS = [
    ToolSpec("read_file", "", {"properties": {"path": STRING}}),
    ToolSpec("write_file", "", {"properties": {"path": STRING, "content": STRING}}),
    ToolSpec("search", "", {"properties": TYPED}),
    ToolSpec("status", "", {"properties": {}}),
]
A, B = ("read_file", {"path": "a.txt"}), ("read_file", {"path": "b.txt"})

sizes = st.lists(st.integers(1, 30), min_size=1, max_size=8)


ENDPOINT = Endpoint("any", COMPATIBLE, "http://localhost", "m")


@cache
def wire_format(name):
    return load_format(name)(ENDPOINT)


def format_of(sample_name):
    """The wire format of a file in samples/wire."""
    name = "anthropic" if "-anth-" in sample_name else "responses" if "-responses-" in sample_name else "openai"
    return wire_format(name)


def sent_back(wire, message, is_same_server=True):
    """Encode a decoded reply as the only message of a request, and give its items."""
    message = replace(message, opaque={ENDPOINT.display_url if is_same_server else "elsewhere": message.opaque})
    body = wire.encode(ChatRequest(ENDPOINT, "system", [message]))
    return [item for item in body.get("messages", body.get("input")) if item.get("role") != "system"]


def pieces(whole, lengths):
    at = 0
    for length in itertools.cycle(lengths):
        if at >= len(whole):
            return
        yield whole[at : at + length]
        at += length


class Watched:
    """A reader, and what it has passed on."""

    def __init__(self, tools=TOOLS):
        self.shown, self.thought = [], []
        self.reader = ReplyReader(tools, self.shown.append, self.thought.append)
        self.draft = self.reader.draft

    def finish(self):
        self.reading = self.reader.finish()
        self.message = self.reading.message
        self.calls = [(call.name, call.problem or call.arguments) for call in self.message.calls]
        assert self.reading.revised or "".join(self.shown) == self.message.text
        assert len({call.id for call in self.message.calls} - {""}) == len(self.calls)
        return self


def read(text, lengths=(10**9,), tools=TOOLS):
    watched = Watched(tools)
    for piece in pieces(text, lengths):
        watched.draft.add_text(piece)
    return watched.finish()


def decoded(decoder_class, events):
    watched = Watched()
    decoder = decoder_class(watched.draft)
    for event in events:
        decoder.add_event(event)
    return watched.finish()
