"""Sloppy arguments and garbled names."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lca_core.llm.parsing.arguments import parse_native_call
from lca_core.llm.parsing.draft import CUT_OFF, PartialCall
from lca_core.llm.parsing.offered_tools import OfferedTools
from lca_core.protocol.messages import ToolSpec
from tests.support.replies import TOOLS


def arguments_or_problem(text, cut_off=False):
    [call] = parse_native_call(PartialCall("c", "read_file", [text]), OfferedTools(TOOLS), cut_off)
    return call.problem or call.arguments


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{'path': 'it\\'s \"a\", }',}", 'it\'s "a", }'),
        ("{path: [True, None, 1.5,]}", [True, None, 1.5]),
        ('{"path": "a\nb"}', "a\nb"),
        (r'{"path": "\d+\.py"}', r"\d+\.py"),
        ('{"path": """a "b" c"""}', 'a "b" c'),
        ('```json\n{"path": "```"}\n```', "```"),
        (json.dumps('{"path": "a"}'), "a"),
        ('{"arguments": {"path": "a"}}', "a"),
        ('{"name": "read_file", "parameters": "{\\"path\\": \\"a\\"}"}', "a"),
        ('{"path": "a"}}</tool_call>', "a"),
        ('{"path": "\\ud83d"}', "\ufffd"),
    ],
)
def test_sloppy_arguments_are_repaired(text, value):
    assert arguments_or_problem(text) == {"path": value}


@pytest.mark.parametrize(
    "text",
    [
        r'{"path": "C:\new\dir"}',
        r'{"path": "it\'s"}',
        '{"path": "say "hi" now"}',
        '{"path": "a", b: "c"}',
        '{"path": "a"} b"}',
        "{'path': 'a', 'path': 'b'}",
        "{path: a.txt}",
        "[1]",
        pytest.param('{"a":' * 40 + "1" + "}" * 40, id="deep"),
        pytest.param("[" * 100_000, id="deeper"),
    ],
)
def test_a_repair_that_would_be_a_guess_is_a_correction(text):
    assert "not a valid JSON object" in arguments_or_problem(text)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3), max_leaves=4
)


@given(values, st.sampled_from([json.dumps, repr]), st.booleans(), st.data())
def test_a_whole_call_is_exact_and_no_part_of_one_runs(value, write, cut_off, data):
    text = write({"path": value})
    assert arguments_or_problem(text) == {"path": value}
    assert isinstance(arguments_or_problem(text[: data.draw(st.integers(1, len(text) - 1))], cut_off), str)


@pytest.mark.parametrize(
    ("text", "cut_off"), [('{"path": "a', False), ('{"path": "a"', False), ("", True), ("{}", True), ("{'a': 1}", True)]
)
def test_a_call_that_was_cut_off_says_so(text, cut_off):
    assert arguments_or_problem(text, cut_off) == CUT_OFF


@pytest.mark.parametrize(
    "name",
    [
        "read_file</tool_call>",
        "functions.read_file:0",
        "read_file<|channel|>commentary",
        " Read_File\n",
        "readFile",
        "read_fileread_file",
        "read_file.read_file",
        "<function=read_file",
        "read_file()",
    ],
)
def test_a_garbled_name_is_fixed(name):
    assert OfferedTools(TOOLS).resolve_name(name) == "read_file"


@pytest.mark.parametrize("name", ["read", "read_files", "read_filewrite_file", "github.search", "Status", ""])
def test_a_name_that_may_mean_something_else_is_kept(name):
    assert OfferedTools([*TOOLS, ToolSpec("STATUS", "", {})]).resolve_name(name) == name
