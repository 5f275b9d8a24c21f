"""Servers that fail, stall or misbehave, through `lca run`."""

import json
import re

import pytest

from tests.support.model_server import (
    DONE,
    ModelServer,
    Raw,
    anthropic_stream,
    call,
    delta,
    error,
    event,
    say,
    whole,
)


def test_a_server_error_is_shown_in_the_servers_words(rig):
    rig.model.default = error(400, "max_tokens is too large for this model")
    assert "max_tokens is too large" in rig.turn(status=1)


@pytest.mark.usefixtures("every_format")
def test_replies_need_not_stream(rig):
    rig.configure(stream=False)
    rig.write("a.txt", "the contents")
    assert "All done." in rig.turn(call("read_file", path="a.txt"))
    assert rig.model.requests[-1].body["stream"] is False and rig.model.requests[-1].results == ["the contents"]


def test_a_local_server_may_be_silent_for_long_at_any_point(rig):
    """Ollama streams the words, and then holds a call back until it is whole."""
    rig.configure(timeout=1)
    arguments = json.dumps({"path": "page.html", "content": "<p>long</p>"})
    made = {"index": 0, "id": "c1", "function": {"name": "write_file", "arguments": arguments}}
    chunks = [2.5, delta(content="I will write it."), 1.5, delta(tool_calls=[made]), delta("tool_calls"), DONE]
    assert "first token" in rig.turn(Raw(chunks))
    assert (rig.root / "page.html").exists()


def test_a_local_server_that_stays_silent_is_given_up(rig):
    rig.configure(timeout=0.1)
    shown = rig.turn(Raw([delta(content="slow start"), 20.0]), status=1)
    assert re.search("timed out.* 1.5 seconds", shown)


@pytest.mark.usefixtures("either_provider")
def test_a_server_that_is_down_is_named(rig):
    rig.model.close()
    assert re.search(f"Cannot reach {rig.model.origin}.*refused.*running", rig.lca("run", "Hi", status=1).stderr)


@pytest.mark.usefixtures("either_provider")
def test_nothing_follows_a_redirect_or_a_proxy_away_from_a_local_server(rig):
    other = ModelServer()
    try:
        rig.env |= {"HTTP_PROXY": other.origin, "ALL_PROXY": other.origin}
        rig.model.default = lambda request: whole({}, 307, Location=other.origin + request.path)
        assert "redirect" in rig.turn(status=1)
        assert not other.requests
    finally:
        other.close()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Raw([event({"error": {"message": "the template is broken"}}), DONE]), "the template is broken"),
        (Raw([b"<html><h1>Bad Gateway</h1></html>"], 502), "502: Bad Gateway"),
        (Raw([b"<html>A login page</html>"]), "no openai reply"),
        (Raw([event('{"choices": 7}')]), "no openai reply"),
        (Raw([delta(content="half")], cut=True), "broke off"),
        (Raw([delta(content="half")]), "broke off"),
    ],
)
def test_a_broken_reply_fails_the_turn_and_the_next_is_valid(rig, reply, words):
    rig.model.default = reply
    assert words in rig.turn(status=1)
    rig.turn(say("Fine."), flags=("--continue",))
    assert "half" not in rig.model.requests[-1].text


def test_a_call_that_was_cut_off_is_never_run(rig):
    cut = {"index": 0, "id": "c", "function": {"name": "write_file", "arguments": '{"path": "a", "content": "ha'}}
    rig.turn(Raw([delta(tool_calls=[cut]), delta("length"), DONE]))
    assert "cut off" in rig.model.requests[-1].results[0] and not (rig.root / "a").exists()


def test_a_character_split_between_deltas_arrives_whole(rig):
    halves = (event(json.dumps({"choices": [{"delta": {"content": half}}]})) for half in ("a\u2028\ud83d", "\ude00"))
    assert "a\u2028😀" in rig.turn(Raw([*halves, delta("stop"), DONE]))


@pytest.mark.usefixtures("every_format")
def test_a_refused_temperature_is_left_out(rig):
    rig.configure(temperature=0.5)
    rig.turn(error(400, "`temperature` is not supported by this model"), call("list_files"))
    assert ["temperature" in request.body for request in rig.model.requests] == [True, False, False]


def test_signed_thinking_goes_back_only_to_its_own_server(rig):
    rig.use("anthropic")
    thought = [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "signature_delta", "signature": "c2ln"}]
    use = {"type": "tool_use", "id": "toolu_1", "name": "list_files"}
    rig.turn(anthropic_stream([({"type": "thinking", "thinking": ""}, thought), (use, [])], "tool_use"))
    assert rig.model.requests[-1].said["content"][0] == {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    rig.configure(provider="openai")
    rig.turn(flags=("--continue",))
    assert "c2ln" not in rig.model.requests[-1].text
