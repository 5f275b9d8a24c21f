"""Calls that a model writes as text."""

import pytest
from hypothesis import example, given, settings

from lca_core.llm.parsing.draft import CUT_OFF
from tests.support.replies import A, B, read, sizes

ARGS = '{"path": "a.txt"}'
CALL = '{"name": "read_file", "arguments": {"path": "a.txt"}}'
XML = "<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>"
INVOKE = '<invoke name="read_file">\n<parameter name="path">a.txt</parameter>\n</invoke>'
DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>%s<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
DSML = '<@function_calls>\n<@invoke name="read_file">\n<@parameter name="path" string="true">a.txt</@parameter>\n'
DSML += "</@invoke>\n</@function_calls>"
WITH_MARKER = {
    "ours": f'<tool_call name="read_file">\n{ARGS}\n</tool_call>',
    "ours, fenced inside": f"<tool_call name=read_file>\n```json\n{ARGS}\n```\n</tool_call>",
    "ours, named twice": f"<tool_call name='read_file'>{CALL}</tool_call>",
    "hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "hermes, list": f"<tool_call>[{CALL}]</tool_call>",
    "hermes, unclosed": f"<tool_call>{CALL}",
    "hermes, sloppy": "<tool_call>{'arguments': {'path': 'a.txt',}, 'name': 'functions.read_file'}</tool_call>",
    "hermes, flat": '<tool_call>{"name": "read_file", "path": "a.txt"}</tool_call>',
    "qwen coder": f"<tool_call>\n{XML}\n</tool_call>",
    "qwen coder, unwrapped": XML,
    "qwen coder, half wrapped": f"{XML}\n</tool_call>",
    "glm": "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a.txt</arg_value>\n</tool_call>",
    "mistral, list": f"[TOOL_CALLS] [{CALL}]",
    "mistral": f"[TOOL_CALLS]read_file[ARGS]{ARGS}",
    "mistral, id": f"[TOOL_CALLS]read_file[CALL_ID]a1b2c3d4e[ARGS]{ARGS}",
    "llama, tag": f'<|python_tag|>{{"type": "function", "name": "read_file", "parameters": {ARGS}}}<|eom_id|>',
    "llama, function": f"<function=read_file>{ARGS}</function>",
    "llama 4": '<|python_start|>[read_file(path="a.txt")]<|python_end|>',
    "deepseek 3": DEEPSEEK % f"function<｜tool▁sep｜>read_file\n```json\n{ARGS}\n```",
    "deepseek 3.1": DEEPSEEK % f"read_file<｜tool▁sep｜>{ARGS}",
    "dsml": DSML.replace("@", "｜DSML｜"),
    "dsml, doubled": DSML.replace("@", "｜｜DSML｜｜ ").replace("function_", ""),
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>"
    f"{ARGS}<|tool_call_end|><|tool_calls_section_end|>",
    "harmony": f"<|start|>assistant<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{ARGS}",
    "harmony, role": f"<|start|>assistant to=functions.read_file<|channel|>commentary json<|message|>{ARGS}<|call|>",
    "minimax": f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>",
    "invoke": INVOKE,
    "granite": f"<|tool_call|>[{CALL}]",
    "granite 20b": f"<function_call> {CALL}",
    "phi": f"<|tool_call|>[{CALL}]<|/tool_call|>",
    "phi, functools": f"functools[{CALL}]",
    "nemotron": f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    "command": f'<|START_ACTION|>[\n{{"tool_call_id": "0", "tool_name": "read_file", "parameters": {ARGS}}}]'
    "<|END_ACTION|>",
    "command-r": f'Action: ```json\n[{{"tool_name": "read_file", "parameters": {ARGS}}}]\n```',
    "gemma 3": "```tool_code\nprint(default_api.read_file(path='a.txt'))\n```",
    "gemma 4": '<|tool_call>call:read_file{path:<|"|>a.txt<|"|>}<tool_call|>',
    "function gemma": "<start_function_call>call:read_file{path:<escape>a.txt<escape>}<end_function_call>",
    "lm studio": f"[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]",
    "tools": f"<tools>\n{CALL}\n</tools>",
}
WHOLE_REPLY = {
    "bare": CALL,
    "name last": f'\n{{"arguments": {ARGS}, "name": "read_file"}}\n',
    "as on the wire": f'{{"type": "function", "function": {CALL}}}',
    "fenced": f"```json\n{CALL}\n```",
    "pythonic": '[read_file(path="a.txt")]',
    "gemma": 'call:read_file{path:<|"|>a.txt<|"|>}',
    "harmony": f" to=functions.read_file<|channel|>commentary json<|message|>{ARGS}",
}
EVERY = WITH_MARKER | {f"alone, {name}": text for name, text in WHOLE_REPLY.items()}


@pytest.mark.parametrize("name", EVERY)
@settings(max_examples=12)
@given(lengths=sizes)
@example(lengths=[1])
@example(lengths=[999])
def test_a_call_is_recovered_and_its_markup_never_shown(name, lengths):
    result = read(EVERY[name], lengths)
    assert (result.calls, result.shown) == ([A], [])
    if name in WITH_MARKER:
        result = read(
            f"If a < b [1], see `c`.\n{WITH_MARKER[name]}\n{WITH_MARKER[name].replace('a.txt', 'b.txt')}\n", lengths
        )
        assert (result.calls, "".join(result.shown)) == ([A, B], "If a < b [1], see `c`.\n")


@pytest.mark.parametrize("name", EVERY)
def test_a_call_that_stops_anywhere_is_whole_or_does_not_run(name):
    text = EVERY[name]
    for end in range(len(text)):
        result = read(text[:end])
        assert all(call == A or isinstance(call[1], str) for call in result.calls), text[:end]
    if name != "alone, name last":
        result = read(text[: text.index("a.txt") + 3])
        assert ([problem for _, problem in result.calls], result.shown) == ([CUT_OFF], [])


@pytest.mark.parametrize("name", WITH_MARKER)
@pytest.mark.parametrize("frame", ["So:\n````xml\n%s\n````\nDone.", "1. ~~~\n%s\n   ~~~"])
def test_an_example_in_a_fence_is_no_call(name, frame):
    result = read(frame % WITH_MARKER[name], [3])
    assert (result.calls, result.message.text) == ([], frame % WITH_MARKER[name])


@pytest.mark.parametrize(
    ("text", "calls", "prose"),
    [
        (f"{CALL}; {CALL.replace('a.txt', 'b.txt')}", [A, B], ""),
        ("[read_file(path='a.txt'), status()]", [A, ("status", {})], ""),
        ("<tool_call name='status'></tool_call><tool_call>status</tool_call>", [("status", {})] * 2, ""),
        ('<tool_call>{"name": "fly", "arguments": {}}</tool_call> Next.', [("fly", {})], " Next."),
        ('<tool_call name="f">{"x": "</tool_call>"}</tool_call>', [("f", {"x": "</tool_call>"})], ""),
        (f"{XML}\n<tool_response>ok</tool_response>\nIt says ok.{XML}", [A], ""),
        (f"{CALL}\nObservation: ok", [A], ""),
        (f"```\nx\n```\n``a`b``{XML}", [A], "```\nx\n```\n``a`b``"),
        (f"{XML}As:\n```\n{XML}", [A], f"As:\n```\n{XML}"),
        ("Look.\n<tool_call>", [("", CUT_OFF)], "Look.\n"),
    ],
)
@pytest.mark.parametrize("length", [1, 4, 999])
def test_calls_among_other_things(text, calls, prose, length):
    result = read(text, [length])
    assert (result.calls, result.message.text) == (calls, prose)


def element_call(name, **values):
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
    return f"<function={name}>\n{parameters}</function>"


def test_element_values_take_the_types_of_the_schema():
    text = element_call("search", count=3, deep=True, globs='["*.py"]', limit="null", query=12, other=1)
    values = {"count": 3, "deep": True, "globs": ["*.py"], "limit": None, "query": "12", "other": "1"}
    assert read(text).calls == [("search", values)]
    assert read(element_call("search", count="3 or 4")).calls == [("search", {"count": "3 or 4"})]


@pytest.mark.parametrize("content", ["\n    indented\n\n", "", '{"a": 1}', "a &amp; </parameter> b", XML, "</think>"])
def test_element_values_keep_every_character(content):
    assert read(element_call("write_file", content=content)).calls == [("write_file", {"content": content})]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "write_file", "arguments": {"path": "a"}</tool_call>',
        '<tool_call>{"name": "write_file", "arguments": {"path": "a"}, "content": "b"}</tool_call>',
        '<tool_call name="write_file">{"content": "x = "} + y"}</tool_call>',
        f'<tool_call name="write_file">{{"content": "say "hi" {XML}"}}</tool_call>',
        "<function=write_file><parameter=content>End with </parameter></function> always.</parameter></function>",
        "<function=write_file>\n<parameter=path>\na\n<parameter=content>\nb\n</parameter>\n</function>",
    ],
)
def test_a_broken_call_gets_a_correction(text):
    result = read(text, [5])
    [(name, problem)] = result.calls
    assert name == "write_file"
    assert "Send the call again" in problem
    assert not result.shown
