"""What a request gets where the user has set nothing: limits, temperature, thinking, and the price."""

import json

import pytest

from lca_core.protocol.events import Meter, Usage, Waiting
from tests.support.model_server import DONE, MODEL, Raw, call, delta, error, event, say
from tests.support.servers import as_llamacpp, as_ollama, listing

CUT = Raw([delta(reasoning_content="Thinking."), delta("length"), DONE])


def limits(rig):
    return [request.body["max_tokens"] for request in rig.model.requests]


@pytest.mark.parametrize(
    ("name", "fields", "limit"),
    [
        (MODEL, {}, 4_096),
        (MODEL, {"max_model_len": 131_072}, 32_000),
        (MODEL, {"max_model_len": 32_768}, 16_384),
        (MODEL, {"context_length": 131_072, "top_provider": {"max_completion_tokens": 8_000}}, 8_000),
        ("gpt-4o", {}, 16_384),
        ("gemini-3.8-flash", {}, 32_000),
    ],
)
async def test_the_output_limit_fits_the_model_with_the_flat_keys_too(rig, chat, name, fields, limit):
    listing(rig.model, name, **fields)
    rig.configure(model=name)
    await chat.turn()
    assert limits(rig) == [limit]


async def test_the_limit_rises_after_each_cut_up_to_the_models_own(rig, chat):
    listing(rig.model, max_completion_tokens=65_536)
    await chat.turn(CUT, CUT)
    assert limits(rig) == [32_000, 65_536, 65_536]
    assert "now 65,536 tokens" in chat.notices


async def test_the_limit_stops_rising_if_something_else_cuts_the_replies(rig, chat):
    short = Raw([delta("length"), event({"choices": [], "usage": {"completion_tokens": 100}}), DONE])
    await chat.turn(short, short)
    assert limits(rig) == [4_096, 16_384, 16_384]


@pytest.mark.parametrize(
    ("status", "words", "limit"),
    [
        (402, "You requested up to 32000 tokens, but can only afford 9000.", 6_750),
        (400, "`max_tokens` must be less than or equal to `8000`, less than `context_window`", 8_000),
        (400, "too many tokens: max tokens must be less than or equal to 8000 - received 32000.", 8_000),
        (429, "Request too large on tokens per min (TPM): Limit 30000, Requested 32000.", 8_192),
        (413, "Request too large on tokens per minute (TPM): Limit 12000, Requested 33500", 8_192),
        (400, "max_tokens is too large", 8_192),
    ],
)
async def test_a_limit_that_lca_chose_gives_way_when_it_is_refused(rig, chat, status, words, limit):
    listing(rig.model, context_length=131_072)
    await chat.turn(error(status, words), call("list_files"))
    assert limits(rig) == [32_000, limit, limit]
    assert f"{limit:,} tokens" in chat.notices


async def test_a_limit_that_the_user_set_never_rises(rig, chat):
    rig.configure(maxTokens=1_000)
    await chat.turn(CUT)
    assert limits(rig) == [1_000, 1_000]


async def test_a_file_that_was_cut_is_written_at_the_next_try(rig, chat):
    half = {"index": 0, "id": "c", "function": {"name": "write_file", "arguments": '{"path": "a.py", "content": "x'}}
    whole_file = call("write_file", path="a.py", content="x = 1\n")
    await chat.turn(Raw([delta(tool_calls=[half]), delta("length"), DONE]), whole_file)
    assert limits(rig) == [4_096, 16_384, 16_384]
    assert "made again in full" in rig.model.requests[1].text
    assert (rig.root / "a.py").read_text() == "x = 1\n"


def test_an_answer_that_was_cut_is_asked_for_again_and_printed_once(rig):
    rig.model.script(Raw([delta(content="The fir"), delta("length"), DONE]), say("The first and the last."))
    assert rig.lca("run", "Explain.").stdout == "The first and the last.\n"


@pytest.mark.parametrize(
    ("name", "fields", "settings", "sent"),
    [
        (MODEL, {}, {}, 0.2),
        ("gpt-4o", {}, {}, 0.2),
        ("qwen3-coder", {}, {}, 0.2),
        ("gemini-3.1-pro-preview", {}, {}, None),
        ("o4-mini", {}, {}, None),
        ("deepseek-r1:8b", {}, {}, None),
        (MODEL, {"supported_parameters": ["tools", "reasoning"]}, {}, None),
        (MODEL, {"default_model_temperature": 0.3}, {}, None),
        (MODEL, {"owned_by": "vllm"}, {}, None),
        (MODEL, {}, {"reasoningEffort": "high"}, None),
        ("o4-mini", {}, {"temperature": 0.7}, 0.7),
    ],
)
async def test_the_temperature(rig, chat, name, fields, settings, sent):
    listing(rig.model, name, **fields)
    rig.configure(model=name, **settings)
    assert (await chat.turn()).body.get("temperature") == sent


async def test_a_model_that_turns_out_to_reason_gets_no_more_temperature(rig, chat):
    await chat.turn(Raw([delta(reasoning_content="Hm."), delta(content="Yes."), delta("stop"), DONE]))
    assert "temperature" not in (await chat.turn()).body


@pytest.mark.parametrize(("default", "sent"), [(0.800000011920929, 0.2), (0.6000000238, None)])
async def test_llama_server_keeps_a_temperature_that_it_was_given(rig, chat, default, sent):
    as_llamacpp(rig.model)
    rig.model.routes["/props"]["default_generation_settings"]["params"] = {"temperature": default}
    assert (await chat.turn()).body.get("temperature") == sent


async def test_ollama_is_told_its_models_own_temperature_since_it_would_use_1(rig, chat):
    as_ollama(rig.model, window=32_768)[f"{MODEL}:latest"]["parameters"] = "top_k   20\ntemperature   0.6"
    assert (await chat.turn()).body["temperature"] == 0.6


@pytest.mark.parametrize(
    ("preset", "name", "window"),
    [("gemini", "gemini-flash-latest", 1_000_000), ("openai", "gpt-5", 400_000), ("box", "gpt-4o", 128_000)],
)
async def test_a_well_known_model_has_its_window(rig, chat, preset, name, window):
    rig.use_preset(preset, model=name)
    await chat.turn()
    assert [event.window for event in chat.events if isinstance(event, Meter)][-1] == window


async def test_an_unknown_model_in_a_cloud_gets_a_large_file_whole(rig, chat):
    rig.use_preset("azure", model="mine")
    text = "".join(f"value_{n} = compute({n}, 'some words')\n" for n in range(2_000))
    rig.write("big.py", text)
    assert text in (await chat.turn(text="Explain @big.py")).text


def metered(**more):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 1_000, "prompt_tokens_details": {"cached_tokens": 4_000}}
    return Raw([delta(content="Hi."), delta("stop"), event({"choices": [], "usage": usage | more}), DONE])


def cost(chat):
    (usage,) = (event for event in chat.events if isinstance(event, Usage))
    return usage.cost


@pytest.mark.parametrize(
    ("preset", "options", "usage", "dollars"),
    [
        ("openai", {"api": "chat"}, {}, 0.03),
        ("azure", {}, {}, 0.03),
        ("openrouter", {}, {"cost": 0.5}, 0.5),
        ("openrouter", {"prices": {"input": 1, "output": 1}}, {"cost": 0.5}, 0.011),
        ("box", {}, {}, 0),
    ],
)
async def test_the_cost(rig, chat, preset, options, usage, dollars):
    rig.use_preset(preset, model="gpt-4o", **options)
    await chat.turn(metered(**usage))
    assert cost(chat) == pytest.approx(dollars)


async def test_the_cost_by_the_servers_list(rig, chat):
    listing(rig.model, pricing={"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0"})
    await chat.turn(metered())
    assert cost(chat) == pytest.approx(0.022)


async def test_a_local_engine_costs_nothing_whatever_its_model_is_called(rig, chat):
    as_llamacpp(rig.model, window=32_768)
    rig.use_preset("deepseek", model="deepseek-flash")
    await chat.turn(metered())
    assert cost(chat) == 0


@pytest.mark.parametrize(
    ("name", "effort", "thinking"),
    [
        ("claude-sonnet-5-6", "auto", {"type": "adaptive", "display": "summarized"}),
        ("claude-opus-4-7", "high", {"type": "adaptive", "display": "summarized"}),
        ("claude-opus-4-7", "auto", None),
        ("claude-sonnet-4-20250514", "auto", None),
    ],
)
async def test_claude_is_asked_for_thinking_that_can_be_shown(rig, chat, name, effort, thinking):
    rig.use_preset("claude", model=name)
    rig.configure(reasoningEffort=effort)
    assert (await chat.turn()).body.get("thinking") == thinking


@pytest.mark.parametrize(("name", "is_marked"), [("anthropic/claude-sonnet-5.6", True), ("qwen/qwen3-coder", False)])
async def test_claude_behind_a_router_is_asked_to_cache(rig, chat, name, is_marked):
    rig.configure(model=name)
    assert ("cache_control" in (await chat.turn()).body) is is_marked


@pytest.mark.parametrize(("effort", "thinks", "level"), [("off", False, "low"), ("max", True, "high")])
@pytest.mark.usefixtures("every_format")
async def test_llama_servers_template_gets_the_effort(rig, chat, effort, thinks, level):
    as_llamacpp(rig.model)
    rig.configure(reasoningEffort=effort)
    assert (await chat.turn()).body["chat_template_kwargs"] == {"enable_thinking": thinks, "reasoning_effort": level}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"shutdown_date": "2027-03-01"}, "retires on 2027-03-01"),
        ({"lifecycle": "deprecated", "retires_at": "2027-03-01T00:00:00Z"}, "retires on 2027-03-01"),
        ({"lifecycle": "deprecated", "retires_at": None}, "is deprecated"),
        ({"expiration_date": "2027-03-01"}, "retires on 2027-03-01"),
        ({"deprecation": {"inference": 1803859200}}, "retires on 2027-03-01"),
        ({"deprecation": "2027-03-01T12:00:00Z", "deprecation_replacement_model": "next"}, "in favour of next"),
    ],
)
async def test_a_retiring_model_is_named_once(rig, chat, fields, words):
    listing(rig.model, **fields)
    await chat.turn()
    await chat.turn()
    assert chat.notices.count(words) == 1


def slow_call(is_native):
    arguments = json.dumps({"path": "page.html", "content": "<p>long</p>" * 200})
    parts = [arguments[:1_000], arguments[1_000:2_000], arguments[2_000:]]
    if is_native:
        pieces = [
            delta(tool_calls=[{"index": 0, "function": {"name": "write_file", "arguments": part}}]) for part in parts
        ]
    else:
        pieces = [
            delta(content='<tool_call name="write_file">' + parts[0]),
            *(delta(content=each) for each in parts[1:]),
        ]
        pieces.append(delta(content="</tool_call>"))
    return Raw([pieces[0], 0.8, pieces[1], 0.8, *pieces[2:], delta("stop"), DONE])


@pytest.mark.parametrize("is_native", [True, False])
async def test_a_long_call_shows_its_file_and_size(rig, chat, is_native):
    await chat.turn(slow_call(is_native))
    shown = {(event.text, event.detail) for event in chat.events if isinstance(event, Waiting)}
    assert shown & {("Writing page.html", "1.0 kB"), ("Writing page.html", "2.0 kB")}


def test_a_log_gets_one_line_for_a_long_call(rig):
    assert rig.turn(slow_call(is_native=True)).count("Writing page.html (") == 1
