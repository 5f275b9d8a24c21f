"""Prose, reasoning, and how the reader combines the parts of a reply."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lca_core.llm.parsing.draft import PartialCall
from tests.support.replies import A, B, Watched, read, sizes

BARE = '{"name": "read_file", "arguments": {"path": "a.txt"}}'
CALL = f"<tool_call>{BARE}</tool_call>"
PROSE = [
    "The <tool_call> tag and [TOOL_CALLS] mark calls, as does <function=name> in some. <tool",
    'Begin with <tool_call name="read_file"> and go on.',
    "Write <tool_call>{...}</tool_call> for it.",
    f"Use `{CALL}` or ``a ` {CALL}``.",
    f"The page says:\n> {CALL}\n\nand:\n\n    {CALL}\n",
    "Models write <think>this</think>, and end with </think> or <|im_end|>.",
    "Like so:\n<reasoning>why</reasoning>",
    f"{BARE}\n\nis how a call looks.",
    f"```json\n{BARE}\n```\nis how a call looks.",
    f"It looks like this:\n```json\n{BARE}\n```",
    '{"name": "my-package", "arguments": {}}',
    '{"name": "read_file", "description": "Reads", "parameters": {}}',
    '<tools>{"name": "read_file", "description": "Reads", "parameters": {}}</tools>',
    '{"name": "search"}',
    "[print(x) for x in y]",
    "[search(x) for x in y]",
    "[a link](x) and a[0] < b<T>",
    "  indented\nAction: none\nfunctools.cache helps\nObservation: fine\n",
]


@pytest.mark.parametrize("text", PROSE)
@settings(max_examples=12)
@given(lengths=sizes)
@example(lengths=[1])
def test_prose_passes_unchanged(text, lengths):
    result = read(text, lengths)
    assert (result.message.text, result.calls, result.thought, result.reading.revised) == (text, [], [], False)


@pytest.mark.parametrize(
    ("text", "held"),
    [("a <", "<"), ("a <b", ""), ("a [1", ""), ('{"a', '{"a'), ('{"name": "x",', ""), ("```py\nx", "")],
)
def test_only_what_may_become_markup_is_held_back(text, held):
    watched = Watched()
    watched.draft.add_text(text)
    assert "".join(watched.shown) + held == text


def test_without_tools_nothing_is_a_call():
    result = read(f"<think>Hm.</think>{CALL}", tools=[])
    assert (result.message.text, result.message.reasoning, result.calls) == (CALL, "Hm.", [])


@pytest.mark.parametrize(
    ("text", "reasoning", "prose", "calls", "revised"),
    [
        ("\n<think>\nHm </t.</think>\n\nYes.", "Hm </t.", "Yes.", [], False),
        ("<think>\n\n</think>\n\nYes.", "", "Yes.", [], False),
        ("[THINK]Hm.[/THINK]Yes.", "Hm.", "Yes.", [], False),
        ("<|channel>thought\nHm.<channel|>Yes.", "Hm.", "Yes.", [], False),
        ("<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>", "Hm.", "Yes.", [], False),
        (
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
            "Hm.",
            "Yes.",
            [],
            False,
        ),
        ("Hm.\n</think>\n\nYes.", "Hm.\n", "Yes.", [], True),
        ("</think>Yes.", "", "Yes.", [], False),
        (f"Maybe {CALL}?</think>No.", f"Maybe {CALL}?", "No.", [], True),
        (f"Hm.</think>{BARE}", "Hm.", "", [A], True),
        (f"<think>{CALL}</think>No.", CALL, "No.", [], False),
        (f"<think>So: {CALL}\n", f"So: {CALL}\n", "", [A], False),
        (f"<think>{CALL} or not", f"{CALL} or not", "", [], False),
        (f"<think>{CALL[:-20]}", CALL[:-20], "", [], False),
    ],
)
@pytest.mark.parametrize("length", [1, 3, 999])
def test_reasoning_in_the_text(text, reasoning, prose, calls, revised, length):
    result = read(text, [length])
    assert (result.message.reasoning, result.message.text, result.calls) == (reasoning, prose, calls)
    assert result.reading.revised == revised
    assert revised or "".join(result.thought) == reasoning


@pytest.mark.parametrize(("cut_off", "calls"), [(False, [A]), (True, [])])
def test_a_call_in_the_reasoning_field_counts_if_the_model_stopped_there(cut_off, calls):
    watched = Watched()
    watched.draft.add_reasoning(f"Let me look.\n{CALL}")
    watched.draft.cut_off = cut_off
    assert watched.finish().calls == calls


@pytest.mark.parametrize(
    ("text", "calls"),
    [(CALL, [A]), ("<tool_call>\n", [A]), ("</tool_call>", [A]), (CALL.replace("a.t", "b.t"), [A, B])],
)
def test_a_call_that_comes_both_ways_runs_once(text, calls):
    watched = Watched()
    watched.draft.add_text(text)
    watched.draft.add_call(PartialCall("c1", "read_file", ['{"path":"a.txt"}']))
    assert watched.finish().calls == calls
    assert watched.message.calls[0].id == "c1"
    assert not watched.shown


def test_split_surrogates_are_joined():
    assert read("a\ud83d\ude00b\ud83d", [1]).message.text == "a😀b\ufffd"


TAGS = ["<tool_call>", "</tool_call>", "<think>", "</think>", "<|end|>", "<function=f>", "<tool_result>"]
TOKENS = [CALL, BARE, *TAGS, "```", "~~~", "    ", *'`><[{}"a \n']


@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join), sizes)
def test_the_split_never_matters(text, lengths):
    first, *others = (read(text, split) for split in ([999], [1], lengths))
    for result in others:
        assert (result.message.text, result.message.reasoning) == (first.message.text, first.message.reasoning)
        assert result.calls == first.calls


LONG_RUNS = [
    *(("", unit) for unit in ("word ", "<", "`", " ", "\n", "<tool_call> ", "a <tool_call>{a ", CALL, "<tools>{")),
    ("<think>", "</"),
    ("<tool_call>{'name': 'f', 'arguments': {'a': '", "\\d "),
    ("<function=f><parameter=a>", "</parameter> x</function>"),
    ("<function=f><parameter=a>", "<parameter=a>"),
    (CALL, '" '),
]


def read_long_run(start, unit, size):
    """Read a reply of about `size` characters. `scripts/bench scaling` times this."""
    read(start + unit * (size // len(unit)), [16])


@pytest.mark.parametrize(("start", "unit"), LONG_RUNS)
def test_a_long_run_can_be_read(start, unit):
    read_long_run(start, unit, 2_000)
