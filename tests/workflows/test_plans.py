import json
import shutil

import pytest

from tests.support.model_server import say
from tests.support.rig import BUGGY
from tests.support.terminal import on_terminal

FIXED = BUGGY.replace("-", "+")
READ = {"action": "read", "description": "Look", "path": "calc.py"}


def run(command):
    return {"action": "run", "description": "Do it", "command": command}


def written(*steps):
    return json.dumps({"summary": "In short", "steps": steps})


@pytest.fixture
def plan(rig):
    rig.write("calc.py", BUGGY)
    rig.configure(indexing={"enabled": False})

    def make(*steps):
        rig.model.script(say(written(*steps)))
        return rig.lca("run", "/plan Mend add").stdout

    return make


def then(rig, line="/approve", *flags, status=0):
    done = rig.lca("run", "--continue", *flags, line, status=status)
    return done.stdout + done.stderr


def test_a_plan_is_corrected_shown_and_does_nothing(rig, either_provider):
    rig.write("calc.py", BUGGY)
    outside, good = READ | {"path": "../x"}, written(READ, run("touch ran\necho `date`"), READ)
    rig.model.script(say(written(READ)), say(written(READ, outside, READ)), say(f"Sure:\n```json\n{good}\n```"))
    shown = rig.lca("run", "--yes", "/plan Mend add").stdout
    first, _, third = rig.model.requests
    assert "return a - b" in first.text and "json_schema" in first.text and not first.tools
    assert first.anthropic != ("minItems" in json.dumps(first.body))
    assert "3 to 10 steps, not 1" in third.text and "step 2: ../x is outside" in third.text
    assert "1. Look\n   read `calc.py`" in shown and "touch ran\n   echo" in shown and not (rig.root / "ran").exists()
    then(rig, "/reject")
    assert "no plan" in then(rig, status=2)
    assert "no usable plan in 3 tries" in then(rig, "/plan Again", status=1)


def test_approving_covers_what_was_shown_and_nothing_else(rig, plan):
    write = {"action": "write", "description": "Mend", "path": "calc.py", "prompt": "Add"}
    plan(
        run("echo seen-$((6*7))"), write, write | {"action": "suggestWrite", "path": "b.py"}, write | {"path": ".envrc"}
    )
    rig.model.default = say(f"```\n{FIXED}```")
    shown = then(rig, status=1)
    assert "Step 2 of 4: Mend" in shown and " s. seen-42" in shown and "stopped at step 3 of 4" in shown
    assert "seen-42" in rig.model.requests[1].text and (rig.root / "calc.py").read_text() == FIXED
    assert "Only a person" in then(rig, "/approve 4", "--yes", status=1)
    assert not (rig.root / "b.py").exists() and not (rig.root / ".envrc").exists()


def test_a_fragment_is_not_written_unasked_and_a_corrected_path_is_carried_on(rig, plan):
    plan(READ | {"path": "src/calc.py"}, {"action": "write", "description": "Mend", "path": "src/calc.py"}, READ)
    rig.model.script(say("Change the line to:\n```\n    return a + b\n```"), say(f"```\n{FIXED}```"))
    assert "does not cover this text for calc.py" in then(rig, status=1)
    assert ", as write `calc.py`" in then(rig, "/approve", "--yes")
    assert (rig.root / "calc.py").read_text() == FIXED and not (rig.root / "src").exists()


def test_an_unconfined_command_still_asks(rig, plan):
    rig.configure(sandbox={"mode": "off"})
    plan(READ, READ, run("touch ran"))
    assert "denied" in then(rig, status=1) and not (rig.root / "ran").exists()
    assert "only reads" in then(rig, "/approve", "--mode", "ask", status=2)


def test_a_transient_failure_is_retried_twice_and_the_plan_goes_on_from_it_or_is_undone(rig, plan):
    plan(run("echo . >> first"), run("echo . >> tries; test $(wc -l < tries) = 5 || exit 75"), run("touch last"))
    assert "`/approve` tries step 2 again" in then(rig, status=1) and (rig.root / "tries").read_text() == ".\n" * 3
    rig.lca("undo")
    then(rig, status=1)
    assert "3 of 3 steps done" in then(rig) and (rig.root / "first").read_text() == ".\n"
    assert "The plan is done" in then(rig, status=2) and len(rig.model.requests) == 1


def test_a_corrected_step_needs_its_own_approval(rig, plan):
    (tools := rig.root / "bin").mkdir()
    for name in ("sh", "mkdir", "bwrap"):
        if found := shutil.which(name, path=rig.env["PATH"]):
            (rig.outside / name).symlink_to(found)
    rig.write("bin/python3", "#!/bin/sh\necho three\n").chmod(0o755)
    rig.env["PATH"] = f"{tools}:{rig.outside}"
    plan(READ | {"path": "src/calc.py"}, run("python a.py > out/a.txt"), run("sh gone.sh"))
    shown = then(rig, status=1)
    assert "corrected to: read `calc.py`" in shown and "denied: Run mkdir -p out &&" in shown
    rig.model.script(say(json.dumps(run("echo mended > last"))))
    assert "The plan is done" in on_terminal(rig, *[b"y\n"] * 3, words=("run", "--continue", "/approve"))
    assert (rig.root / "out/a.txt").read_text() == "three\n" and (rig.root / "last").exists()


def test_an_unrecoverable_failure_stops_and_the_plan_can_be_edited(rig, plan):
    plan(run("echo . >> first"), run("seq 5; echo No such file; exit 3"), run("touch last"))
    shown = then(rig, status=1)
    assert "5\nNo such file" in shown and not (rig.root / "last").exists() and len(rig.model.requests) == 1
    assert "line 1: a run step needs" in then(rig, "/plan " + written(run("")), status=1)
    assert "1. Do it (done)" in then(rig, "/plan " + written(run("echo . >> first"), run("touch edited")))
    then(rig)
    assert (rig.root / "edited").exists() and (rig.root / "first").read_text() == ".\n"
