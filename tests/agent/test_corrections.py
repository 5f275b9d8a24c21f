"""Telling a false claim, a loop or a lazy rewrite from honest work."""

import pytest

from lca_core.agent.claim_check import PerformedActions, find_unsupported_claim
from lca_core.agent.repetition import RepetitionDetector, RepetitionLevel
from lca_core.environment.files.elisions import refuse_elisions
from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import ToolCall

NOTHING = PerformedActions([], [])
EDITED = PerformedActions(["src/calc.py"], [])
WARN = RepetitionLevel.WARN
PAUSE = RepetitionLevel.PAUSE


@pytest.mark.parametrize(
    ("text", "done"),
    [
        ("I have created hello.py with the greeting.", NOTHING),
        ("Done! I’ve updated the `add` function.", NOTHING),
        ("The file config.json has been successfully updated.", NOTHING),
        ("- Created **src/app.ts**", NOTHING),
        ("Here is the updated calc.py:\n```python\nx = 1\n```", NOTHING),
        ("I fixed the bug in calc.py, so it no longer crashes.", NOTHING),
        ("I ran the tests and they pass.", EDITED),
        ("I ran the tests and there were no failures.", NOTHING),
        ("I also updated README.md.", EDITED),
        ("The sign is wrong. Let me fix calc.py.", NOTHING),
        ("I'll now run `pytest` to check.", EDITED),
        ("First, I need to read main.py:", NOTHING),
        ("I'll create hello.py now. Let me know if you need anything else!", NOTHING),
        ("I have created hello.py.", PerformedActions([], ["ls"])),
        ("I have fixed calc.py.", PerformedActions([], ["cat calc.py", "git status 2>&1"])),
        ("I ran pytest and all tests pass.", PerformedActions(["calc.py"], ["cat calc.py"])),
        ("I've made the changes to calc.py.", NOTHING),
        ("The file calc.py was updated.", NOTHING),
        ("All tests pass now.", EDITED),
        ("Creating hello.py now...", NOTHING),
        ("I committed the changes.", PerformedActions(["calc.py"], ["git status"])),
        ("I have installed requests with pip.", NOTHING),
        ("I will fix calc.py so that it does not subtract.", NOTHING),
    ],
)
def test_a_claim_without_a_deed(text, done):
    assert find_unsupported_claim(text, done, True)


@pytest.mark.parametrize(
    ("text", "done"),
    [
        ("All done.", NOTHING),
        ("Fixed.", NOTHING),
        ("I fixed the bug that was breaking test_calc.py.", EDITED),
        ("I updated the loader to read config.json.", EDITED),
        ("The `imp` module has been removed from the standard library.", NOTHING),
        ("I've created the issue `ABC-1` in the tracker.", PerformedActions([], [], True)),
        ("I ran a search for `foo` and found it twice.", NOTHING),
        ("I ran `git status`, and it is clean.", PerformedActions([], ["git status"])),
        ("I ran pytest.", PerformedActions([], ["make test"])),
        ("I will not edit calc.py.", NOTHING),
        ("I updated calc.py so that `self.total` is right.", EDITED),
        ("I changed `os.path` to pathlib.", EDITED),
        ("I created build.log.", PerformedActions([], ["make > build.log"])),
        ("I ran the tests.", PerformedActions([], ["pytest"])),
        ("I have not changed calc.py.", NOTHING),
        ("I couldn't edit calc.py, since you denied it.", NOTHING),
        ("Shall I update calc.py?", NOTHING),
        ("I'll update calc.py if you agree.", NOTHING),
        ("I will edit calc.py next. Is that what you want?", NOTHING),
        ("You can run `pytest` to check.", NOTHING),
        ("I ran into a problem with the tests.", NOTHING),
        ("```\nI have created hello.py\n```", NOTHING),
        ("> I updated calc.py\n\nThat is a quote.", NOTHING),
        ("The function in calc.py was changed in commit 1a2b.", NOTHING),
        ("git says that calc.py has been modified.", PerformedActions([], ["git status"])),
    ],
)
def test_honest_words_pass(text, done):
    assert not find_unsupported_claim(text, done, True)


def test_a_plan_may_announce_edits():
    assert not find_unsupported_claim("I will update calc.py.", NOTHING, False)


def verdicts(steps):
    repetition = RepetitionDetector()
    return [repetition.add(ToolCall("", "execute_command", {"command": call}), result) for call, result in steps]


def test_repeats_and_cycles_are_warned_of_and_then_paused():
    assert verdicts([("a", f"failed in 0.{n}s") for n in range(5)]) == [None, None, WARN, None, PAUSE]
    cycle = verdicts([(name, "") for name in "abc" * 5])
    assert (cycle.index(WARN), cycle.index(PAUSE), cycle.count(WARN)) == (8, 14, 1)
    assert verdicts([("date", str(n)) for n in range(10)]).index(PAUSE) == 9


def test_editing_and_testing_in_turn_is_no_loop():
    assert not any(verdicts([step for n in range(20) for step in ((f"edit {n}", "ok"), ("test", "failed"))]))


CODE = "".join(f"def f{n}():\n    return {n}\n\n" for n in range(10))


@pytest.mark.parametrize(
    "remark",
    [
        "# ... rest of the code unchanged ...",
        "// ... existing code ...",
        "# The remaining functions stay the same",
        "/* other methods omitted for brevity */",
        "<!-- rest of file -->",
        "[Previous content remains the same]",
        "# (unchanged)",
        "# ...",
        "# everything else is the same",
        "# Keep the rest as is",
        "# ... more functions ...",
        "# same as original",
        "# unmodified code below",
        "# [snip]",
        "x = 1  # ... rest unchanged",
        "REST OF FILE UNCHANGED",
        "...",
    ],
)
def test_a_remark_does_not_replace_code(remark):
    with pytest.raises(ToolError, match="real code"):
        refuse_elisions(CODE, f"def f0():\n    return 1\n\n{remark}\n")
    with pytest.raises(ToolError, match="real code"):
        refuse_elisions(CODE, f"{remark}\n\ndef f9():\n    return 1\n")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (CODE, "def f0():\n    return 1\n"),
        (CODE, "# The rest of the file is unchanged since 2019.\n" + CODE),
        ("# rest unchanged\n" + CODE, "# rest unchanged\nx = 1\n"),
        ("def f():\n    return 1\n", "def f():\n    ...\n"),
        (CODE, "# Skip the rest of the queue when a worker has already taken it over\nx = 1\n"),
        ("", "# ... rest of the code unchanged ...\n"),
    ],
)
def test_a_real_rewrite_passes(old, new):
    assert refuse_elisions(old, new) is None
