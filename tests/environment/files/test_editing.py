"""replace_in_file and write_file never make a wrong write.

The properties build a file and an intended edit, garble the edit as a model would, and know the right answer from
the construction, not from the code under test.
"""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lca_core.environment.files.diffs import merge, merge_over
from lca_core.environment.files.editing import replace_matches, rewrite
from lca_core.environment.files.text import decode
from lca_core.protocol.errors import ToolError

WORDS = ["x = 1", "x = 10", "max = 1", 'say("a - b")', "if it's:", "return", "}", "é日本"]
lines = st.tuples(st.integers(0, 3), st.sampled_from([*WORDS, ""]))
endings = st.sampled_from(["\n", "\r\n"])
units = st.sampled_from(["\t", "  ", "    "])
CURLY = str.maketrans({'"': "”", "'": "’", "-": "–"})


def render(block, unit, shift=0):
    return [unit * (level + shift) + text if text else "" for level, text in block]


def replace_or_none(old, search, replace):
    try:
        return replace_matches(old, search, replace).text
    except ToolError:
        return None


@st.composite
def edits(draw):
    """Draw the lines before, in and after a block that one line makes unique, and the block's new lines."""
    before, body, after, added = (draw(st.lists(lines, max_size=size)) for size in (6, 4, 6, 3))
    block = [(draw(st.integers(0, 3)), "first mark"), *body, (draw(st.integers(0, 3)), "last mark")]
    kept = draw(st.integers(1, len(block) - 1))
    return before, block, after, [*block[:kept], *added, (draw(st.integers(0, 3)), "brand new"), block[-1]]


@given(
    edits(), endings, units, st.booleans(), st.integers(0, 2), st.integers(0, 2), st.sampled_from(["", "curl", "pad"])
)
def test_a_garbled_unique_block_gives_exactly_the_intended_file(edit, ending, unit, final, ours, theirs, garble):
    before, block, after, new = edit

    def file(middle):
        text = ending.join(render([*before, *middle, *after], unit, ours))
        return text + ending if final else text

    def sent(part):
        rendered = render(part, unit, theirs)
        if garble == "pad":
            rendered = [line + "  " if "mark" in line else line for line in rendered]
        text = "\n".join(rendered)
        return text.translate(CURLY) if garble == "curl" else text

    # Typography that the search does not show to be a garbling is taken as meant.
    assume(garble != "curl" or set(sent(new)) & set("”’–") <= set(sent(block)))
    assert replace_matches(file(block), sent(block), sent(new)).text == file(new)


@given(edits(), units, units)
def test_another_indent_unit_is_converted(edit, ours, theirs):
    before, block, after, new = edit
    assume(block[0][0] != block[-1][0])

    def text(part, unit):
        return "\n".join(render(part, unit))

    result = replace_matches(text([*before, *block, *after], ours), text(block, theirs), text(new, theirs)).text
    assert result == text([*before, *new, *after], ours)


@given(edits(), endings, units, st.integers(0, 2), st.integers(1, 2))
def test_a_block_that_is_there_twice_is_refused(edit, ending, unit, shift, other):
    before, block, after, new = edit
    for second, sent in (shift, shift), (shift + other, shift + 3):
        old = ending.join([*render(before + block, unit, shift), *render(after + block, unit, second)])
        assert replace_or_none(old, *("\n".join(render(part, unit, sent)) for part in (block, new))) is None


@given(edits(), units, st.data())
def test_a_stale_block_is_refused(edit, unit, data):
    before, block, after, new = edit
    search = "\n".join(render(block, unit))
    at = data.draw(st.sampled_from([n for n, c in enumerate(search) if c.isalnum()]))
    stale = search[:at] + data.draw(st.sampled_from(["Q", "7" + search[at]])) + search[at + 1 :]
    assert replace_or_none("\n".join(render(before + block + after, unit)), stale, "\n".join(render(new, unit))) is None


MESSY_TEXT = st.lists(st.sampled_from(["a", "b", " ", "\t", "\n", "\r\n", "“", '"', "\xa0", "-"]), max_size=14).map(
    "".join
)


@given(MESSY_TEXT, MESSY_TEXT, MESSY_TEXT, MESSY_TEXT)
def test_whatever_is_written_is_the_replacement_at_a_true_match(head, search, tail, replace):
    def normalise(text):
        return "".join(text.replace("“", '"').split())

    old = head + search.replace("\t", " ") + tail
    result = replace_or_none(old, search, replace)
    if result is not None:
        old, search, replace = map(normalise, (old, search, replace))
        places = [at for at in range(len(old) + 1) if old.startswith(search, at)]
        assert normalise(result) in [old[:at] + replace + old[at + len(search) :] for at in places]


@given(MESSY_TEXT, MESSY_TEXT, MESSY_TEXT)
def test_replacing_a_text_by_itself_changes_no_byte(head, search, tail):
    sent = search.replace("\r\n", "\n").replace("“", '"')
    assert replace_or_none(head + search + tail, sent, sent) in (None, head + search + tail)


@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe"]), st.binary(max_size=40))
def test_any_text_file_survives_being_read_and_written_back(mark, data):
    file = decode(mark + data)
    if file:
        assert file.encode(file.text) == mark + data
        assert file.encode(rewrite(file.text, file.plain)) == mark + data


@pytest.mark.parametrize(
    ("old", "search", "replace", "new"),
    [
        ("limit = 100\n", "limit = 10", "limit = 5", None),
        ("x = 100", "10", "20", None),
        ("limit = 10.5", "limit = 10", "limit = 20", None),
        ("größe = 1", "e = 1", "e = 2", None),
        ("f:\n    foo()\n    z()\n", "foo()\n", "", "f:\n    z()\n"),
        ("f:\n    foo()\n", "foo()\n", "foo()\nbar()\n", "f:\n    foo()\n    bar()\n"),
        ("f:\n    foo()\n", "foo()", "foo()\n    bar()", "f:\n    foo()\n    bar()\n"),
        ("f:\n    foo()\n", "foo()", "foo()\n\ng:", "f:\n    foo()\n\ng:\n"),
        ("f:\n\tfoo()\n", "foo()", "if x:\n    foo()", "f:\n\tif x:\n\t\tfoo()\n"),
        ("aaa\n", "aa", "b", None),
        ("a\n  b\n    c\n", "b\nc", "x", None),
        ("a\nb", "b\n", "c\n", "a\nc"),
        ("a\nb\nc\n", "b\n", "", "a\nc\n"),
        ("a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"),
        ("say(“hi”)  \nend\n", 'say("hi")\nend', 'say("yo")\nend', "say(“yo”)  \nend\n"),
        ("x = “a”\n", "x = “a”", 'x = "a"', 'x = "a"\n'),
        ("if a:\n        x()\n", "    x()", "    x()\n    y()", "if a:\n        x()\n        y()\n"),
        ("f {\n\tx()\n}\n", "    x()", "    if y {\n        x()\n    }", "f {\n\tif y {\n\t\tx()\n\t}\n}\n"),
    ],
)
def test_edits_at_the_edges(old, search, replace, new):
    assert replace_or_none(old, search, replace) == new


def test_a_refusal_shows_the_nearest_lines():
    old = "".join(f"filler {n}\n" for n in range(50)) + "def total(items):\n    return sum(items)\n"
    with pytest.raises(ToolError, match=r"(?s)\[lines 49-52\].*return sum\(items\)"):
        replace_matches(old, "def total(things):\n    return sum(things)", "")
    with pytest.raises(ToolError, match=r"(?s)2 places.*\[lines 1-2\].*\[lines 2-3\]"):
        replace_matches("x\ny\nx\n", "x", "")


def test_a_character_that_the_encoding_lacks_is_refused():
    with pytest.raises(ToolError, match="cannot hold '日'"):
        decode(b"caf\xe9", ["latin1"]).encode("日")


@given(st.integers(0, 9), st.integers(0, 9))
def test_a_merge_keeps_both_changes_or_refuses(mine, yours):
    base = list(range(10))
    ours, theirs = ([tag if n == at else n for n in base] for tag, at in (("mine", mine), ("yours", yours)))
    both = ["mine" if n == mine else "yours" if n == yours else n for n in base]
    assert merge(base, ours, theirs) == (None if mine == yours else both)
    assert merge_over(base, ours, theirs) == (ours if mine == yours else both)
