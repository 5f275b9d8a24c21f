"""Finding Markdown code fences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lca_core.protocol.fences import (
    Fence,
    FenceRules,
    FenceScanner,
    LineKind,
    find_code_blocks,
    find_prose_spans,
    remove_code_blocks,
)
from lca_core.protocol.text import fenced

DEFAULT = FenceRules()
QUOTED = FenceRules(opening_prefix=r"[ >]*", closing_prefix=r"[ >]*")
LOOSE = FenceRules(loose=True)
texts = st.lists(st.sampled_from(["```", "~~~", "`", "~", "\n", "\n", "\r", " ", "> ", "a"]), max_size=20).map("".join)


def blocks(text, rules=DEFAULT):
    return [(block.code, block.is_closed) for block in find_code_blocks(text, rules)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("a\n```py\nx\n```\nb\n~~~\ny\n~~~", [("x\n", True), ("y\n", True)]),
        ("```\n```", [("", True)]),
        ("\t  ```\nx\n      ``` ", [("x\n", True)]),
        ("```\r\nx\r\n```\r\n", [("x\r\n", True)]),
        ("```\nx\n`````", [("x\n", True)]),
        ("````\n```\nx\n```\n````", [("```\nx\n```\n", True)]),
        ("```\n~~~\n```py\n``` x\n```", [("~~~\n```py\n``` x\n", True)]),
        ("~~~ `a`\nx\n~~~", [("x\n", True)]),
        ("```\nx", [("x", False)]),
        ("a\n```", [("", False)]),
        ("```inline```\n``\nsee ```\n> ```\na\u2028```", []),
    ],
)
def test_the_default_rules(text, expected):
    assert blocks(text) == expected


@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        (QUOTED, "> ```\n> x\n> ```", [("> x\n", True)]),
        (FenceRules(opening_prefix=""), " ```\nx", []),
        (FenceRules(closing_prefix=""), "```\n ```\n```", [(" ```\n", True)]),
        (FenceRules(max_extra_indent=1), " ```\n   ```\n  ```", [("   ```\n", True)]),
        (FenceRules(allow_tildes=False), "~~~\n```\nx\n```", [("x\n", True)]),
        (LOOSE, "````a`\nx\n```b", [("x\n", True)]),
    ],
)
def test_each_rule(rules, text, expected):
    assert blocks(text, rules) == expected


def test_the_parts_of_an_opening_line():
    assert QUOTED.parse_opening("> ```` py title") == Fence("> ", "````", " py title")


@pytest.mark.parametrize(("line", "language"), [("``` py title", "py"), ("~~~c++\r", "c++"), ("``` ", "")])
def test_the_language_is_the_first_word(line, language):
    assert DEFAULT.parse_opening(line).language == language


def test_a_stream_is_classified_line_by_line():
    scanner = FenceScanner(DEFAULT)
    kinds = [scanner.feed(line) for line in ("a", "```", "~~~", "```")]
    assert kinds == [LineKind.TEXT, LineKind.OPENING_FENCE, LineKind.CODE, LineKind.CLOSING_FENCE]
    assert scanner.fence is None


@pytest.mark.parametrize(
    ("rules", "text", "keep_unclosed", "expected"),
    [
        (DEFAULT, "a\n ```\nx\n```` \nb", False, "a\n\nb"),
        (DEFAULT, "a\n```\nx", False, "a\n"),
        (DEFAULT, "```\nx\n```\n```\ny", True, "\n```\ny"),
        (LOOSE, "```\nx\n ``` after", False, " after"),
    ],
)
def test_removing_code_blocks(rules, text, keep_unclosed, expected):
    assert remove_code_blocks(text, rules, keep_unclosed) == expected


@given(texts, st.sampled_from([DEFAULT, QUOTED, LOOSE]))
def test_prose_and_blocks_cover_the_text_exactly(text, rules):
    spans = [*find_prose_spans(text, rules), *((block.start, block.end) for block in find_code_blocks(text, rules))]
    assert "".join(text[start:end] for start, end in sorted(spans)) == text


@given(texts)
def test_no_text_can_close_the_fence_that_is_put_around_it(text):
    assert blocks(fenced(text)) == [(text.rstrip("\n") + "\n", True)]
