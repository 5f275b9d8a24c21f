"""Fitting a model's text to the selected lines."""

import pytest

from lca_core.commands.rewriting import fit_replacement, locate_selection
from lca_core.protocol.editor import Selection
from lca_core.protocol.errors import UsageError


@pytest.mark.parametrize(
    ("text", "lines", "found"),
    [
        ("b", ["b", "b", "b"], (1, 2)),
        ("b\nc", ["new", "b", "x", "b", "c"], (3, 5)),
        ("caf\xe9\r", ["a", "caf\u0439"], (1, 2)),
    ],
)
def test_the_selection_is_found_where_it_now_is(text, lines, found):
    assert locate_selection(Selection("", text, 2, 2 + text.count("\n")), lines) == found


@pytest.mark.parametrize("lines", [["a", "changed"], ["b", "a", "b"], ["a"]])
def test_a_selection_that_is_gone_or_in_doubt_is_refused(lines):
    with pytest.raises(UsageError, match="have changed"):
        locate_selection(Selection("", "b", 2, 2), lines)


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("if x {\n\ty()\n}\n", ["\ty()"], ["\tif x {", "\t\ty()", "\t}"]),
        ("f() {\n\tz()\n}\n", ["\ty()"], ["\tz()"]),
        ("\tz()\n", ["", "\ty()", "", ""], ["", "\tz()", "", ""]),
        ("\n\tz()\n\n", ["", "\ty()", ""], ["", "\tz()", ""]),
        ("\ts = `\ntext`\n", ["\ty()"], ["\ts = `", "text`"]),
        ("", ["\ty()", ""], []),
    ],
)
def test_a_reply_keeps_its_closing_line_and_the_selection_its_blank_edges(code, old, new):
    assert fit_replacement(code, old, ["f() {"], ["}"]) == new


BEFORE = ["def area(r):", "    return 3 * r", "", "def side(a):"]
AFTER = ["", "def load(text):", "    text = text.strip()", "    return eval(text)"]


@pytest.mark.parametrize(
    "code",
    [
        "def area(r):\n    return pi * r\n\ndef side(a):\n    return sqrt(a)\n",
        "    return sqrt(a)\n\n\ndef load(text):\n    text = text.strip()\n    return loads(text)\n",
    ],
)
def test_neighbours_that_the_model_has_repeated_with_changes_are_dropped(code):
    assert fit_replacement(code, ["    return a**0.5"], BEFORE, AFTER) == ["    return sqrt(a)"]


def test_new_code_that_only_shares_a_line_with_its_neighbour_stays_whole():
    new = ["def b(x):", "    if x:", "        log(x)", "    return self.value", "print(b)"]
    assert fit_replacement("\n".join(new), ["def b(): ..."], ["def a():", "    return self.value"], []) == new
