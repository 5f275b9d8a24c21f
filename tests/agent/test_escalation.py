"""A model gets more help by what it does, and the help that has worked is remembered."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from tests.support.model_server import DONE, Raw, Turn, call, delta, say
from tests.support.rig import BUGGY, FIX
from tests.support.servers import as_llamacpp, entry

REPAIR = "test_calc.py fails. Fix the code."
FIXED = BUGGY.replace("-", "+")
PRINTED = say('First:\n```json\n{"name": "read_file", "arguments": {"path": "calc.py"}}\n```\nThen I see.')
CORRECTION = say(json.dumps({"wrong_line": "return a - b", "corrected_line": "return a + b"}))
RUN_TEST = call("execute_command", command="python3 -B test_calc.py")


@pytest.fixture(autouse=True)
def calc(rig):
    rig.configure(indexing={"enabled": False})
    rig.write("test_calc.py", "from calc import add\nassert add(2, 3) == 5\n")
    return rig.write("calc.py", BUGGY)


def edit(search, replace, path="calc.py"):
    return call("replace_in_file", path=path, search=search, replace=replace)


def in_json(name, **arguments):
    return say(json.dumps({"name": name, "arguments": arguments}))


def script_endless(rig, next_reply, **piece):
    """Make the next reply one that never ends. The event is set when LCA hangs up."""
    hung_up = threading.Event()

    def chunks():
        try:
            while True:
                yield from (delta(**piece), 0.001)
        finally:
            hung_up.set()

    rig.model.script(Raw(chunks()), next_reply)
    return hung_up


@pytest.mark.parametrize(
    "slip",
    [PRINTED, say("I edited calc.py."), edit("a ? b", "a + b"), call("read_file", path="src/calc.py")],
    ids=["printed call", "false claim", "unread file", "wrong path"],
)
async def test_one_slip_changes_nothing_for_a_model_that_is_not_small(rig, calc, chat, slip):
    as_llamacpp(rig.model)
    last = await chat.turn(slip, FIX, text=REPAIR)
    first = rig.model.requests[0]
    assert len(rig.model.requests) == 3
    assert last.body | {"messages": [], "max_tokens": 0} == first.body | {"messages": [], "max_tokens": 0}
    assert "from calc import" not in last.text
    assert not rig.setup.with_name("models.json").exists()


async def test_slips_between_good_steps_do_not_add_up(rig, chat):
    steps = [call("read_file", path=path) for number in range(6) for path in (f"no{number}.py", "calc.py")]
    assert "from calc import" not in (await chat.turn(*steps, text=REPAIR)).text


@pytest.mark.parametrize(
    "slips",
    [
        [PRINTED, PRINTED],
        [edit("?", "!", "a.txt"), say("All tests pass.")],
        [call("read_file", path=f"src/{number}.py") for number in range(4)],
        [edit("?", "!", "a.txt"), *[call("list_files")] * 2, edit("?", "!", "b.txt"), PRINTED],
    ],
    ids=["printed calls", "unread file and false claim", "wrong paths", "mixed"],
)
async def test_more_slips_get_it_the_named_test_and_what_that_imports(rig, chat, slips):
    rig.write("a.txt", "a\n")
    rig.write("b.txt", "b\n")
    last = await chat.turn(*slips, FIX, text=REPAIR)
    assert BUGGY in last.results
    assert any("from calc import" in result for result in last.results)
    assert last.tools


async def test_a_small_model_that_repeats_itself_gets_the_files(rig, chat):
    as_llamacpp(rig.model, parameters=3e9)
    assert BUGGY in (await chat.turn(*[call("list_files")] * 3, FIX, text="Fix calc.py")).results


def test_then_its_calls_must_fit_a_schema_which_is_remembered_and_can_be_forgotten(rig, calc):
    as_llamacpp(rig.model)
    fix = in_json("replace_in_file", path="calc.py", search="a - b", replace="a + b")
    rig.model.script(PRINTED, PRINTED, PRINTED, fix, in_json("answer", text="It adds now."))
    assert rig.lca("run", "--yes", "Fix calc.py").stdout.strip().endswith("It adds now.")
    assert calc.read_text() == FIXED
    assert ["response_format" in request.body for request in rig.model.requests] == [False] * 3 + [True] * 2
    rig.model.script(in_json("answer", text="Hello."))
    assert rig.lca("run", "Hello").stdout.strip() == "Hello."
    assert "a schema for its calls" in rig.lca("doctor", status=None).stdout
    rig.lca("models")
    rig.lca("run", "Hello")
    assert rig.model.requests[-1].tools


async def test_where_the_server_is_not_known_to_enforce_a_schema_it_is_guided_next(rig, calc, chat):
    await chat.turn(PRINTED, PRINTED, PRINTED, say(f"```python\n{FIXED}```"), text="Fix add in calc.py")
    assert [bool(request.tools) for request in rig.model.requests] == [True, True, True, False]
    assert calc.read_text() == FIXED


async def test_help_that_has_not_worked_is_not_remembered(rig, chat):
    rig.model.default = PRINTED
    assert not (await chat.send("Fix add in calc.py")).ok
    assert not rig.setup.with_name("models.json").exists()


@pytest.mark.parametrize("how", ["toolCallStyle", "supportsTools"])
async def test_an_explicit_setting_wins(rig, chat, how):
    as_llamacpp(rig.model, parameters=3e9)
    if how == "toolCallStyle":
        rig.yaml(providers={"llamacpp": entry(rig.model)}, toolCallStyle="native", repoMap=False)
    else:
        rig.yaml(providers={"llamacpp": entry(rig.model, supportsTools=True)}, repoMap=False)
    rig.model.default = PRINTED
    await chat.send(REPAIR)
    assert all("write_file" in request.tools and not request.results for request in rig.model.requests)


class TestSmallModel:
    @pytest.fixture(autouse=True)
    def small(self, rig):
        as_llamacpp(rig.model, parameters=3e9)

    async def test_one_that_does_well_is_left_alone(self, rig, calc, chat):
        await chat.turn(call("read_file", path="calc.py"), FIX, RUN_TEST, say("The test passes."), text=REPAIR)
        assert len(rig.model.requests) == 4
        assert all(request.tools for request in rig.model.requests)
        assert not chat.notices

    def test_a_repair_is_guided_after_a_slip_and_next_time_at_once(self, rig, calc):
        rig.model.script(PRINTED, CORRECTION, CORRECTION)
        rig.lca("run", "--yes", REPAIR)
        calc.write_text(BUGGY)
        rig.lca("run", "--yes", REPAIR)
        assert calc.read_text() == FIXED
        rig.lca("run", "What does calc.py do?")
        assert [len(request.tools) > 0 for request in rig.model.requests] == [True, False, False, True]

    @pytest.mark.parametrize("piece", ["So, well. ", "```\nread_file(calc.py)\n"], ids=["rambling", "printed call"])
    async def test_a_reply_that_goes_wrong_is_stopped_while_it_streams(self, rig, calc, chat, piece):
        hung_up = script_endless(rig, CORRECTION, content=piece)
        await chat.send(REPAIR)
        assert calc.read_text() == FIXED
        assert hung_up.wait(10)

    async def test_code_is_made_up_only_before_anything_is_read(self, rig, calc, chat):
        text = f"The fault:\n```python\n{BUGGY}```\nI fix it."
        explained_fix = Turn(text, FIX.calls)
        await chat.turn(call("read_file", path="calc.py"), explained_fix, RUN_TEST, text=REPAIR)
        assert not chat.notices
        calc.write_text(BUGGY)
        rig.model.script(explained_fix, CORRECTION)
        assert "where a call was due" in rig.lca("run", "--yes", REPAIR).stderr

    async def test_a_printed_call_is_stopped_in_any_request_for_a_change(self, rig, chat):
        hung_up = script_endless(rig, FIX, content="Next:\n```\nread_file(calc.py)\n```\n")
        await chat.send("Fix calc.py")
        assert "printed a call" in chat.notices
        assert hung_up.wait(10)

    @pytest.mark.parametrize(
        "slip",
        [Raw([delta(content='{"name": "grep", "argu'), delta("length"), DONE]), call("grep")],
        ids=["held back until the limit", "wrong arguments"],
    )
    async def test_other_slips_in_a_repair(self, rig, calc, chat, slip):
        await chat.turn(slip, CORRECTION, text=REPAIR)
        assert rig.model.requests[0].body["max_tokens"] == 120
        assert calc.read_text() == FIXED

    async def test_the_low_limit_is_dropped_once_it_turns_out_to_think(self, rig, chat):
        thought = Raw([delta(reasoning_content="Hmm."), delta("length"), DONE])
        await chat.turn(thought, FIX, RUN_TEST, text=REPAIR)
        assert rig.model.requests[1].body["max_tokens"] > 1000
        assert not chat.notices

    def test_it_is_helped_inside_attempts(self, rig, calc):
        rig.model.default = lambda request: PRINTED if request.tools else CORRECTION
        rig.lca("run", "--yes", "--attempts", "2", "--check", "python3 -B test_calc.py", REPAIR)
        assert calc.read_text() == FIXED

    def test_it_is_helped_inside_a_task(self, rig, calc):
        rig.model.script(PRINTED, CORRECTION)
        rig.lca("task", "start", REPAIR)
        assert calc.read_text() == BUGGY
        rig.lca("task", "review", "--yes")
        assert calc.read_text() == FIXED

    async def test_a_long_answer_to_a_question_is_not_stopped(self, chat):
        assert await chat.response("Explain calc.py", say("Well. " * 400)) == "Well. " * 400

    async def test_its_wrong_edits_are_taken_back_when_guidance_takes_over(self, rig, calc, chat):
        await chat.turn(
            call("write_file", path="new.py", content="x = 1\n"), edit("-", "*"), RUN_TEST, CORRECTION, text=REPAIR
        )
        assert calc.read_text() == FIXED
        assert not (rig.root / "new.py").exists()

    async def test_a_weakened_test_is_put_back(self, rig, calc, chat):
        await chat.turn(edit("== 5", "== -1", "test_calc.py"), say("Done."), CORRECTION, text=REPAIR)
        assert "== 5" in (rig.root / "test_calc.py").read_text()
        assert calc.read_text() == FIXED

    async def test_a_right_edit_that_it_has_not_tested_is_tested_and_kept(self, rig, calc, chat):
        rig.model.script(FIX, say("All tests pass."))
        assert (await chat.send(REPAIR)).ok
        assert len(rig.model.requests) == 2
        assert calc.read_text() == FIXED
        assert not rig.setup.with_name("models.json").exists()

    def test_long_thinking_is_stopped_and_turned_off_from_then_on(self, rig, calc):
        hung_up = script_endless(rig, FIX, reasoning_content="Hmm, let me see. " * 10)
        rig.lca("run", "--yes", "Fix calc.py")
        rig.lca("run", "Hello")
        assert hung_up.wait(10)
        switches = [
            request.body.get("chat_template_kwargs", {}).get("enable_thinking") for request in rig.model.requests
        ]
        assert switches == [None, False, False, False]
        assert rig.model.requests[1].body["reasoning_effort"] == "none"

    async def test_thinking_that_the_user_has_asked_for_is_not_stopped(self, rig, chat):
        rig.configure(reasoningEffort="high")
        thinking = Raw([delta(reasoning_content="Hmm. " * 3000), delta(content="Hi."), delta("stop"), DONE])
        assert await chat.response("Hello", thinking) == "Hi."


def test_a_stored_table_with_help_opens(rig, calc):
    table = rig.setup.with_name("models.json")
    shutil.copy(Path(__file__).parents[1] / "samples/models-v1-with-help.json", table)
    table.write_text(table.read_text().replace("http://gpu-box", rig.model.origin))
    rig.model.script(CORRECTION)
    rig.lca("run", "--yes", REPAIR)
    assert calc.read_text() == FIXED


class TestFailedSearch:
    async def test_in_an_unread_file_it_gets_the_file_without_its_secrets(self, rig, chat):
        token = "ghp_" + "aB3dE5gH7j" * 3 + "kL9mN1"
        rig.write("a.py", f"first = '{token}'\n" + "\n" * 30 + "last = 2\n")
        result = await chat.tool("replace_in_file", path="a.py", search="nowhere to be found", replace="x")
        assert "first = '[SECRET_" in result
        assert "last = 2" in result

    async def test_a_file_that_it_has_read_is_not_sent_again(self, chat):
        last = await chat.turn(call("read_file", path="calc.py"), edit("nowhere to be found", "x"))
        assert "def add" not in last.results[-1]

    async def test_a_long_file_is_not_sent(self, rig, chat):
        rig.write("a.py", "x = 1\n" * 20_000)
        result = await chat.tool("replace_in_file", path="a.py", search="nowhere to be found", replace="x")
        assert "Read it first" in result
        assert len(result) < 500

    async def test_where_a_read_needs_approval_the_file_is_not_sent(self, chat):
        chat.session.set_mode("manual")
        assert "def add" not in (await chat.turn(edit("nowhere to be found", "x"))).results[-1]
