"""The chat's Markdown and diffs."""

import io

from hypothesis import given
from hypothesis import strategies as st

from lca_core.frontends.cli.approver import show_approval
from lca_core.frontends.cli.chat.markdown import Markdown
from lca_core.frontends.cli.terminal import Terminal
from lca_core.protocol.editor import Approval
from lca_core.protocol.text import CONTROL_CHARACTERS
from tests.support.terminal import SEQUENCE

PARTS = [
    *("\n", "\n\n", "\r\n", " ", "\t", "word", "```", "```py\n", "~~~\n", "# ", "- ", "1. ", "> ", "**", "_", "`"),
    *("|a|b|\n", "|-|-:|\n", "[a](b)", "[a](&#x202e;)", "&#27;", "<b>", "\\", "\x1b[2J", "\u202e", "\x9b", "\ufeff"),
]


def render(*pieces, coloured=False, width=30):
    markdown = Markdown(coloured, lambda: width)
    lines = []
    for piece in pieces:
        markdown.add(piece)
        lines += markdown.take()
        assert not CONTROL_CHARACTERS.search(SEQUENCE.sub("", "".join(markdown.unfinished())))
    return lines + markdown.take(end=True)


def test_prose_is_wrapped_and_code_is_not():
    code = "\tif a * b * c and a_long_name and another_long_name:"
    source = f"1. A List<T> with [docs](http://a/b) and `x`\n\n\n> *q*\n````\n```\n{code}\n````\n|a|b|\n|-|-|\n|1|2|3|"
    *lines, head, _, row = render(source)
    assert lines == ["1. A List<T> with docs", "   (http://a/b) and `x`", "", "│ q", "````", "```", code, "````"]
    assert (head.split(), row.split()) == (["a", "b"], ["1", "2", "3"])


def test_code_keeps_its_tabs_and_a_string_spans_pieces():
    lines = render('```python\n"""\n', "\tif\n", '"""\n', "\tif\n", coloured=True)
    assert SEQUENCE.sub("", lines[2]) == SEQUENCE.sub("", lines[4]) == "\tif"
    assert "\x1b" in lines[2] and "\x1b" in lines[4] and lines[2] != lines[4]


@given(st.lists(st.sampled_from(PARTS), max_size=25), st.booleans())
def test_how_a_reply_is_cut_makes_no_difference_and_it_is_harmless(pieces, coloured):
    whole = [SEQUENCE.sub("", line) for line in render("".join(pieces), coloured=coloured)]
    cut = [SEQUENCE.sub("", line) for line in render(*pieces, coloured=coloured)]
    assert whole == cut and not CONTROL_CHARACTERS.search("".join(whole))
    assert "\x1b[2J" not in "".join(render(*pieces, coloured=coloured))


def test_the_diffs_of_several_files_are_coloured_and_a_command_is_not():
    out = io.StringIO()
    terminal = Terminal(out)
    terminal.coloured = True
    show_approval(terminal, Approval("1", "write", "Apply", "Edit a\n@@ -1,1 +1,1 @@\n-old\n+new", detail_is_diff=True))
    show_approval(terminal, Approval("2", "command", "Run", "ls \\\n-l"))
    assert "\x1b[31m-old" in out.getvalue() and "\x1b[32m+new" in out.getvalue() and "[31m-l" not in out.getvalue()
