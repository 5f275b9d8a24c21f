"""Each mock keeps one published rule of a real server."""

import json
import re

import pytest

from tests.support.model_server import DONE, MODEL, Raw, call, delta, error, event, refusal, say, whole
from tests.support.servers import entry, listing


def reasoned(request):
    if request.body["messages"][-1]["role"] == "tool":
        return Raw([delta(reasoning_content="Listed."), delta(content="Done."), delta("stop"), DONE])
    made = {"index": 0, "function": {"name": "list_files", "arguments": "{}"}}
    return Raw([delta(reasoning_content="I should list."), delta(tool_calls=[made]), delta("tool_calls"), DONE])


def deepseek(request):
    if any("reasoning_content" not in each for each in request.body["messages"] if each["role"] == "assistant"):
        return refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")
    return reasoned(request)


@pytest.mark.parametrize(("preset", "refusals"), [("deepseek", 0), ("box", 1)])
async def test_deepseek_gets_all_its_reasoning_back(rig, chat, preset, refusals):
    rig.use_preset(preset)
    rig.model.default = deepseek
    await chat.turn()
    request = await chat.turn()
    sent = [each["reasoning_content"] for each in request.body["messages"] if each["role"] == "assistant"]
    assert sent == ["I should list.", "Listed.", "I should list."]
    assert len(rig.model.requests) == 4 + refusals


async def test_deepseek_has_its_own_switch_for_reasoning(rig, chat):
    rig.use_preset("deepseek")
    rig.configure(reasoningEffort="off")
    body = (await chat.turn()).body
    assert (body["thinking"], body.get("reasoning_effort")) == ({"type": "disabled"}, None)


def gemini(request):
    firsts = [each["tool_calls"][0] for each in request.body["messages"] if each.get("tool_calls")]
    if any("thought_signature" not in json.dumps(first) for first in firsts):
        words = "Function call is missing a thought_signature in functionCall parts."
        return whole([{"error": {"code": 400, "message": words, "status": "INVALID_ARGUMENT"}}], 400)
    return say("Taken over.")


def mistral(request):
    ids = [each["tool_call_id"] for each in request.body["messages"] if each["role"] == "tool"]
    if not all(re.fullmatch("[a-zA-Z0-9]{9}", each) for each in ids):
        return whole({"message": f"Tool call id was {ids[0]} but must be a-z, A-Z, 0-9, with a length of 9."}, 400)
    return say("Taken over.")


@pytest.mark.parametrize(
    ("name", "server", "requests"),
    [("gemini", gemini, 1), ("box", gemini, 2), ("mistral", mistral, 1), ("box", mistral, 2)],
)
async def test_a_strict_cloud_takes_over_in_the_middle_of_a_turn(rig, chat, other, name, server, requests):
    other.default = server
    rig.configure(providers={name: entry(other)}, fallback={"providers": [name]})
    assert "Taken over." in await chat.response("Go", call("list_files"), error(401, "Expired."))
    assert len(other.requests) == requests
    assert not other.objections


async def test_an_older_claude_takes_over_a_turn_without_a_thinking_budget(rig, chat):
    rig.use("anthropic")
    rig.configure(reasoningEffort="high")
    await chat.turn(error(400, "adaptive thinking is not supported on this model"), call("list_files"))
    assert [request.body.get("thinking", {}).get("type") for request in rig.model.requests] == [
        "adaptive",
        "enabled",
        None,
    ]


BROKEN = json.dumps({"error": {"code": 400, "message": "It is broken."}}).encode()


@pytest.mark.parametrize(
    "chunks",
    [
        [b'error: {"code": 400, "message": "It is broken."}\n\n', DONE],
        [b"error: It is broken.\n\n"],
        [b'event: error\ndata: {"message": "It is broken."}\n\n', DONE],
        [b"event: error\ndata: It is broken.\n\n"],
        [delta(role="assistant"), BROKEN + b"\n\n", DONE],
        [delta(content="Half"), BROKEN],
        [b'{"code": 400, "message": "It is broken."}\n\n', DONE],
        [event({"detail": "It is broken."}), DONE],
        [event({"type": "response.error", "message": "It is broken."})],
        [b"data: [" + BROKEN + b"]\n\n"],
        [b": keep-alive\n\n", BROKEN],
        [delta(role="assistant"), b"It is broken.\n", DONE],
        [event({"choices": [{"delta": {}, "finish_reason": "error", "error": {"message": "It is broken."}}]})],
    ],
)
async def test_an_error_in_a_stream_is_one_however_it_is_framed(rig, chat, chunks):
    assert "reported an error: It is broken." in await chat.response("Go", Raw(chunks))
    assert len(rig.model.requests) == 1


async def test_a_stray_line_does_not_spoil_a_whole_reply(chat):
    told = await chat.response("Go", Raw([b"PROCESSING\n\n", delta(content="Whole."), delta("stop"), DONE]))
    assert told == "Whole."


async def test_lm_studio_is_asked_for_the_window_once_it_has_loaded_the_model(rig, chat):
    def models(_):
        state = {"loaded_context_length": 4096} if rig.model.requests else {}
        return {"data": [{"id": MODEL, "type": "llm", "max_context_length": 131072, **state}]}

    listing(rig.model, owned_by="organization_owner")
    rig.model.routes["/api/v0/models"] = models
    rig.write("a.txt", "".join(f"line {n} of a long file\n" for n in range(1_500)))
    assert (await chat.turn(call("read_file", path="a.txt"))).size < 4096 * 4


async def test_a_listed_window_outranks_a_larger_setting(rig, chat):
    listing(rig.model, max_model_len=8192)
    rig.configure(contextWindow=131_072)
    assert (await chat.turn()).body["max_tokens"] == 4096
    assert "a contextWindow of 131,072 is not used" in chat.notices


def test_a_window_from_an_error_holds_for_the_next_run_and_is_named(rig):
    rig.configure(contextWindow=131_072)
    rig.turn(error(400, "This model's maximum context length is 8192 tokens."))
    assert "a contextWindow of 131,072 is not used" in rig.turn()
    assert rig.model.requests[-1].body["max_tokens"] == 4096


OVERFLOWS = {
    "llama-server": "request ({prompt} tokens) exceeds the available context size ({window} tokens)",
    "vllm": "This model's maximum context length is {window} tokens. Please reduce the length of the messages.",
    "lmstudio": "Cannot truncate prompt with n_keep ({prompt}) >= n_ctx ({window})",
    "no figure": "the input length exceeds the context length",
}


@pytest.mark.parametrize("server", OVERFLOWS)
@pytest.mark.parametrize(("window", "bytes_per_token"), [(4096, 4), (8192, 1.6), (32_768, 2.5)])
@pytest.mark.parametrize("source", ["attachment", "results", "calls", "notes"])
async def test_a_far_smaller_window_than_the_configured_one_is_made_to_fit(
    rig, chat, server, window, bytes_per_token, source
):
    text = "".join(f"line {n} of a long file\n" for n in range(1_200))
    steps = {
        "attachment": [],
        "results": [call("read_file", path=f"{n}.txt") for n in range(4)],
        "notes": [call("read_file", path="deep/a.txt")],
        "calls": [call("write_file", path="new.txt", content=text * 4)],
    }[source]
    for n in range(4):
        rig.write(f"{n}.txt", text + str(n))

    rig.write("deep/AGENTS.md", text)
    rig.write("deep/a.txt", "short")

    def strict(request):
        prompt = int(request.size / bytes_per_token)
        reserved = request.body["max_tokens"] if server == "vllm" else 0
        if prompt + reserved > window:
            return error(400, OVERFLOWS[server].format(prompt=prompt, window=window))
        if not request.tools:
            return say("Notes.")
        return steps.pop() if steps else say("It fits.")

    rig.model.default = strict
    rig.configure(contextWindow=131_072)
    told = await chat.response("Explain @0.txt @1.txt @2.txt @3.txt" if source == "attachment" else "Go")
    assert "It fits." in told
