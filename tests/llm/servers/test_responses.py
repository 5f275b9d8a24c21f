"""The Responses format, and chats that move between formats."""

from itertools import pairwise

import pytest

from lca_core.protocol.events import Reasoning, Usage
from tests.support.model_server import (
    DONE,
    Raw,
    Turn,
    anthropic_stream,
    call,
    delta,
    event,
    refusal,
    responses_stream,
    say,
    whole,
)
from tests.support.responses_api import call_item, message_item, reasoning_item, response, response_events
from tests.support.sdk_types import sdk_type, violations
from tests.support.servers import as_llamacpp, attach_image

READ = call_item("read_file", {"path": "a.txt"})
USE_RESPONSES = refusal(
    "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses instead.",
    param="reasoning_effort",
)


def paths(rig):
    return [request.path.rpartition("/")[2] for request in rig.model.requests]


def kinds(request):
    return [item.get("role") or item["type"] for item in request.body["input"]]


async def test_reasoning_is_shown_and_goes_back_in_its_place(rig, chat):
    rig.use_preset("openai", model="gpt-6.2-sol")
    rig.write("a.txt", "first")
    rig.write("b.txt", "second")
    thought = reasoning_item("One thing.", "Another.")
    items = [thought, message_item("Reading.", phase="commentary"), READ, call_item("read_file", {"path": "b.txt"})]
    request = await chat.turn(responses_stream(items))
    assert "".join(event.text for event in chat.events if isinstance(event, Reasoning)) == "One thing.\n\nAnother."
    assert kinds(request) == ["user", "reasoning", "assistant", *["function_call"] * 2, *["function_call_output"] * 2]
    assert request.body["input"][1] == thought
    assert request.body["input"][2]["phase"] == "commentary"
    assert request.results == ["first", "second"]
    assert (request.body["include"], request.body["reasoning"]) == (
        ["reasoning.encrypted_content"],
        {"summary": "auto"},
    )


async def test_a_model_that_does_not_reason_is_not_asked_for_reasoning(rig, chat):
    rig.use_preset("openai", model="gpt-4o")
    assert not (await chat.turn()).body.keys() & {"include", "reasoning"}


async def test_requests_only_grow_at_the_end(rig, chat):
    rig.use("responses")
    rig.write("a.txt", "first")
    await chat.turn(responses_stream([reasoning_item("Hm."), READ]), call("list_files"))
    await chat.turn()
    inputs = [request.body["input"] for request in rig.model.requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(inputs))


@pytest.mark.parametrize(
    "omitted",
    [
        ("delta",),
        ("added",),
        ("output_item.done",),
        ("delta", "added"),
        ("delta", "added", "output_item.done"),
    ],
)
async def test_a_server_may_omit_any_of_the_forms_of_an_item(rig, chat, omitted):
    rig.use("responses")
    items = [reasoning_item("Hm."), message_item("Both."), READ, call_item("list_files", {})]
    events = [each for each in response_events(items) if not each["type"].endswith(omitted)]
    sent = (await chat.turn(Raw(list(map(event, events))))).body["input"]
    assert sent[1] == items[0]
    assert sent[2]["content"] == "Both."
    assert [(item["name"], item["arguments"]) for item in sent[3:-2]] == [
        ("read_file", '{"path": "a.txt"}'),
        ("list_files", "{}"),
    ]


async def test_calls_that_have_no_index_and_end_together_stay_apart(rig, chat):
    """As llama-server sends them."""
    rig.use("responses")
    calls = [{"type": "function_call", "call_id": name, "name": "read_file", "arguments": ""} for name in "ab"]
    finished = [each | {"arguments": f'{{"path": "{each["call_id"]}"}}'} for each in calls]
    events = [{"type": "response.output_item.added", "item": each} for each in calls]
    events += [{"type": "response.output_item.done", "item": each} for each in finished]
    events.append({"type": "response.completed", "response": response(finished)})
    sent = (await chat.turn(Raw(list(map(event, events))))).body["input"]
    assert [item["arguments"] for item in sent[1:-2]] == ['{"path": "a"}', '{"path": "b"}']


@pytest.mark.parametrize(
    "ending",
    [
        {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
        {"usage": {"input_tokens": 2_000, "output_tokens": 100}},
    ],
    ids=["as OpenAI says it", "as Ollama and llama-server do not"],
)
async def test_a_cut_reply_is_known_as_one(rig, chat, ending):
    rig.use("responses")
    rig.configure(maxTokens=100)
    assert "cut off" in await chat.response("Go", responses_stream([message_item("The first ha")], **ending))


@pytest.mark.parametrize(
    "reply",
    [
        responses_stream([], status="failed", error={"code": "invalid_request", "message": "It is broken."}),
        Raw([event({"type": "error", "code": None, "message": "It is broken.", "param": None})]),
        whole(response([], status="failed", error={"message": "It is broken."})),
    ],
)
async def test_a_failure_is_shown_in_the_servers_words(rig, chat, reply):
    rig.use("responses")
    assert "reported an error: It is broken." in await chat.response("Go", reply)


async def test_the_model_may_reason_in_silence_for_longer_than_the_timeout(rig, chat, monkeypatch):
    monkeypatch.setattr("lca_core.llm.http_calls.LOCAL_TIMEOUT_FACTOR", 1)
    rig.use("responses")
    rig.configure(timeout=0.5)
    created, begun, *rest = responses_stream([reasoning_item(), message_item("At last.")]).chunks
    assert "At last." in await chat.response("Go", Raw([created, begun, 1.0, *rest]))


async def test_the_cache_counts(rig, chat):
    rig.use("responses")
    usage = {"input_tokens": 2_000, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 1_500}}
    await chat.turn(responses_stream([message_item("Hi.")], usage=usage))
    assert Usage(2_000, 7, 1_500) in chat.events


async def test_an_image_in_a_result_follows_it_where_the_server_takes_only_text(rig, chat):
    rig.use("responses")
    attach_image(rig, None, "a.png")
    assert kinds(await chat.turn(call("read_file", path="a.png")))[-1] == "function_call_output"
    assert rig.model.requests[-1].body["input"][-1]["output"][0]["type"] == "input_image"
    as_llamacpp(rig.model, vision=True)
    await chat.session.set_model("box")
    assert kinds(await chat.turn(call("read_file", path="a.png")))[-2:] == ["function_call_output", "user"]


def test_a_refusal_of_tools_moves_that_model_to_responses_for_good(rig):
    rig.model.default = lambda request: say("Here.") if request.responses or not request.tools else USE_RESPONSES
    assert "needs the Responses API" in rig.turn()
    assert "Responses" not in rig.turn()
    rig.turn(say("Here."), flags=("--model", "another"))
    assert paths(rig) == ["completions", "responses", "responses", "completions"]
    assert all(request.tools for request in rig.model.requests)


async def test_a_format_that_the_user_named_is_kept(rig, chat):
    rig.use_preset("box", api="chat")
    assert 'check "providers.box.api"' in await chat.response("Go", USE_RESPONSES)
    assert (await chat.turn()).tools


async def test_the_openai_preset_at_a_server_without_responses_uses_chat_completions(rig, chat):
    rig.use_preset("openai")
    rig.model.chat_paths.remove("/v1/responses")
    await chat.turn()
    assert paths(rig) == ["completions"]


@pytest.mark.parametrize(
    "reply",
    [
        refusal("Unsupported endpoint: /v1/responses"),
        refusal("You have insufficient permissions. Missing scopes: api.responses.write.", 401),
        Raw([b"<html>A gateway's page</html>"]),
    ],
)
async def test_a_gateway_may_say_in_other_ways_that_it_has_no_responses(rig, chat, reply):
    rig.use_preset("openai")
    await chat.turn(reply)
    assert paths(rig) == ["responses", "completions"]


async def test_an_extra_body_that_was_written_for_chat_completions_keeps_working(rig, chat):
    rig.use_preset("openai", extraBody={"seed": 1})
    await chat.turn(refusal("Unknown parameter: 'seed'.", param="seed", code="unknown_parameter"))
    assert paths(rig) == ["responses", "completions"]


def test_a_chat_moves_between_all_formats_and_each_gets_only_its_own_reasoning(rig):
    rig.write("a.txt", "the contents")
    thinking = ({"type": "thinking", "thinking": ""}, [{"type": "signature_delta", "signature": "signed"}])
    use = ({"type": "tool_use", "id": "toolu_1", "name": "list_files", "input": {}}, [])
    made = {"index": 0, "id": "c1", "function": {"name": "list_files", "arguments": "{}"}}
    firsts = {
        "responses": responses_stream([reasoning_item(encrypted="sealed"), READ]),
        "messages": anthropic_stream([thinking, use], "tool_use"),
        "chat": Raw([delta(reasoning_content="pondered"), delta(tool_calls=[made]), delta("tool_calls"), DONE]),
    }
    rig.turn()
    for api, first in firsts.items():
        rig.use_preset("box", api=api)
        rig.turn(first, flags=("--continue",))
    for api, own in zip(firsts, ("sealed", "signed", "pondered"), strict=True):
        rig.use_preset("box", api=api)
        rig.turn(flags=("--continue",))
        request = rig.model.requests[-1]
        assert [word for word in ("sealed", "signed", "pondered") if word in request.text] == [own]
        assert len(request.results) == 3


@pytest.mark.parametrize(
    ("preset", "api", "name"),
    [("openai", "responses", "gpt-6.2-sol"), ("openai", "chat", "gpt-5"), ("claude", "messages", "claude-sonnet-5-6")],
)
@pytest.mark.parametrize("effort", ["auto", "off", "high"])
async def test_requests_fit_the_official_sdks_types(rig, chat, preset, api, name, effort):
    rig.use_preset(preset, api=api, model=name)
    rig.configure(reasoningEffort=effort)
    attach_image(rig, chat, "a.png")
    signed = ({"type": "thinking", "thinking": "Hm."}, [{"type": "signature_delta", "signature": "s"}])
    with_reasoning = {
        "responses": responses_stream([reasoning_item("Hm."), message_item("Done.", phase="final_answer")]),
        "messages": anthropic_stream([signed, ({"type": "text", "text": "Done."}, [])], "end_turn"),
        "chat": say("Done."),
    }
    calls = (("read_file", {"path": "a.png"}), ("read_file", {"path": "missing.txt"}))
    await chat.turn(Turn("Looking.", calls), with_reasoning[api])
    request = await chat.turn()
    assert violations(request.body, sdk_type(request)) == []
    assert violations(request.body | {"stream": "yes"}, sdk_type(request))
    assert violations(request.body | {"tools": [{"name": "f", "made_up": 1}]}, sdk_type(request))
