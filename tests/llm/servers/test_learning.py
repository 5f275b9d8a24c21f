"""What is learned from a refusal holds for the value, the chat or the model, and for nothing wider."""

import hashlib
import json

import pytest

from lca_core.protocol.events import Usage
from tests.support.model_server import DONE, Raw, Turn, anthropic_stream, call, delta, error, refusal, say
from tests.support.model_server import responses_stream as responses
from tests.support.responses_api import call_item, reasoning_item
from tests.support.servers import attach_image

FILTER = refusal("The prompt triggered the content management policy.", param="prompt", code="content_filter")


def refuses_minimal(request):
    if request.body.get("reasoning_effort") == "minimal":
        return refusal("Unsupported value: 'minimal' for 'reasoning_effort'. Take 'low' or 'high'.")
    return say("Fine.")


def test_a_refused_value_is_replaced_told_once_listed_and_cleared(rig):
    rig.model.default = refuses_minimal
    rig.configure(reasoningEffort="minimal")
    told = "scripted refuses the reasoningEffort minimal, so it gets low."
    assert told in rig.turn()
    assert told not in rig.turn()
    rig.configure(reasoningEffort="high")
    rig.turn()
    assert [request.body["reasoning_effort"] for request in rig.model.requests] == ["minimal", "low", "low", "high"]
    assert told in rig.lca("doctor").stdout
    assert "Forgot" in rig.lca("models").stderr
    assert told not in rig.lca("doctor").stdout


async def test_an_open_chat_follows_when_the_user_clears_it(rig, chat):
    await chat.turn(error(400, "scripted does not support tools"))
    assert not (await chat.turn()).tools
    rig.lca("models")
    assert (await chat.turn()).tools


async def test_a_change_that_did_not_help_is_neither_kept_nor_told(rig, chat):
    told = await chat.response("Go", error(400, "scripted does not support tools"), error(400, "It is broken."))
    assert "native" not in told
    assert (await chat.turn()).tools


async def test_the_models_own_words_in_an_error_take_nothing_away(rig, chat):
    quoted = """error parsing tool call: raw='{"content": "Not allowed"', err=unexpected end of JSON input"""
    await chat.turn(error(500, quoted))
    assert all(request.tools for request in rig.model.requests)


def binds_thinking(request):
    """A signature is valid only under the system prompt and the tools that it was made with."""
    body = request.body
    bound = hashlib.sha256(json.dumps([body["system"], body.get("tools")]).encode()).hexdigest()
    blocks = [block for message in body["messages"] for block in message["content"] if block["type"] == "thinking"]
    if any(block["signature"] != bound for block in blocks):
        return error(400, "messages.1.content.0: Invalid `signature` in `thinking` block.")
    thought = ({"type": "thinking", "thinking": ""}, [{"type": "signature_delta", "signature": bound}])
    if body["messages"][-1]["content"][-1]["type"] == "tool_result":
        return anthropic_stream([thought, ({"type": "text", "text": "Done."}, [])], "end_turn")
    use = {"type": "tool_use", "id": f"toolu_{len(body['messages'])}", "name": "list_files", "input": {}}
    return anthropic_stream([thought, (use, [])], "tool_use")


def test_stale_thinking_costs_one_request_and_no_later_thinking(rig):
    rig.use("anthropic")
    rig.model.default = binds_thinking
    rig.turn(flags=("--mode", "ask"))
    assert "no longer accepts its earlier reasoning" in rig.turn(flags=("--continue", "--mode", "act"))
    assert rig.model.requests[-1].said["content"][0]["type"] == "thinking"
    rig.turn(flags=("--continue",))
    rig.turn()
    assert rig.model.requests[-1].said["content"][0]["type"] == "thinking"
    assert len(rig.model.requests) == 4 * 2 + 1


async def test_encrypted_reasoning_that_another_account_made_is_left_out(rig, chat):
    rig.use("responses")
    stale = refusal("The encrypted content could not be verified.", code="invalid_encrypted_content")
    old, new = (responses([reasoning_item(encrypted=each), call_item("list_files", {})]) for each in ("old", "new"))
    request = await chat.turn(old, stale, new)
    assert [item["encrypted_content"] for item in request.body["input"] if item["type"] == "reasoning"] == ["new"]


def refusing(bad, reply):
    return lambda request: reply if bad in request.text else say("Carrying on.")


@pytest.mark.usefixtures("every_format")
def test_a_chat_goes_on_without_the_one_image_that_is_refused(rig):
    good, bad = (attach_image(rig, None, name) for name in ("good-and-larger.png", "bad.png"))
    rig.model.default = refusing(bad, error(400, "The picture is wider than the 2000 pixels that are allowed"))
    done = rig.lca("run", "--image", "good-and-larger.png", "--image", "bad.png", "What is this?")
    assert "The server refused bad.png" in done.stderr
    assert "2000 pixels" in done.stderr
    earlier = len(rig.model.requests)
    rig.lca("run", "--continue", "And now?")
    assert len(rig.model.requests) == earlier + 1
    assert good in rig.model.requests[-1].text


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        ("At most 2 image(s) may be provided in one request.", 2),
        ("Too many images in the request.", 1),
        ("this model only supports one image while more than one image requested", 1),
    ],
)
async def test_of_too_many_images_the_oldest_go(rig, chat, words, kept):
    rig.model.default = lambda request: error(400, words) if request.text.count("data:image") > 2 else say("Seen.")
    images = []
    for name in ("a.png", "b.png", "c.png"):
        images.append(attach_image(rig, chat, name))
        request = await chat.turn()
    assert [image for image in images if image in request.text] == images[-kept:]


async def test_too_many_bytes_cost_the_image_and_not_the_window(rig, chat):
    rig.model.default = refusing(attach_image(rig, chat, "a.png"), error(413, "Request Entity Too Large"))
    assert "Carrying on." in await chat.response("Look")
    assert "Compacted" not in chat.notices


@pytest.mark.parametrize("reply", [FILTER, error(400, "Content Exists Risk"), Raw([delta("content_filter"), DONE])])
async def test_only_the_filtered_result_is_left_out(rig, chat, reply):
    rig.write("good.txt", "a long and harmless text")
    rig.write("bad.txt", "zq-bad")
    rig.model.default = refusing("zq-bad", reply)
    request = await chat.turn(Turn(calls=(("read_file", {"path": "good.txt"}), ("read_file", {"path": "bad.txt"}))))
    assert request.results == [
        "a long and harmless text",
        "[The server's content filter refused this text, or one that was sent with it. It was left out.]",
    ]
    assert "refused a result of read_file" in chat.notices


async def test_the_models_own_filtered_call_is_left_out(rig, chat):
    rig.model.default = refusing("zq-bad", FILTER)
    assert "Carrying on." in await chat.response("Go", call("grep", pattern="zq-bad"))
    assert "a reply of the model" in chat.notices


async def test_an_answered_message_that_the_filter_refuses_later_is_left_out(rig, chat):
    await chat.turn(text="Say zq-bad")
    rig.model.default = refusing("zq-bad", FILTER)
    assert "Carrying on." in await chat.response("Go on")


async def test_a_failure_that_passes_costs_no_image(rig, chat):
    image = attach_image(rig, chat, "a.png")
    assert image in (await chat.turn(error(500, "failed to process image: the server is busy"))).text


async def test_a_guess_that_did_not_help_is_not_kept_beside_the_one_that_did(rig, chat):
    rig.use("anthropic")
    rig.model.default = lambda request: (
        error(400, "cache_control is not allowed") if "cache_control" in json.dumps(request.body) else say("Fine.")
    )
    await chat.turn()
    assert "refuses cache_control, so that is left out" in chat.notices
    assert "on the last message" not in chat.notices


async def test_a_refusal_that_comes_as_a_reply_counts_in_the_cost(rig, chat):
    rig.use("anthropic")
    await chat.response("Go", anthropic_stream([], "refusal"))
    assert Usage(10, 1) in chat.events


async def test_a_filtered_attachment_is_left_out(rig, chat):
    rig.write("bad.txt", "zq-bad")
    rig.model.default = refusing("zq-bad", FILTER)
    assert "Explain" in (await chat.turn(text="Explain @bad.txt")).text
    assert "refused bad.txt" in chat.notices


async def test_the_users_filtered_words_fail_their_turn_and_not_the_next(rig, chat):
    rig.model.default = refusing("zq-bad", FILTER)
    assert "content management policy" in await chat.response("Say zq-bad")
    assert "Carrying on." in await chat.response("Say something else")


async def test_a_reply_that_the_filter_stopped_blames_a_result_only_the_second_time(rig, chat):
    rig.write("bad.txt", "zq-bad")
    rig.model.default = refusing("zq-bad", Raw([delta(content="It says"), delta("content_filter"), DONE]))
    assert "content filter stopped" in await chat.response("Go", call("read_file", path="bad.txt"))
    assert "Carrying on." in await chat.response("Go on")


async def test_picking_the_model_again_tries_what_was_left_out(rig, chat):
    image = attach_image(rig, chat, "a.png")
    assert image not in (await chat.turn(error(400, "Could not process image"))).text
    await chat.session.set_model("scripted")
    assert image in (await chat.turn()).text
