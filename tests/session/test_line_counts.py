"""The sums on a turn's closing card."""

import json

from lca_core.protocol import events
from lca_core.session import render
from tests.support.model_server import call, say
from tests.support.rig import BUGGY, FIX


def closing_event(rig, *replies):
    rig.model.script(*replies, say("Over."))
    return json.loads(rig.lca("run", "--yes", "--json", "Go").stdout.splitlines()[-1])


def test_edits_commands_and_patches_count_as_one_net_change(rig, either_place):
    rig.write("calc.py", BUGGY)
    rig.write("gone.txt", "a\nb\nc\n")
    patch = "*** Begin Patch\n*** Add File: new.txt\n+one\n+two\n*** End Patch"
    command = r"sed -i 's/a + b/b + a/' calc.py; echo '# end' >> calc.py; rm gone.txt; printf '\0\1\0' > data.bin"
    ended = closing_event(rig, FIX, call("execute_command", command=command), call("apply_patch", patch=patch))
    counts = {count["path"]: (count["added"], count["removed"]) for count in ended["line_counts"]}
    assert counts == {"calc.py": (2, 1), "gone.txt": (0, 3), "new.txt": (2, 0)}
    assert (ended["file_count"], ended["lines_added"], ended["lines_removed"]) == (4, 4, 4)


def test_too_many_files_get_no_total_that_would_be_too_low(rig):
    ended = closing_event(rig, call("execute_command", command="for n in $(seq 501); do echo > $n.txt; done"))
    assert (ended["file_count"], ended["lines_added"]) == (501, 0)
    assert len(ended["line_counts"]) == len(ended["files"])


def test_the_terminals_card_sums_up():
    ended = events.TurnEnded(
        "finished",
        files=[{"path": "a.py", "change": "edited"}],
        commands=[{"command": "make", "status": 2}, {"command": "make", "status": 0}],
        line_counts=[{"path": "a.py", "added": 3, "removed": 1}],
        file_count=3,
        lines_added=9,
        lines_removed=2,
    )
    assert [line.text for line in render.as_lines(ended)] == [
        "  edited a.py (+3 -1)",
        "  and 2 more files: 3 in all (+9 -2)",
        "  ran 2 commands (last: exit 0)",
    ]


def test_a_card_that_was_saved_without_counts_is_shown():
    saved = {"type": "turn_ended", "reason": "finished", "files": [{"path": "a.py", "change": "edited"}]}
    assert [line.text for line in render.as_lines(events.from_json(saved))] == ["  edited a.py"]
