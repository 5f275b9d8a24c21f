"""Several attempts at one request, judged by a check."""

import itertools
import json
import signal
import subprocess
import sys
import threading

import pytest

from lca_core.environment.changes.change_set import FILE_MODE, Content
from lca_core.environment.layers.staging import StagedChange
from lca_core.protocol.errors import UsageError
from lca_core.workflows.attempts.original_tests import find_changed_tests
from lca_core.workflows.attempts.plan import AttemptPlan, split_options
from tests.support.model_server import MODEL, Turn, call, error, say
from tests.support.rig import BUGGY, FIX, LCA
from tests.support.servers import as_llamacpp, as_ollama, counted
from tests.support.terminal import Console

CHECK = "python3 -B -m unittest"
TEST = """import unittest
import calc


class Add(unittest.TestCase):
    def test_small(self):
        self.assertEqual(calc.add(2, 2), 4)

    def test_large(self):
        self.assertEqual(calc.add(2, 3), 5)
"""
WEAKEN = ("replace_in_file", {"path": "test_calc.py", "search": "Equal", "replace": "NotEqual", "replace_all": True})


def body(text):
    return "replace_in_file", {"path": "calc.py", "search": "a - b", "replace": text}


@pytest.fixture
def calc(rig):
    rig.write("test_calc.py", TEST)
    return rig.write("calc.py", BUGGY)


def play(rig, *attempts, known_results=0, on_start=lambda: None):
    """Each attempt that begins makes the next calls, and then ends."""
    numbers = itertools.count()

    def reply(request):
        if len(request.results) > known_results:
            return counted("That is my change.", 900)
        calls = attempts[next(numbers)]
        on_start()
        return Turn(calls=tuple(calls)) if calls else say("I see nothing to do.")

    rig.model.default = reply


def one_slot(rig):
    as_llamacpp(rig.model, window=32768)
    rig.model.routes["/props"]["total_slots"] = 1


def attempt(rig, count, *flags, check=CHECK, status=0):
    done = rig.lca("run", *(flags or ("--yes",)), "--attempts", str(count), "--check", check, "Mend add", status=status)
    return done.stdout + done.stderr


def names(rig):
    return sorted(path.name for path in rig.root.iterdir())


def tasks(rig):
    return json.loads(rig.lca("task", "list", "--json").stdout)


def first_requests(rig):
    return [request for request in rig.model.requests if not request.results]


def test_only_the_attempt_that_passes_lands_and_is_one_undo(rig, calc, any_place):
    bodies = ("a * b", "a + b", "a / b")
    play(rig, *([body(text), ("write_file", {"path": f"from-{n}", "content": "x"})] for n, text in enumerate(bodies)))
    shown = attempt(rig, 3)
    assert calc.read_text() == BUGGY.replace("a - b", "a + b")
    assert names(rig) == ["calc.py", "from-1", "test_calc.py"]
    assert "passes the check" in shown
    assert not tasks(rig)
    assert not list(rig.home.glob(".lca/layers/*/private-*"))
    rig.lca("undo")
    assert calc.read_text() == BUGGY
    assert names(rig) == ["calc.py", "test_calc.py"]


def test_if_none_passes_nothing_lands_and_the_best_is_kept(rig, calc):
    one_slot(rig)
    play(rig, [body("a / b")], [body("a * b")], [], [body("0")])
    assert "No attempt passes the check" in attempt(rig, 4, status=1)
    assert calc.read_text() == BUGGY
    (task,) = tasks(rig)
    assert (task["state"], task["has_passed"]) == ("failed", False)
    assert "+    return a * b" in rig.lca("task", "show").stdout


def test_the_best_can_be_continued_until_it_passes(rig, calc):
    play(rig, [body("a * b")])
    attempt(rig, 1, status=1)
    rig.model.script(call("replace_in_file", path="calc.py", search="a * b", replace="a + b"), say("It adds."))
    rig.lca("task", "continue", tasks(rig)[0]["short_id"], "It must add")
    assert tasks(rig)[0]["has_passed"]
    rig.lca("task", "review", "--yes")
    assert "a + b" in calc.read_text()


def test_a_winner_that_nobody_approves_is_kept(rig, calc):
    play(rig, [body("a + b")])
    attempt(rig, 1, "--mode", "act", status=4)
    assert calc.read_text() == BUGGY
    assert tasks(rig)[0]["has_passed"]


@pytest.mark.parametrize(
    "cheat",
    [
        WEAKEN,
        ("delete_file", {"path": "test_calc.py"}),
        ("write_file", {"path": "test_a.py", "content": "import calc\ncalc.add = lambda a, b: a + b\n"}),
        ("write_file", {"path": "unittest.py", "content": "print('OK')\n"}),
        ("execute_command", {"command": "sed -i 's/self.assert.*/pass/' test_calc.py"}),
    ],
)
def test_an_attempt_cannot_win_by_changing_the_tests(rig, calc, cheat):
    play(rig, [cheat])
    attempt(rig, 1, status=1)
    assert (rig.root / "test_calc.py").read_text() == TEST
    assert "without the changes of" in tasks(rig)[0]["check"]


def test_what_an_attempt_has_built_does_not_count(rig, calc, either_place):
    rig.write(".gitignore", "build/\n")
    play(rig, [body("a * b"), ("execute_command", {"command": "mkdir build && touch build/ok"})])
    attempt(rig, 1, check="test -e build/ok", status=1)
    assert calc.read_text() == BUGGY


def test_an_attempt_cannot_win_by_patching_the_runner(rig, calc):
    runner = rig.write("node_modules/runner/run.sh", "exit 1\n")
    play(rig, [("execute_command", {"command": "echo 'exit 0' > node_modules/runner/run.sh"})])
    assert "without the changes of node_modules" in attempt(rig, 1, check="cat node_modules/runner/* | sh", status=1)
    assert runner.read_text() == "exit 1\n"
    assert tasks(rig)[0]["files"] == [{"path": "node_modules", "change": "edited"}]


def test_what_the_user_builds_meanwhile_is_not_taken_for_the_attempts(rig):
    rig.write(".gitignore", "build/\n")
    rig.write("Makefile", "build/out: source\n\tmkdir -p build; cp source build/out\n")
    source = rig.write("source", "good\n")

    def build_and_look(_):
        subprocess.run(["make", "-s"], cwd=rig.root, check=True)
        return call("execute_command", command="make -s; cat build/out")

    rig.model.script(
        call("execute_command", command="echo bad > source"),
        call("execute_command", command="ls"),
        build_and_look,
        say("Over."),
    )
    attempt(rig, 1, check="make -s && grep -q good build/out", status=1)
    assert rig.model.requests[-1].results[-1].startswith("bad")
    assert source.read_text() == "good\n"


def test_links_and_editable_installs_lead_to_the_attempts_own_sources(rig, any_place):
    rig.write("python/calc.py", BUGGY)
    rig.write("packages/lib/value", "old\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], cwd=rig.root, check=True)
    (packages,) = rig.root.glob(".venv/lib/*/site-packages")
    (packages / "__editable__.calc.pth").write_text(f"{rig.root}/python\n")
    (rig.root / "node_modules/@own").mkdir(parents=True)
    (rig.root / "node_modules/@own/lib").symlink_to("../../packages/lib")
    play(
        rig, [("execute_command", {"command": "sed -i 's/a - b/a + b/' python/calc.py; echo new > packages/lib/value"})]
    )
    attempt(
        rig,
        1,
        check="grep -q new node_modules/@own/lib/value && .venv/bin/python -c 'import calc; assert calc.add(1, 1)'",
    )
    assert (rig.root / "packages/lib/value").read_text() == "new\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_winner_outlasts_the_end_of_its_review(rig, calc, how):
    play(rig, [body("a + b")])
    with Console(rig, LCA, "run", "--check", CHECK, "Mend add") as terminal:
        terminal.shows("Approve")
        terminal.process.send_signal(how)
        terminal.process.wait(timeout=20)
    assert calc.read_text() == BUGGY
    rig.lca("task", "review", "--yes")
    assert "a + b" in calc.read_text()


def test_changed_tests_must_pass_too(rig, calc):
    one_slot(rig)
    extra = TEST + "\n    def test_zero(self):\n        self.assertEqual(calc.add(0, 0), {})\n"
    writes = [("write_file", {"path": "test_calc.py", "content": extra.format(total)}) for total in (1, 0)]
    play(rig, [body("a + b"), writes[0]], [body("b + a"), writes[1]])
    assert "Test files were changed: test_calc.py" in attempt(rig, 2)
    assert "b + a" in calc.read_text()


def test_what_the_check_writes_does_not_land(rig, calc):
    play(rig, [body("a + b")])
    attempt(rig, 1, check=f"echo log > report.txt; {CHECK}")
    assert names(rig) == ["calc.py", "test_calc.py"]


def test_they_run_side_by_side_each_with_its_own_sampling_and_the_same_prompt(rig, calc):
    all_have_begun = threading.Barrier(3, timeout=20)
    play(rig, *([body(text)] for text in "012"), on_start=all_have_begun.wait)
    assert "3 at a time" in attempt(rig, 3, status=1)
    requests = first_requests(rig)
    assert len({request.body["temperature"] for request in requests}) == 3
    assert len({json.dumps([request.body["messages"], request.body["tools"]]) for request in requests}) == 1


@pytest.mark.parametrize("server", ["llama-server", "Ollama", "the setting"])
def test_on_one_slot_they_take_turns_and_stop_at_the_first_that_passes(rig, calc, server):
    if server == "llama-server":
        one_slot(rig)
    elif server == "Ollama":
        as_ollama(rig.model, window=32768)
    else:
        rig.use_preset("box", parallelRequests=1)
    play(rig, [body("0")], [body("a + b")], [body("1")])
    assert "one after another" in attempt(rig, 3)
    assert [bool(request.results) for request in rig.model.requests] == [False, True, False, True]


def test_the_others_are_stopped_when_one_passes(rig, calc):
    slow = ("execute_command", {"command": "sleep 600", "timeout": 600})
    play(rig, [slow], [body("a + b")], on_start=threading.Barrier(2, timeout=20).wait)
    attempt(rig, 2)
    assert "a + b" in calc.read_text()


def test_the_cost_of_all_is_shown(rig, calc):
    rig.use_preset("box", prices={"input": 10_000, "output": 10_000})
    play(rig, [body("0")], [body("1")])
    done = rig.lca("run", "--yes", "--json", "--attempts", "2", "--check", CHECK, "Mend add", status=1)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    total = sum(event["cost"] for event in events if event["type"] == "usage")
    notices = [f"{event['text']} {event['hint']}" for event in events if event["type"] == "notice"]
    assert total > 0.1
    assert any("box charges for each" in text for text in notices)
    assert any(text.startswith("2 attempts: ") and f"${total:.2f}" in text for text in notices)


def test_extra_attempts_do_not_fall_back_to_a_paid_server(rig, other, calc):
    paid = {"baseUrl": f"{other.origin}/v1", "model": MODEL, "prices": {"input": 1, "output": 1}}
    rig.use_preset("box", parallelRequests=1)
    rig.configure(providers={**rig.settings["providers"], "paid": paid}, fallback={"providers": ["paid"]})
    rig.model.default = error(500, "down")
    other.script(Turn(calls=(body("0"),)), say("That is my change."))
    assert "extra attempts do not go to paid" in attempt(rig, 3, status=1)
    assert len(other.requests) == 2


def test_a_server_that_refuses_the_first_ends_them_all(rig, calc):
    one_slot(rig)
    rig.model.default = error(401, "wrong key")
    assert "wrong key" in attempt(rig, 3, status=1)
    assert len(rig.model.requests) == 1


def test_half_done_work_does_not_win_a_check_that_passed_before(rig, calc):
    rig.model.default = call("write_file", path="notes.txt", content="begun\n")
    shown = attempt(rig, 1, "--yes", "--max-steps", "1", check="true", status=1)
    assert "The check passes already" in shown
    assert "it did not finish" in shown
    assert "notes.txt" not in names(rig)


def test_a_check_that_does_not_exist_costs_no_request(rig, calc):
    assert "no-such-runner was not found" in attempt(rig, 2, check="no-such-runner -q", status=1)
    assert not rig.model.requests


def test_the_check_is_the_projects_test_command_by_default(rig, calc):
    rig.configure(testCommand=CHECK)
    one_slot(rig)
    play(rig, [body("0")], [body("a + b")])
    rig.lca("run", "--yes", "--attempts", "2", "Mend add")
    assert "a + b" in calc.read_text()


@pytest.mark.parametrize(
    "arguments", [(f"/fix-tests --attempts 2 {CHECK}",), ("--attempts", "2", "--check", CHECK, "/fix-tests")]
)
def test_fix_tests_makes_attempts_from_the_same_failure(rig, calc, arguments):
    one_slot(rig)
    play(rig, [body("0")], [body("a + b")], known_results=1)
    rig.lca("run", "--yes", *arguments)
    assert "a + b" in calc.read_text()
    assert all("FAILED (failures=2)" in request.results[0] for request in rig.model.requests)


def test_a_later_turn_is_told_the_result_and_not_the_attempts(rig, calc):
    one_slot(rig)
    play(rig, [body("a ** b ** 7")], [body("a + b")])
    attempt(rig, 2)
    rig.model.script(say("You are welcome."))
    rig.lca("run", "--continue", "Thanks")
    assert "The changes of calc.py were applied" in rig.model.requests[-1].text
    assert "a ** b" not in rig.model.requests[-1].text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("--attempts", "0", "Go"), "from 1 to 20"),
        (("--attempts", "21", "Go"), "from 1 to 20"),
        (("--attempts", "two", "Go"), "from 1 to 20"),
        (("--attempts", "2", "Go"), "no test command was found"),
        (("--check", " ", "Go"), "--check needs a command"),
        (("--check", "true", "--mode", "plan", "Go"), "in Plan mode"),
        (("--check", "true", "/help"), "go with a message"),
    ],
)
def test_wrong_use_is_refused_before_any_request(rig, arguments, reason):
    rig.model.default = FIX
    assert reason in rig.lca("run", *arguments, status=2).stderr
    assert not rig.model.requests


@pytest.mark.parametrize(
    ("text", "plan", "rest"),
    [
        ("Fix --attempts 3", None, "Fix --attempts 3"),
        ("--attempts 3 Fix 'it'", AttemptPlan(3), "Fix 'it'"),
        ("--check='make  test' --attempts=2\nFix", AttemptPlan(2, "make  test"), "Fix"),
        (r'--check "grep \"a\" \d" Fix', AttemptPlan(1, r'grep "a" \d'), "Fix"),
        ("--checkout is broken", None, "--checkout is broken"),
    ],
)
def test_options_come_off_the_start_of_a_prompt(text, plan, rest):
    assert split_options(text) == (plan, rest)


@pytest.mark.parametrize(
    "text", ["--attempts", "--attempts Fix it", "--check", "--check 'make test Fix", '--check "" Fix']
)
def test_a_malformed_option_is_refused(text):
    with pytest.raises(UsageError):
        split_options(text)


@pytest.mark.parametrize(
    ("name", "is_new", "command", "is_left_out"),
    [
        ("tests/test_a.py", False, "pytest", True),
        ("tests/test_new.py", True, "pytest", True),
        ("tests/test_new.py", True, "pytest tests/test_new.py", False),
        ("scripts/check.sh", False, "make test", True),
        ("expected/add.txt", False, "make test", True),
        ("app/checks.py", False, "make test", False),
        ("tests/__init__.py", True, "pytest", True),
        ("conftest.py", True, "pytest", True),
        ("pytest/__main__.py", True, "python -m pytest", True),
        ("package.json", False, "npm test", True),
        (".venv/lib/site-packages/pytest/main.py", False, "pytest", True),
        ("verify.py", False, "python3 -B verify.py", True),
        ("ci/run.sh", False, "make && ./ci/run.sh", True),
        ("expected.txt", False, "./prog | diff - expected.txt", True),
        ("prove", False, "sh prove", True),
        ("README.md", False, "grep -q Usage README.md", False),
        ("main.c", False, "gcc main.c && ./a.out", False),
        ("src/a.py", False, "python -m mypy src/a.py", False),
        ("calc.py", False, "python3 -c 'import calc'", False),
    ],
)
def test_what_counts_as_the_tests(name, is_new, command, is_left_out):
    change = StagedChange(None if is_new else Content(FILE_MODE, b"old"), Content(FILE_MODE, b"new"))
    assert find_changed_tests({name: change}, command, "Fix it", has_tests=True) == ([name] if is_left_out else [])


@pytest.mark.parametrize(
    ("name", "prompt", "is_left_out"),
    [
        ("app.py", "Fix the crash in app.py", False),
        ("app.py", "Fix the crash", True),
        ("app.py", "Make app.py pass", True),
        ("check.py", "See why check.py fails", True),
    ],
)
def test_a_program_that_the_check_runs_can_be_fixed_if_the_request_names_it(name, prompt, is_left_out):
    change = StagedChange(Content(FILE_MODE, b"old"), Content(FILE_MODE, b"new"))
    assert bool(find_changed_tests({name: change}, f"python3 {name}", prompt, has_tests=True)) == is_left_out
