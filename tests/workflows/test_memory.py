from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lca_core.workflows.teams import directives
from lca_core.workflows.teams.memory import Condition, fill_template
from lca_core.workflows.validation import extract_json

MEMORY = {
    "a": " yes\n",
    "my-review": {"ok": True, "said": "False", "score": 3, "notes": ["one", {"deep": "two"}]},
    "text": 'Here:\n```json\n{"kind": "bug"}\n```',
    "sly": "{{a}}",
}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        *[(text, True) for text in ("a == 'yes'", 'a=="yes"', "a == yes", "a != 'Yes'", "'es' in a", "'no' not  in a")],
        *[(f"my-review.{text}", True) for text in ("ok == True", "said == false", "score == 3.0", "notes[0] == “one”")],
        *[(text, True) for text in ("my-review.notes.1.deep == 'two'", "'one' in my-review.notes", "text.kind == bug")],
        *[(text, True) for text in ("a.b == null", "gone != 'x'", "'x' not in gone", "'a == b' not in a")],
        *[
            (text, False)
            for text in (
                "'null' in gone",
                "'on' in my-review.notes",
                "my-review.notes.7 == 'one'",
                "a.__class__ != null",
            )
        ],
    ],
)
def test_conditions(condition, holds):
    assert Condition.parse(condition).holds(MEMORY) == holds


@pytest.mark.parametrize(
    "text",
    ["", "a", "a = 1", "a > 1", "a == 'x' and a == 'y'", "x in a", "f(1) == 2", "a == sly", "a == " + "x" * 2000],
)
def test_what_is_no_condition(text):
    with pytest.raises(ValueError, match=r"write `path|two paths"):
        Condition.parse(text, MEMORY)


def test_templates_are_filled_once_and_within_their_room():
    assert (
        fill_template(r"{{ sly }} \{{a}} {{my-review.notes.1}} [{{gone}}]", MEMORY, 999)
        == '{{a}} {{a}} {"deep": "two"} []'
    )
    assert len(fill_template("{{a}} {{a}}", {"a": "x" * 9000}, 1000)) < 1200


@pytest.mark.parametrize(
    ("reply", "asked"),
    [
        ("Hm.\n**BLOCKED:** Which port?\n80 or 81?", "Which port?\n80 or 81?"),
        ("Done.\nBLOCKED: none", ""),
        ("Tickets:\n- BLOCKED: 13, on the vendor\n- OPEN: 2", ""),
        ("```\nBLOCKED: quoted\n```\nIt is not BLOCKED: really", ""),
    ],
)
def test_blocked(reply, asked):
    assert directives.find_question(reply) == asked


@pytest.mark.parametrize("text", ["See line [3].", '{"ok": false, "issues": ["a"], "more": ', '[{"a": 1}, {"b'])
def test_a_part_of_a_value_is_no_result(text):
    assert extract_json(text) is None


def test_spawn_lines():
    reply = "Mine.\n- `SPAWN: {'id': 'a',}`\nSPAWN:\n{\n \"id\": \"b\"\n}\nSPAWN: help me\n"
    reply += "1. SPAWN:\n```json\n[{}]\n```\nEnd."
    text, asked = directives.split_spawns(reply)
    assert text.split() == ["Mine.", "End."] and asked == [{"id": "a"}, {"id": "b"}, None, {}]


@given(
    st.lists(st.sampled_from([*"{}[]'\".=!\n ", "a", "in", "not", "SPAWN:", "BLOCKED:", "```", "9", "²"])).map("".join)
)
def test_no_text_breaks_a_reader(text):
    with suppress(ValueError):
        assert Condition.parse(text).holds({"a": text}) in (True, False)
    assert len(directives.split_spawns(text)[0]) <= len(text) and len(directives.find_question(text)) <= len(text)
    assert isinstance(extract_json(text), dict | list | None) and isinstance(fill_template(text, {"a": text}, 99), str)
