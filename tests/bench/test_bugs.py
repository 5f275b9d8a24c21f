"""The benchmark of one-line bugs: its faults are seeded, and only a change of the code can pass."""

import subprocess
import sys
from itertools import islice

import pytest

from bench.bugs.mutations import find_mutations
from bench.bugs.sources import find_bugs
from tests.support.model_server import MODEL, call

SOURCE = "LIMIT = 1\n\n\ndef add(a, b):\n    return a + b\n\n\ndef untested(a):\n    return a < 1\n"


@pytest.fixture
def library(rig):
    rig.write("calc.py", SOURCE)
    rig.write("test_calc.py", "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n")
    return rig.root


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.py", "def f(a, b):\n    return not g(a, b) + 1\n"), ("a.js", "function f(a, b) {\n  !(g(a, b) + 1)\n}\n")],
)
def test_each_kind_of_fault_changes_one_line(path, text):
    mutations = find_mutations(path, text.encode())
    assert {mutation.kind for mutation in mutations} == {"negation", "off by one", "arguments", "operator", "constant"}
    for mutation in mutations:
        pairs = zip(text.split("\n"), mutation.apply(text.encode()).decode().split("\n"), strict=True)
        assert [number for number, (old, new) in enumerate(pairs, 1) if old != new] == [mutation.line]


def test_only_faults_that_a_test_notices_count_and_only_source_files_are_graded(library, rig):
    (bug,) = islice(find_bugs(library, seed=1), 5)
    project = rig.outside / "project"
    bug.write_files(project)
    (project / "test_calc.py").write_text("def test_add():\n    pass\n")
    assert not bug.grade(project).solved
    (project / "calc.py").write_text(SOURCE)
    assert bug.grade(project).solved


@pytest.mark.parametrize("harness", ["lca", "bare"])
def test_a_scripted_model_fixes_a_bug(library, rig, harness):
    rig.model.script(call("replace_in_file", path="calc.py", search="a - b", replace="a + b"))
    argv = [sys.executable, "-I", "-m", "bench.bugs", str(library), "--url", f"{rig.model.origin}/v1", "--model", MODEL]
    options = ["--count", "1", "--harness", harness]
    done = subprocess.run([*argv, *options], env=rig.env, capture_output=True, text=True, timeout=90)
    assert done.stdout.endswith("1/1 fixed\n"), done.stderr
