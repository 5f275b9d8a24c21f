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
