"""The task benchmark: its tasks are sound, its grading is strict, and both harnesses work."""

import json
import py_compile
import subprocess
import sys
from collections import Counter

import pytest

from bench.tasks.grading import grade
from bench.tasks.task import SETS, STEPS, load
from tests.support.model_server import MODEL, Raw, call, error

TASKS = {f"{name}/{task.name}": task for name in SETS for task in load(name)}
TASK = TASKS["tuning/page-count"]
KEY = "key-for-the-benchmark"
HARNESSES = [("lca", "openai"), ("lca", "anthropic"), ("bare", "openai")]


@pytest.fixture
def bench(rig):
    def run(*options, status=0):
        argv = [sys.executable, "-I", "-m", "bench.tasks", "--url", f"{rig.model.origin}/v1", "--model", MODEL]
        argv += ["--only", TASK.name, *map(str, options)]
        done = subprocess.run(argv, env=rig.env | {"LCA_BENCH_KEY": KEY}, capture_output=True, text=True, timeout=90)
        assert done.returncode == status, done.stderr
        assert not rig.model.objections
        return " ".join((done.stdout + done.stderr).split())

    return run


@pytest.mark.parametrize("name", TASKS)
def test_a_task_fails_untouched_and_passes_with_its_reference(name, rig):
    TASKS[name].write_files(rig.root)
    assert not grade(TASKS[name], rig.root).solved
    TASKS[name].apply_solution(rig.root)
    assert grade(TASKS[name], rig.root).solved


def test_the_sets_have_the_same_mix():
    tuning, held_out = (Counter(task.kind for task in load(name)) for name in SETS)
    assert tuning.total() == 6
    assert held_out == tuning + tuning


@pytest.mark.parametrize("code", ["raise SystemExit(0)", "while True: pass"])
def test_tests_that_do_not_reach_their_end_fail(code, rig):
    TASK.write_files(rig.root)
    rig.write("paging.py", code)
    assert not grade(TASK, rig.root, seconds=1).solved


def test_grading_ignores_bytecode(rig):
    TASK.write_files(rig.root)
    py_compile.compile(str(rig.root / "paging.py"), invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    TASK.apply_solution(rig.root)
    assert grade(TASK, rig.root).solved


def test_graded_code_cannot_write_outside(rig):
    TASK.write_files(rig.root)
    rig.write("paging.py", f"print('ran'); open({str(rig.outside / 'left')!r}, 'w')")
    assert "ran\n" in grade(TASK, rig.root).output
    assert not (rig.outside / "left").exists()


@pytest.mark.parametrize(("harness", "wire"), HARNESSES)
def test_a_scripted_model_solves_a_task(harness, wire, bench, rig):
    (edit,) = TASK.solution
    fix = call("replace_in_file", path=edit.path, search=edit.search, replace=edit.replace)
    rig.model.script(call("read_file", path=edit.path), fix)
    shown = bench("--harness", harness, "--wire", wire, "--max-tokens", 99, "--keep", rig.outside)
    assert shown.startswith("page-count solved")
    assert "3 requests total 1/1 solved" in shown
    first = rig.model.requests[0]
    assert (first.body["temperature"], first.body["max_tokens"]) == (0, 99)
    assert KEY in json.dumps(first.headers)
    kept = rig.outside / f"{harness}-page-count"
    assert edit.replace in (kept / "project" / edit.path).read_text()
    assert any((kept / "lca/sessions").iterdir()) if harness == "lca" else (kept / "messages.json").exists()
    assert not any(KEY.encode() in path.read_bytes() for path in kept.rglob("*") if path.is_file())


@pytest.mark.parametrize("harness", ["lca", "bare"])
class TestUnsolved:
    def test_an_idle_model(self, harness, bench):
        assert "total 0/1 solved" in bench("--harness", harness)

    def test_a_refusal_is_shown(self, harness, bench, rig):
        rig.model.default = error(401, "unknown key")
        assert "401" in bench("--harness", harness)

    def test_time_runs_out(self, harness, bench, rig):
        rig.model.default = Raw([30.0])
        assert "out of time" in bench("--harness", harness, "--seconds", 1)


def test_the_bare_loop_keeps_to_the_project_and_the_step_limit(bench, rig):
    rig.model.default = call("write_file", path=str(rig.outside / "left"), content="x")
    assert f"{STEPS} requests paused" in bench("--harness", "bare")
    assert "outside the project" in rig.model.requests[-1].results[-1]
    assert not (rig.outside / "left").exists()


@pytest.mark.parametrize("options", [("--only", "nothing"), ("--harness", "bare", "--wire", "anthropic")])
def test_wrong_options_are_refused(options, bench, rig):
    bench(*options, status=2)
    assert not rig.model.requests
