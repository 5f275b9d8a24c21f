"""The markup that model families write around calls and reasoning. To support another family, add a row."""

import re
from dataclasses import dataclass
from enum import Enum, auto


class Placement(Enum):
    """Where in a reply markup counts. It never counts in Markdown code or in a quotation."""

    ANYWHERE = auto()
    NOT_AFTER_SPACE = auto()
    """Not after a space or a quotation mark within a line, where it is only being mentioned."""
    LINE_START = auto()
    REPLY_START = auto()
    """Before any prose or call."""
    WHOLE_REPLY = auto()
    AFTER_CALL = auto()


class MarkupKind(Enum):
    CALL = auto()
    REASONING = auto()
    REASONING_END = auto()
    """A closing tag whose opening tag the chat template wrote, so that everything before it was reasoning."""
    NOISE = auto()
    """A special token, which is dropped."""
    INVENTED_RESULT = auto()
    """The model goes on to make up what its call returned. The rest of the reply is dropped."""


@dataclass(frozen=True, slots=True)
class Markup:
    markers: tuple[str, ...]
    """The literal texts with which it can begin."""
    head: str = ""
    """A pattern for what must follow the marker, which may match only a bounded length.

    If it has a `name` group, that is the tool's name, and only arguments follow. Otherwise whole calls follow, and
    a `name_hint` group may look ahead to the name of the first.
    """
    placement: Placement = Placement.ANYWHERE
    kind: MarkupKind = MarkupKind.CALL
    explicit: bool = True
    """If false, it might be ordinary text, and counts only as a well-formed call to an offered tool."""
    closer: str = ""
    """The tag that ends a block of reasoning."""


NAME_KEYS = ("name", "tool_name", "tool", "function", "recipient_name")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input")
OPENING_FENCE = re.compile(r"\s*```\w*")
"""Backticks before arguments. Unlike a Markdown fence, they need not be on a line of their own."""

_SPACE = r"\s{0,40}"
_NAME = r"(?P<name>[\w.:-]{1,100})"
_NAME_ATTRIBUTE = rf"""\s{{1,9}}name{_SPACE}={_SPACE}["']?(?P<name>[^"'<>\s]{{0,100}})["']?{_SPACE}>"""
_BEFORE_JSON = rf"{_SPACE}(?:```\w{{0,9}}{_SPACE})?(?=\{{|\[{_SPACE}\{{)"
_BEFORE_PYTHON = rf"{_SPACE}(?=\[?{_SPACE}(?:print\()?+(?P<name_hint>[\w.-]{{1,100}})\()"
_NAME_FIRST = rf"""(?:{"|".join(NAME_KEYS)})["']?{_SPACE}:{_SPACE}["'](?P<name_hint>[^"'\n]{{1,100}})["']"""
_NAME_LATER = rf"""(?:{"|".join(ARGUMENT_KEYS)}|function|tool_calls?|tool_call_id)["']?{_SPACE}:"""
_TYPE_FIRST = rf"""(?:type|id)["']?{_SPACE}:{_SPACE}["'](?:function|tool|call)"""
_BEFORE_BARE_JSON = rf"""(?=\[?{_SPACE}\{{{_SPACE}["']?(?:{_NAME_FIRST}|{_NAME_LATER}|{_TYPE_FIRST}))"""
_DSML = r"[|｜‖]{1,2}DSML[|｜‖]{1,2} ?"  # noqa: RUF001
_WIDE_BAR = "\uff5c"
_DEEPSEEK_CALL = f"<{_WIDE_BAR}tool▁call▁begin{_WIDE_BAR}>"
_DEEPSEEK_SEPARATOR = f"<{_WIDE_BAR}tool▁sep{_WIDE_BAR}>"
_DEEPSEEK_HEAD = rf"(?:function{_DEEPSEEK_SEPARATOR}{_NAME}\s|{_NAME}{_DEEPSEEK_SEPARATOR})"
_KIMI_HEAD = rf"{_SPACE}{_NAME}{_SPACE}<\|tool_call_argument_begin\|>"
_HARMONY_HEAD = rf"{_NAME}(?:<\|channel\|>\w{{1,12}}|<\|constrain\|>|json|code|[ =\n]){{0,8}}(?:<\|message\|>|(?=\{{))"
_HARMONY_CHANNELS = ("<|channel|>", "<|start|>assistant<|channel|>")
_WRAPPER_TAGS = ("<tool_call>", "<tool_calls>", "<function_calls>", "<minimax:tool_call>", "<seed:tool_call>")
_CALL_LIST_MARKERS = (
    *_WRAPPER_TAGS,
    "<|tool_call|>",  # Granite, Phi
    "<function_call>",  # Granite
    "<|tool_calls|>",  # Phi
    "<|python_tag|>",  # Llama 3
    "<|python_start|>",  # Llama 4
    "<|tool_call_start|>",  # LFM
    "[TOOL_CALLS]",  # Mistral
    "<TOOLCALL>",  # Nemotron
    "<|START_ACTION|>",  # Command
    "[TOOL_REQUEST]",  # LM Studio
)

CALLS = {
    "LCA": Markup(("<tool_call",), _NAME_ATTRIBUTE),
    "Hermes and other JSON": Markup(_CALL_LIST_MARKERS, _BEFORE_JSON),
    "pythonic": Markup(_CALL_LIST_MARKERS, _BEFORE_PYTHON),
    "Qwen3-Coder, Llama 3": Markup(("<function=",), rf"""["']?{_NAME}["']?(?:>{_SPACE}(?=[<{{`])|(?=\{{))"""),
    "Qwen3-Coder, wrapped": Markup(_WRAPPER_TAGS, rf"""{_SPACE}<function=["']?{_NAME}["']?>"""),
    "invoke": Markup(("<invoke",), rf"{_NAME_ATTRIBUTE}{_SPACE}(?=</?(?:parameter|invoke))"),
    "MiniMax": Markup(_WRAPPER_TAGS, rf"{_SPACE}<invoke{_NAME_ATTRIBUTE}"),
    "GLM": Markup(("<tool_call>",), rf"\n?{_NAME}{_SPACE}(?=<arg_key>|</tool_call>|\{{)"),
    "Mistral": Markup(("[TOOL_CALLS]",), rf"{_NAME}(?:\[CALL_ID\]\w{{1,40}})?(?:\[ARGS\]|{_SPACE}(?=\{{))"),
    "DeepSeek": Markup((_DEEPSEEK_CALL,), _DEEPSEEK_HEAD),
    "DeepSeek, wrapped": Markup(
        (f"<{_WIDE_BAR}tool▁calls▁begin{_WIDE_BAR}>",), _SPACE + _DEEPSEEK_CALL + _DEEPSEEK_HEAD
    ),
    "DSML": Markup(
        tuple(f"<{bar}DSML{bar}" for bar in (_WIDE_BAR, _WIDE_BAR * 2, "|", "‖")),
        rf" ?(?:\w{{0,9}}calls>{_SPACE}<{_DSML})?invoke{_NAME_ATTRIBUTE}",
    ),
    "Kimi": Markup(("<|tool_call_begin|>",), _KIMI_HEAD),
    "Kimi, wrapped": Markup(("<|tool_calls_section_begin|>",), rf"{_SPACE}<\|tool_call_begin\|>{_KIMI_HEAD}"),
    "harmony": Markup(_HARMONY_CHANNELS, rf"(?:commentary|analysis) {{1,3}}to={_HARMONY_HEAD}"),
    "harmony, recipient first": Markup(("<|start|>assistant to=",), _HARMONY_HEAD),
    "harmony, after the prompt": Markup(("to=functions.",), _HARMONY_HEAD, Placement.REPLY_START),
    "Gemma": Markup(("<|tool_call>", "<start_function_call>"), rf"{_SPACE}call:{_NAME}(?=[{{(])"),
    "Gemma, unwrapped": Markup(("call:",), rf"{_NAME}(?=\{{)", Placement.WHOLE_REPLY, explicit=False),
    "Gemma 3": Markup(("```tool_code\n",), _BEFORE_PYTHON, Placement.LINE_START, explicit=False),
    "Phi": Markup(("functools",), rf"(?=\[{_SPACE}\{{)", Placement.LINE_START, explicit=False),
    "Command-R": Markup(
        ("Action: ```json", "Action:\n```json"), _SPACE + _BEFORE_BARE_JSON, Placement.LINE_START, explicit=False
    ),
    "tools": Markup(("<tools>",), _BEFORE_JSON, explicit=False),
    "fenced JSON": Markup(("```",), rf"\w{{0,12}}{_SPACE}{_BEFORE_BARE_JSON}", Placement.WHOLE_REPLY, explicit=False),
    "bare JSON": Markup(("",), _BEFORE_BARE_JSON, Placement.WHOLE_REPLY, explicit=False),
    "bare pythonic": Markup(("",), rf"(?=\[){_BEFORE_PYTHON}", Placement.WHOLE_REPLY, explicit=False),
}

CALL_CLOSER = "|".join(
    (
        r"</(?:(?:minimax:|seed:)?tool_calls?|function(?:_calls?)?|invoke|tools|TOOLCALL)>",
        r"<\|(?:/tool_calls?|tool_call_end|tool_calls_section_end|python_end|END_ACTION|call|eom_id|eot_id)\|>",
        rf"<{_WIDE_BAR}tool▁calls?▁end{_WIDE_BAR}>|</{_DSML}(?:invoke|\w{{0,9}}calls)>",
        r"<tool_call\|>|<end_function_call>|\[END_TOOL_REQUEST\]|</s>",
    )
)
"""A pattern for every closing tag. Models confuse these tags, so any of them ends any call."""


@dataclass(frozen=True, slots=True)
class ElementSyntax:
    """The patterns for an argument that is written as an XML-like element."""

    opener: str
    """Has a `key` group, and may have a `string` group that says whether the value is a string."""
    closer: str
    strip_line_breaks: bool = False
    """One line break on each side of the value belongs to the markup."""


ELEMENT_SYNTAXES = (
    ElementSyntax(r"""<parameter=["']?(?P<key>[^<>"'\s]{1,100})["']?>""", "</parameter>", strip_line_breaks=True),
    ElementSyntax(
        rf"""<(?:{_DSML})?parameter name=["']?(?P<key>[^<>"'\s]{{1,100}})["']?(?: string="(?P<string>\w+)")?>""",
        rf"</(?:{_DSML})?parameter>",
    ),
    ElementSyntax(rf"<arg_key>{_SPACE}(?P<key>[^<>\s]{{1,100}}){_SPACE}</arg_key>{_SPACE}<arg_value>", "</arg_value>"),
)

_REASONING_TAGS = (
    ("<think>", "</think>", Placement.LINE_START),
    ("<thinking>", "</thinking>", Placement.REPLY_START),
    ("<thought>", "</thought>", Placement.REPLY_START),
    ("<reasoning>", "</reasoning>", Placement.REPLY_START),
    ("<seed:think>", "</seed:think>", Placement.LINE_START),
    ("[THINK]", "[/THINK]", Placement.LINE_START),
    ("◁think▷", "◁/think▷", Placement.LINE_START),
    ("<|START_THINKING|>", "<|END_THINKING|>", Placement.LINE_START),
    ("<|channel>thought", "<channel|>", Placement.LINE_START),
    *((f"{channel}analysis<|message|>", "<|end|>", Placement.ANYWHERE) for channel in _HARMONY_CHANNELS),
)
_NOISE_MARKERS = (
    *(f"{channel}{name}<|message|>" for channel in _HARMONY_CHANNELS for name in ("final", "commentary")),
    "<|end|>",
    "<|return|>",
    "<|START_RESPONSE|>",
    "<|END_RESPONSE|>",
    "<|im_end|>",
    "<|eot_id|>",
)
_RESULT_MARKERS = (
    "<tool_result",
    "<tool_response",
    "<tool_output",
    "<function_result",
    "[TOOL_RESULT",
    "```tool_output",
    "<|tool_response",
    "<start_function_response>",
    "<|observation|>",
    "<|start|>functions.",
    "Observation:",
    f"<{_WIDE_BAR}tool▁output",
    "<|START_TOOL_RESULT|>",
    "<|start_header_id|>ipython",
    "<|im_start|>",
)

WITHOUT_TOOLS = (
    *(
        Markup((opener,), placement=placement, kind=MarkupKind.REASONING, closer=closer)
        for opener, closer, placement in _REASONING_TAGS
    ),
    Markup(
        ("</think>", "</seed:think>", "[/THINK]", "◁/think▷"),
        placement=Placement.NOT_AFTER_SPACE,
        kind=MarkupKind.REASONING_END,
    ),
    Markup(_NOISE_MARKERS, placement=Placement.NOT_AFTER_SPACE, kind=MarkupKind.NOISE),
)
"""The markup that counts in every reply."""

WITH_TOOLS = (
    *WITHOUT_TOOLS,
    *CALLS.values(),
    Markup(_RESULT_MARKERS, placement=Placement.AFTER_CALL, kind=MarkupKind.INVENTED_RESULT),
    Markup(("</tool_call>",), placement=Placement.AFTER_CALL, kind=MarkupKind.NOISE),
    Markup(("</tool_call>",), placement=Placement.REPLY_START, kind=MarkupKind.NOISE),
)
"""The markup that counts if the request offered tools. Of two rows that match, the earlier one is used."""
