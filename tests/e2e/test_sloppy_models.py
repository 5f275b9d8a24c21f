"""Servers that refuse things, and models that stall, fib or repeat themselves."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from tests.support.model_server import DONE, Raw, Turn, anthropic_stream, call, delta, error, event, say
from tests.support.servers import as_llamacpp

PROMPTED = say('<tool_call name="read_file">{"path": "a.txt"}</tool_call>')
SHOWN = {"display": "summarized"}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def test_a_refused_parameter_is_adapted_and_remembered(rig):
    refusal = error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    rig.model.default = lambda request: refusal if "max_tokens" in request.body else say("Accepted.")
    rig.turn()
    rig.turn()
    assert [request.body.get("max_completion_tokens") for request in rig.model.requests] == [None, 4096, 4096]


def test_format_1_of_the_models_file_opens(rig):
    sample = Path(__file__).parents[1] / "samples/tables-v1/models.json"
    shutil.copy(sample, kept := rig.setup.with_name("models.json"))
    kept.write_text(kept.read_text().replace("http://gpu-box", rig.model.origin))
    rig.turn()
    assert rig.model.requests[0].body["max_completion_tokens"] == 2000


@pytest.mark.parametrize("how", ["refuses", "says so", "answers empty"])
def test_a_model_without_native_tools_moves_to_prompt_style(rig, how):
    rig.write("a.txt", "the contents")
    as_llamacpp(rig.model, tools=how != "says so")
    native = {"refuses": [error(400, "scripted does not support tools")], "answers empty": [say(""), say("")]}
    assert "its tools in the prompt" in rig.turn(*native.get(how, []), PROMPTED)
    rig.turn(flags=("--continue",))
    assert not rig.model.requests[-1].tools and "the contents" in rig.model.requests[-1].text


def test_a_model_that_has_called_natively_stays_native(rig):
    assert "reply was empty" in rig.turn(call("list_files"), say(""), say(""), status=1)
    assert len(rig.model.requests) == 3 and rig.model.requests[-1].tools


def test_a_leaked_call_needs_approval_and_its_markup_is_not_shown(rig):
    leak = "On it.\n<function=write_file><parameter=path>x</parameter><parameter=content>y</parameter></function>"
    shown = rig.turn(say(leak), flags=())
    assert "denied: Write x" in shown and "<function" not in shown and not (rig.root / "x").exists()


def test_a_cut_off_call_is_not_run_or_replayed(rig):
    rig.configure(maxTokens=1000)
    half = {"index": 0, "id": "c", "function": {"name": "write_file", "arguments": '{"path": "x", "content": "hal'}}
    rig.turn(Raw([delta(tool_calls=[half]), delta("length"), DONE]), Raw([delta("length"), DONE]))
    sent = rig.model.requests[-1].text
    assert not (rig.root / "x").exists() and sent.count("smaller steps") == 2 and '"hal' not in sent


def test_an_error_inside_a_200_is_one(rig):
    busy = Raw([event({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})])
    broken = Raw([event({"error": {"code": 400, "message": "the template is broken"}}), DONE])
    assert "the template is broken" in rig.turn(busy, broken, status=1) and len(rig.model.requests) == 2


def test_reasoning_goes_back_only_to_its_server(rig, other):
    rig.use("anthropic")
    thought = [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "signature_delta", "signature": "c2ln"}]
    use = {"type": "tool_use", "id": "toolu_1", "name": "list_files", "input": {}}
    rig.turn(anthropic_stream([({"type": "thinking", "thinking": ""}, thought), (use, [])], "tool_use"))
    assert rig.model.requests[-1].said["content"][0]["signature"] == "c2ln"
    rig.configure(anthropicBaseUrl=other.origin)
    rig.lca("run", "--continue", "Go on")
    assert "c2ln" not in other.requests[0].text


def test_an_older_claude_gets_a_thinking_budget(rig):
    rig.use("anthropic")
    rig.configure(reasoningEffort="medium")
    rig.turn(error(400, "adaptive thinking is not supported on this model"))
    first, second = (request.body for request in rig.model.requests)
    assert (first["thinking"], first["output_config"]) == ({"type": "adaptive", **SHOWN}, {"effort": "medium"})
    assert second["thinking"] == {"type": "enabled", "budget_tokens": 8192, **SHOWN} and "temperature" not in second


def test_a_false_claim_is_challenged_twice_and_then_shown_as_such(rig):
    rig.model.default = say("I have created hello.py.")
    assert "no tool made its claim true" in rig.turn(status=4) and len(rig.model.requests) == 3
    assert "Task Completed" in rig.turn(rig.model.default, call("write_file", path="hello.py", content="x"))
    rig.lca("run", "--continue", "What did you do?")
    assert len(rig.model.requests) == 7


@pytest.mark.usefixtures("either_provider")
def test_a_model_that_repeats_itself_is_warned_and_paused(rig):
    rig.model.default = call("list_files")
    assert "repeating" in (shown := rig.turn(status=3)) and "lca run --continue" in shown
    assert ["repeating the same" in request.text for request in rig.model.requests] == [False] * 3 + [True] * 2
    rig.turn(Turn(calls=(("list_files", {}),) * 30), status=3)


def test_a_placeholder_never_replaces_real_code(rig):
    path = rig.write("a.py", code := "".join(f"def f{n}():\n    return {n}\n\n" for n in range(9)))
    lazy = call("write_file", path="a.py", content="def f0():\n    return 1\n# rest unchanged\n")
    rig.turn(call("read_file", path="a.py"), lazy)
    assert "real code" in rig.model.requests[-1].results[-1]
    assert path.read_text() == code


def test_a_wrong_path_gets_the_nearest_real_ones(rig):
    for name in ("src/shop/pricing.py", "src/shop/cart.py", "README.md"):
        rig.write(name, "x")
    calls = (
        ("read_file", {"path": "pricing.py"}),
        ("read_file", {"path": "/path/to/pricing.py"}),
        ("replace_in_file", {"path": "src/pricng.py", "search": "x", "replace": "y"}),
        ("delete_file", {"path": "shop\\Pricing.js"}),
    )
    rig.turn(Turn(calls=calls))
    assert all(result.endswith("nearest real paths: src/shop/pricing.py") for result in rig.model.requests[-1].results)


@pytest.mark.usefixtures("either_provider")
def test_an_image_is_sent_and_kept(rig):
    (shot := rig.outside / "a shot.png").write_bytes(PNG)
    rig.turn(flags=("--image", str(shot)))
    shot.unlink()
    rig.turn(flags=("--continue",))
    assert all(base64.b64encode(PNG).decode() in json.dumps(request.body) for request in rig.model.requests)


def test_an_image_that_cannot_be_used_is_said_so(rig):
    rig.write("a.png", PNG), rig.write("b.png", "text")
    assert "not a PNG" in rig.turn(flags=("--image", "b.png"), status=2)
    as_llamacpp(rig.model, vision=False)
    assert "takes no images" in rig.turn(flags=("--image", "a.png")) and "base64" not in rig.model.requests[0].text
