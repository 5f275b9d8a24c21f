"""Inputs whose cost once grew with the square of their size, or faster. Each size is one at which that showed."""

import json

import pytest

from lca_core.commands.git import _FINDING
from lca_core.environment.files import diffs, protected
from lca_core.environment.files.ignore import IgnoreRules
from lca_core.guards.secrets import Redactor
from lca_core.tools.mcp.schema import shape_of
from tests.fuzz.target import APART, encoded, is_linear
from tests.fuzz.targets import TARGETS

RESULT = {"type": "tool", "call": "a", "name": "b", "text": "", "card": {"title": "", "status": "ok"}}
STRETCHED = [
    ("command-policy", "rd ", "/s", "!", 2000),
    ("references", "", '@Git("x) ', "", 1000),
    ("json-with-comments", '{"a": "', '\\"', "", 3000),
    ("skill-front-matter", "---\na", " ", "!\n---\n", 5000),
    ("team-file", "a", ': "b"', "", 2000),
    ("team-replies", "", "SPAWN: x\n", "", 10_000),
    ("edit", "", "a\nb\n", f"{APART} a\n  b\n{APART}c", 300),
    ("session-file", "\n", '{"type":"turn","number":1}\n{"type":"rewind","turn":2}\n', "", 1500),
    ("session-file", "\n", json.dumps(RESULT) + "\n", "", 1200),
]


@pytest.mark.parametrize(("name", "head", "piece", "tail", "times"), STRETCHED)
def test_a_target_is_linear(name, head, piece, tail, times):
    assert is_linear(lambda size: TARGETS[name].check(encoded(head + piece * size + tail)), times)


def test_blank_lines_cost_nothing_in_a_review_or_in_the_config_of_git(scratch):
    def named(size):
        (scratch / ".git" / "config").write_text("\n" * size + "[core]\n" + "\n" * size + "a\n hooksPath = mine\n")
        assert protected.named_elsewhere(scratch) == {scratch / "mine"}

    (scratch / ".git").mkdir()
    assert is_linear(named, 3000)
    assert is_linear(lambda size: _FINDING.findall("\n" * size), 3000)


def test_text_with_many_secrets_and_placeholders_is_linear():
    line = "https://me:hunter2x@db.example/a [SECRET_01234567]\n"
    assert Redactor().redact(line * 2).count("[SECRET_") == 4
    assert is_linear(lambda size: Redactor().redact(line * size), 1000)


def test_a_schema_with_many_required_properties_is_linear():
    def cut(size):
        names = [f"a{number}" for number in range(size)]
        assert len(shape_of({"properties": dict.fromkeys(names, True), "required": names}, str).fields) == size

    assert is_linear(cut, 3000)


@pytest.mark.parametrize(
    ("pattern", "near", "end"), [("*a" * 30 + "*b", "a" * 250, "b"), ("**/a/" * 20 + "b", "a/" * 100, "b")]
)
def test_an_ignore_pattern_does_not_backtrack(pattern, near, end):
    rules = IgnoreRules(((0, pattern.encode()),))
    assert rules.ignores(near + end) and not rules.ignores(near + "c")


def test_long_texts_that_differ_throughout_are_one_hunk_and_others_are_not():
    old = list(range(150_000))
    assert diffs.hunks(old, [n if n % 2 == 0 else -n for n in old]) == [(1, 150_000, 1, 150_000)]
    assert diffs.hunks(old, [-1, *old[1:-1], -2]) == [(0, 1, 0, 1), (149_999, 150_000, 149_999, 150_000)]
