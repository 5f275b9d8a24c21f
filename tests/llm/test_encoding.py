"""Any history becomes a request that a strict server accepts, and a longer one only adds to its end."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.llm import tokens
from lca_core.llm.formats.anthropic import AnthropicFormat
from lca_core.llm.formats.base import dump_json
from lca_core.llm.formats.openai import OpenAiFormat
from lca_core.llm.formats.responses import ResponsesFormat
from lca_core.llm.history import HistoryRepairer, without_images
from lca_core.llm.quirks import Quirk
from lca_core.llm.request import ChatRequest
from lca_core.llm.text_calls import as_text
from lca_core.protocol.messages import AssistantMessage, Image, ToolCall, ToolResult, ToolSpec, UserMessage
from lca_core.storage.log import log_path
from tests.support import model_server
from tests.support.model_server import call

ENDPOINT = Endpoint("any", COMPATIBLE, "http://localhost", "m")
FORMATS = [OpenAiFormat(ENDPOINT), ResponsesFormat(ENDPOINT), AnthropicFormat(ENDPOINT)]
TOOLS = [ToolSpec("f", "Does it.", {"type": "object"})]

ids = st.sampled_from(["a", "b", "call_1", "", "x.y:0"])
texts = st.sampled_from(["", " ", "words", "é\ud800"])
calls = st.lists(st.builds(ToolCall, ids, st.sampled_from(["f", "", "f g"]), st.just({})), max_size=3).map(tuple)
histories = st.lists(
    st.builds(UserMessage, texts, images=st.sampled_from([(), (Image("a.png", "image/png", "AA=="),)]))
    | st.builds(AssistantMessage, texts, calls, opaque=st.just({}))
    | st.builds(ToolResult, ids, st.just("f"), texts),
    max_size=12,
).map(lambda messages: [UserMessage("Go"), *messages])
quirks = st.frozensets(st.sampled_from(list(Quirk)), max_size=4)


@settings(max_examples=300)
@given(histories, st.sampled_from(FORMATS), quirks, st.booleans(), st.booleans())
def test_any_history_gives_a_valid_request(history, wire, refused, takes_images, has_native_tools):
    messages = HistoryRepairer().repair(history)
    if not takes_images:
        messages = list(map(without_images, messages))
    if not has_native_tools:
        messages = list(map(as_text, messages))
    request = ChatRequest(ENDPOINT, "system", messages, TOOLS if has_native_tools else (), quirks=refused)
    body = json.loads(dump_json(wire.encode(request)))
    assert model_server.objection(model_server.Request(wire.chat_path, {}, body, 0, 0)) is None


@given(histories, histories)
def test_a_longer_history_repairs_to_a_longer_list(earlier, later):
    repaired = HistoryRepairer().repair(earlier)
    assert HistoryRepairer().repair(earlier + later)[: len(repaired)] == repaired


@given(st.lists(st.tuples(st.sampled_from([0, 0, 0, 1, 3]), histories), max_size=5))
def test_a_repair_and_a_weight_do_not_depend_on_the_earlier_ones(steps):
    """Each step takes some messages off the end, as a rewind does, and adds others."""
    repairer = HistoryRepairer()
    weight = tokens.RunningWeight()
    history = []
    for dropped, added in steps:
        history = history[: len(history) - dropped] + added[1:]
        assert repairer.repair(history) == HistoryRepairer().repair(history)
        assert weight.of(history) == tokens.messages_weight(history)


async def test_the_log_gets_only_what_is_new(rig, chat):
    await chat.turn(call("list_files"), call("list_files", path="."))
    first, *_, last = [line for line in log_path().read_text().splitlines() if '"messages"' in line]
    assert '"list_files"' in first.partition('"tools"')[2]
    assert '"tools":"(as before)"' in last
    assert '"messages":["(4 earlier messages)"' in last


async def test_extra_body_may_replace_the_messages(rig, chat):
    mine = [{"role": "user", "content": "mine"}]
    provider = {"baseUrl": f"{rig.model.origin}/v1", "model": "m", "extraBody": {"messages": mine, "stream": None}}
    rig.yaml(provider="own", providers={"own": provider}, repoMap=False)
    request = await chat.turn()
    assert request.body["messages"] == mine
    assert "stream" not in request.body
