"""The markup that model families write around calls and reasoning. To support another, add a row."""

from dataclasses import dataclass
from enum import Enum, auto


class Place(Enum):
    """Where markup counts. None does in Markdown code or in a quotation."""

    ANYWHERE = auto()
    TIGHT = auto()
    """Not after a space or a quotation mark, where it is only being mentioned."""
    LINE = auto()
    START = auto()
    """Before any prose."""
    ALONE = auto()
    """As the whole reply."""
    AFTER_CALL = auto()


class Kind(Enum):
    CALL = auto()
    THOUGHT = auto()
    THOUGHT_END = auto()
    """The chat template wrote the opening tag, so everything before it was reasoning."""
    NOISE = auto()
    RESULT = auto()
    """The model goes on to make up what its call returned."""


@dataclass(frozen=True, slots=True)
class Format:
    markers: tuple[str, ...]
    head: str = ""
    """What must follow a marker, of bounded length. Arguments follow a `name` group; without one, whole calls do."""
    place: Place = Place.ANYWHERE
    kind: Kind = Kind.CALL
    explicit: bool = True
    """If not, it might be ordinary text, and counts only as a well-formed call to an offered tool."""
    closer: str = ""
    """What ends a thought."""


NAME_KEYS = ("name", "tool_name", "tool", "function", "recipient_name")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input")

_S = r"\s{0,40}"
_NAME = r"(?P<name>[\w.:-]{1,100})"
_NAMED = rf"""\s{{1,9}}name{_S}={_S}["']?(?P<name>[^"'<>\s]{{0,100}})["']?{_S}>"""
_JSON = rf"{_S}(?:```\w{{0,9}}{_S})?(?=\{{|\[{_S}\{{)"
_PYTHON = rf"{_S}(?=\[?{_S}(?:print\()?+(?P<seen>[\w.-]{{1,100}})\()"
_NAME_FIRST = rf"""(?:{"|".join(NAME_KEYS)})["']?{_S}:{_S}["'](?P<seen>[^"'\n]{{1,100}})["']"""
_NAME_LATER = rf"""(?:{"|".join(ARGUMENT_KEYS)}|function|tool_calls?|tool_call_id)["']?{_S}:"""
_TYPE_FIRST = rf"""(?:type|id)["']?{_S}:{_S}["'](?:function|tool|call)"""
_BARE = rf"""(?=\[?{_S}\{{{_S}["']?(?:{_NAME_FIRST}|{_NAME_LATER}|{_TYPE_FIRST}))"""
_DSML = r"[|｜‖]{1,2}DSML[|｜‖]{1,2} ?"  # noqa: RUF001
_BAR = "\uff5c"
_SEEK_CALL, _SEEK_SEP = f"<{_BAR}tool▁call▁begin{_BAR}>", f"<{_BAR}tool▁sep{_BAR}>"
_SEEK = rf"(?:function{_SEEK_SEP}{_NAME}\s|{_NAME}{_SEEK_SEP})"
_KIMI = rf"{_S}{_NAME}{_S}<\|tool_call_argument_begin\|>"
_HARMONY = rf"{_NAME}(?:<\|channel\|>\w{{1,12}}|<\|constrain\|>|json|code|[ =\n]){{0,8}}(?:<\|message\|>|(?=\{{))"
_CHANNELS = ("<|channel|>", "<|start|>assistant<|channel|>")
_WRAPPERS = ("<tool_call>", "<tool_calls>", "<function_calls>", "<minimax:tool_call>", "<seed:tool_call>")
_LISTS = (
    *_WRAPPERS,
    *("<|tool_call|>", "<function_call>", "<|tool_calls|>"),  # Granite, Phi
    *("<|python_tag|>", "<|python_start|>", "<|tool_call_start|>"),  # Llama 3, Llama 4, LFM
    *("[TOOL_CALLS]", "<TOOLCALL>", "<|START_ACTION|>", "[TOOL_REQUEST]"),  # Mistral, Nemotron, Command, LM Studio
)

CALLS = {
    "LCA": Format(("<tool_call",), _NAMED),
    "Hermes and other JSON": Format(_LISTS, _JSON),
    "pythonic": Format(_LISTS, _PYTHON),
    "Qwen3-Coder, Llama 3": Format(("<function=",), rf"""["']?{_NAME}["']?(?:>{_S}(?=[<{{`])|(?=\{{))"""),
    "Qwen3-Coder, wrapped": Format(_WRAPPERS, rf"""{_S}<function=["']?{_NAME}["']?>"""),
    "invoke": Format(("<invoke",), rf"{_NAMED}{_S}(?=</?(?:parameter|invoke))"),
    "MiniMax": Format(_WRAPPERS, rf"{_S}<invoke{_NAMED}"),
    "GLM": Format(("<tool_call>",), rf"\n?{_NAME}{_S}(?=<arg_key>|</tool_call>|\{{)"),
    "Mistral": Format(("[TOOL_CALLS]",), rf"{_NAME}(?:\[CALL_ID\]\w{{1,40}})?(?:\[ARGS\]|{_S}(?=\{{))"),
    "DeepSeek": Format((_SEEK_CALL,), _SEEK),
    "DeepSeek, wrapped": Format((f"<{_BAR}tool▁calls▁begin{_BAR}>",), _S + _SEEK_CALL + _SEEK),
    "DSML": Format(
        tuple(f"<{bar}DSML{bar}" for bar in (_BAR, _BAR * 2, "|", "‖")),
        rf" ?(?:\w{{0,9}}calls>{_S}<{_DSML})?invoke{_NAMED}",
    ),
    "Kimi": Format(("<|tool_call_begin|>",), _KIMI),
    "Kimi, wrapped": Format(("<|tool_calls_section_begin|>",), rf"{_S}<\|tool_call_begin\|>{_KIMI}"),
    "harmony": Format(_CHANNELS, rf"(?:commentary|analysis) {{1,3}}to={_HARMONY}"),
    "harmony, recipient first": Format(("<|start|>assistant to=",), _HARMONY),
    "harmony, after the prompt": Format(("to=functions.",), _HARMONY, Place.START),
    "Gemma": Format(("<|tool_call>", "<start_function_call>"), rf"{_S}call:{_NAME}(?=[{{(])"),
    "Gemma, unwrapped": Format(("call:",), rf"{_NAME}(?=\{{)", Place.ALONE, explicit=False),
    "Gemma 3": Format(("```tool_code\n",), _PYTHON, Place.LINE, explicit=False),
    "Phi": Format(("functools",), rf"(?=\[{_S}\{{)", Place.LINE, explicit=False),
    "Command-R": Format(("Action: ```json", "Action:\n```json"), _S + _BARE, Place.LINE, explicit=False),
    "tools": Format(("<tools>",), _JSON, explicit=False),
    "fenced JSON": Format(("```",), rf"\w{{0,12}}{_S}{_BARE}", Place.ALONE, explicit=False),
    "bare JSON": Format(("",), _BARE, Place.ALONE, explicit=False),
    "bare pythonic": Format(("",), rf"(?=\[){_PYTHON}", Place.ALONE, explicit=False),
}

CLOSER = "|".join(
    (
        r"</(?:(?:minimax:|seed:)?tool_calls?|function(?:_calls?)?|invoke|tools|TOOLCALL)>",
        r"<\|(?:/tool_calls?|tool_call_end|tool_calls_section_end|python_end|END_ACTION|call|eom_id|eot_id)\|>",
        rf"<{_BAR}tool▁calls?▁end{_BAR}>|</{_DSML}(?:invoke|\w{{0,9}}calls)>",
        r"<tool_call\|>|<end_function_call>|\[END_TOOL_REQUEST\]|</s>",
    )
)
"""Models mix their closing tags up, so any of them ends any call."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """An argument written as an element. The opener has a `key` group, and may say whether it is a `string`."""

    opener: str
    closer: str
    own_lines: bool = False
    """One line break on each side of the value belongs to the markup."""


PARAMETERS = (
    Parameter(r"""<parameter=["']?(?P<key>[^<>"'\s]{1,100})["']?>""", "</parameter>", own_lines=True),
    Parameter(
        rf"""<(?:{_DSML})?parameter name=["']?(?P<key>[^<>"'\s]{{1,100}})["']?(?: string="(?P<string>\w+)")?>""",
        rf"</(?:{_DSML})?parameter>",
    ),
    Parameter(rf"<arg_key>{_S}(?P<key>[^<>\s]{{1,100}}){_S}</arg_key>{_S}<arg_value>", "</arg_value>"),
)

_THOUGHTS = (
    ("<think>", "</think>", Place.LINE),
    ("<thinking>", "</thinking>", Place.START),
    ("<thought>", "</thought>", Place.START),
    ("<reasoning>", "</reasoning>", Place.START),
    ("<seed:think>", "</seed:think>", Place.LINE),
    ("[THINK]", "[/THINK]", Place.LINE),
    ("◁think▷", "◁/think▷", Place.LINE),
    ("<|START_THINKING|>", "<|END_THINKING|>", Place.LINE),
    ("<|channel>thought", "<channel|>", Place.LINE),
    *((f"{channel}analysis<|message|>", "<|end|>", Place.ANYWHERE) for channel in _CHANNELS),
)
_NOISE = (
    *(f"{channel}{name}<|message|>" for channel in _CHANNELS for name in ("final", "commentary")),
    *("<|end|>", "<|return|>", "<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|im_end|>", "<|eot_id|>"),
)
_RESULTS = (
    *("<tool_result", "<tool_response", "<tool_output", "<function_result", "[TOOL_RESULT", "```tool_output"),
    *("<|tool_response", "<start_function_response>", "<|observation|>", "<|start|>functions.", "Observation:"),
    *(f"<{_BAR}tool▁output", "<|START_TOOL_RESULT|>", "<|start_header_id|>ipython", "<|im_start|>"),
)

PROSE = (
    *(Format((opener,), "", place, Kind.THOUGHT, closer=closer) for opener, closer, place in _THOUGHTS),
    Format(("</think>", "</seed:think>", "[/THINK]", "◁/think▷"), "", Place.TIGHT, Kind.THOUGHT_END),
    Format(_NOISE, "", Place.TIGHT, Kind.NOISE),
)
"""What counts in every reply."""

WITH_TOOLS = (
    *PROSE,
    *CALLS.values(),
    Format(_RESULTS, "", Place.AFTER_CALL, Kind.RESULT),
    Format(("</tool_call>",), "", Place.AFTER_CALL, Kind.NOISE),
    Format(("</tool_call>",), "", Place.START, Kind.NOISE),
)
