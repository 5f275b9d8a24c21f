"""A request that is built on the one before has the bytes of one that is built from nothing."""

import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.config.schema import ProviderSettings
from lca_core.llm import tokens
from lca_core.llm.anthropic import AnthropicWire
from lca_core.llm.encoding import Encoder, Form
from lca_core.llm.growth import Fold
from lca_core.llm.history import History, _extended, _Repaired
from lca_core.llm.openai import OpenAiWire
from lca_core.llm.wire import Request
from lca_core.protocol.messages import AssistantMessage, Image, ToolCall, ToolResult, ToolSpec, UserMessage
from tests.support import model_server

ENDPOINT = Endpoint("any", COMPATIBLE, "http://localhost", "m")
WIRES = [OpenAiWire(ENDPOINT, False), AnthropicWire(ENDPOINT, False)]
TOOLS = [ToolSpec("f", "Does it.", {"type": "object"})]
FORM = Form(WIRES[0], ENDPOINT, frozenset(), True, True)

ids, texts = st.sampled_from(["a", "b", "call_1", "", "x.y:0"]), st.sampled_from(["", " ", "words", "é\ud800"])
calls = st.lists(st.builds(ToolCall, ids, st.sampled_from(["f", "", "f g"]), st.just({})), max_size=3).map(tuple)
messages = (
    st.builds(UserMessage, texts, images=st.sampled_from([(), (Image("a.png", "image/png", "AA=="),)]))
    | st.builds(AssistantMessage, texts, calls, opaque=st.just({}))
    | st.builds(ToolResult, ids, st.just("f"), texts)
)
# Each takes some messages off the end, as a rewind does, and adds others.
changes = st.lists(st.tuples(st.sampled_from([0, 0, 0, 1, 3]), st.lists(messages, max_size=4)), max_size=6)
refusals = st.frozensets(st.sampled_from(["system", "user", "top_cache_control"]))
forms = st.builds(Form, st.sampled_from(WIRES), st.just(ENDPOINT), refusals, st.booleans(), st.booleans())


@settings(max_examples=150)
@given(changes, forms, forms, st.integers(0, 6))
def test_any_history_gives_the_same_valid_request_however_it_came_about(steps, first, second, switch):
    history, weigh, encoder, chat = History(), tokens.Weigher(), Encoder(), [UserMessage("Go")]
    for number, (dropped, added) in enumerate(steps):
        chat, form = chat[: max(len(chat) - dropped, 1)] + added, first if number < switch else second
        repaired = history.repaired(chat)
        assert repaired == _extended(_Repaired([], set()), chat).messages
        assert weigh(chat) == sum(map(tokens.of_message, chat))
        data = encoder.body(request := Request("system", repaired, TOOLS), form).data
        assert data == Encoder().body(request, form).data
        if form.images and form.native_tools:
            whole = json.dumps(form.wire.body(request, ENDPOINT, form.refused), ensure_ascii=False)
            assert json.loads(data) == json.loads(whole.encode(errors="replace"))
        assert model_server.objection(model_server.Request(form.wire.chat_path, {}, json.loads(data), 0, 0)) is None


def steps(count):
    pairs = (
        (AssistantMessage(calls=(ToolCall(f"c{n}", "f", {}),)), ToolResult(f"c{n}", "f", f"r{n}")) for n in range(count)
    )
    return [UserMessage("Go"), *(message for pair in pairs for message in pair)]


def test_each_message_of_a_growing_chat_is_worked_on_once():
    fold, seen, chat = Fold(None), [], steps(50)
    for length in range(1, len(chat) + 1, 2):
        fold.split(chat[:length], lambda _, added: seen.extend(added))
    assert seen == chat[:-2]


def test_the_log_gets_only_what_is_new():
    encoder = Encoder()
    first = encoder.body(Request("the prompt", steps(0), TOOLS), FORM)
    assert first.logged == first.data.decode()
    later = json.loads(encoder.body(Request("the prompt", steps(2), TOOLS), FORM).logged)
    assert later["tools"] == "(as before)"
    assert later["messages"][0] == "(3 earlier messages)"
    assert later["messages"][-1]["content"] == "r1"


def test_extra_body_may_replace_the_messages():
    endpoint = replace(ENDPOINT, options=ProviderSettings(extraBody={"messages": ["mine"], "stream": None}))
    body = json.loads(Encoder().body(Request("system", steps(3), TOOLS), replace(FORM, endpoint=endpoint)).data)
    assert body["messages"] == ["mine"] and "stream" not in body
