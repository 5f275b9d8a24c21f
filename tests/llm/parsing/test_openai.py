"""OpenAI-compatible streams as servers send them."""

from dataclasses import replace

import pytest

from lca_core.llm.formats import openai
from lca_core.llm.parsing.draft import CUT_OFF
from lca_core.protocol.events import Usage
from tests.support.replies import A, B, Watched, decoded, sent_back, wire_format

R, ARGS, OTHER, HEAD, TAIL = "read_file", '{"path": "a.txt"}', '{"path": "b.txt"}', '{"path": ', '"a.txt"}'


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def fragment(index, call_id, name, arguments, **more):
    return delta(
        tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}} | more]
    )


STREAMS = {
    "no index or id": ([(None, None, R, HEAD), (None, None, None, TAIL)], [A]),
    "one index": ([(0, "x", R, ARGS), (0, "y", R, OTHER)], [A, B]),
    "one index, no ids": ([(0, "", "status", ""), (0, "", R, ARGS), (0, "", R, OTHER)], [("status", {}), A, B]),
    "one id": ([(0, "x", R, ARGS), (1, "x", R, ""), (1, "x", None, OTHER)], [A, B]),
    "shifted index": ([(0, "x", R, ""), (1, None, None, HEAD), (2, None, None, TAIL)], [A]),
    "shifted index, same id": ([(0, "x", R, HEAD), (1, "x", R, TAIL)], [A]),
    "stuck index": ([(0, "x", R, ARGS), (1, "y", R, ""), (0, "", "", HEAD), (0, "", "", '"b.txt"}')], [A, B]),
    "fresh ids": ([(0, "x", R, ""), (0, "y", None, HEAD), (0, "z", R, TAIL)], [A]),
    "interleaved": ([(0, "x", R, HEAD), (1, "y", R, OTHER), (0, None, None, TAIL)], [A, B]),
    "repeated name": ([(0, "x", R, HEAD), (0, None, R, TAIL)], [A]),
    "split name": ([(0, "x", "read", None), (0, None, "_file", ARGS)], [A]),
    "late name": ([(0, None, None, ARGS), (0, "x", R, None), (1, None, None, OTHER), (1, "y", R, "")], [A, B]),
    "resent": ([(0, "x", R, HEAD), (0, None, None, TAIL), (0, "x", R, ARGS)], [A]),
    "resent under another index": ([(0, "x", R, ARGS), (1, "x", R, ARGS)], [A]),
    "cumulative": ([(0, "x", R, ARGS[:end]) for end in (1, 5, 12, 99)], [A]),
    "placeholder": ([(0, "x", R, "{}"), (0, None, None, HEAD), (0, None, None, TAIL)], [A]),
    "object": ([(0, "x", R, {}), (0, None, None, {"path": "a.txt"})], [A]),
    "growing object": ([(0, "x", R, {"path": "a"}), (0, None, None, {"path": "a.txt"})], [A]),
    "two in one": ([(0, "x", R, ARGS + OTHER)], [A, B]),
    "second is cut": ([(0, "x", R, ARGS), (1, "y", R, HEAD)], [A, (R, CUT_OFF)]),
    "empty fragment": ([(0, "", "", "")], []),
}


@pytest.mark.parametrize("name", STREAMS)
def test_fragments_find_their_call(name):
    fragments, calls = STREAMS[name]
    nothing = [{"choices": []}, {"choices": None}, {"choices": [None]}, {"choices": [{"delta": None}]}]
    got = decoded(openai.OpenAiDecoder, [*nothing, *(fragment(*each) for each in fragments), delta("stop")])
    assert got.calls == calls and got.draft.ended and not got.draft.failure


def test_the_legacy_function_call():
    events = [delta(function_call={"name": R, "arguments": HEAD}), delta(function_call={"arguments": TAIL})]
    assert decoded(openai.OpenAiDecoder, events).calls == [A]


def test_a_whole_reply_has_ended_and_its_calls_stay_apart():
    watched = Watched()
    calls = [{"function": {"name": "status"}}] * 2
    openai.OpenAiDecoder(watched.draft).add_body({"choices": [{"message": {"tool_calls": calls}}]})
    assert watched.finish().calls == [("status", {})] * 2 and watched.draft.ended


def test_a_closing_message_adds_only_its_calls():
    message = {"content": "Hi.", "tool_calls": [{"function": {"name": R, "arguments": ARGS}}]}
    got = decoded(openai.OpenAiDecoder, [delta(content="Hi."), {"choices": [{"message": message}]}])
    assert (got.message.text, got.calls) == ("Hi.", [A])


def test_a_parsed_call_at_the_limit_is_not_trusted():
    assert decoded(
        openai.OpenAiDecoder, [fragment(0, "x", R, {"path": "a"}), delta("length"), delta("stop")]
    ).calls == [(R, CUT_OFF)]


@pytest.mark.parametrize("reason", ["error", "content_filter", "SAFETY", "content_filter: RECITATION", "abort"])
def test_a_bad_end_is_a_failure(reason):
    assert decoded(openai.OpenAiDecoder, [delta(content="Half"), delta(reason), delta("stop")]).draft.failure


@pytest.mark.parametrize(
    "event",
    [
        {"usage": {"prompt_tokens": 10, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 7}}},
        {"usage": {"prompt_cache_hit_tokens": 7, "prompt_cache_miss_tokens": 3, "completion_tokens": 2}},
        {"timings": {"cache_n": 7, "prompt_n": 3, "predicted_n": 2}},
        {"choices": [{"usage": {"input_tokens": 10, "output_tokens": 2.0, "cached_tokens": 7}}]},
    ],
)
def test_usage(event):
    assert decoded(openai.OpenAiDecoder, [event, {"usage": {"prompt_tokens": None}}]).draft.usage == Usage(10, 2, 7)


def test_content_in_parts():
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Yes"}, "."]
    message = decoded(openai.OpenAiDecoder, [delta(content=parts)]).message
    assert (message.reasoning, message.text) == ("Hm.", "Yes.")


def test_what_the_server_wants_back_follows_a_renamed_call():
    signature, text = {"google": {"thought_signature": "s"}}, {"type": "reasoning.text", "index": 0}
    secret = {"type": "reasoning.encrypted", "data": "d", "id": "x:0"}
    events = [
        delta(reasoning="H", reasoning_details=[text | {"text": "H"}]),
        delta(reasoning_details=[text | {"text": "m."}, text | {"signature": "s"}, secret]),
        fragment(0, "x:0", R, ARGS, extra_content=signature),
    ]
    message = decoded(openai.OpenAiDecoder, events).message
    message = replace(message, calls=(replace(message.calls[0], id="new"),))
    (sent,) = sent_back(wire_format("openai"), message)
    assert sent["reasoning"] == "Hm." and sent["tool_calls"][0]["extra_content"] == signature
    assert sent["reasoning_details"] == [text | {"text": "Hm.", "signature": "s"}, secret | {"id": "new"}]
    (elsewhere,) = sent_back(wire_format("openai"), message, is_same_server=False)
    assert elsewhere.keys() == {"role", "content", "tool_calls"} and "extra_content" not in elsewhere["tool_calls"][0]
