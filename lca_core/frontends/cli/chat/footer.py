"""The rows below the input: a hint or the menu, what the turn is doing, and the status line."""

import textwrap
import time
from dataclasses import dataclass, field

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.utils import get_cwidth

from lca_core.frontends.cli.chat.input_area import InputArea
from lca_core.frontends.cli.chat.menu import CompletionMenu
from lca_core.protocol.text import escape_controls

_MAX_MENU_ROWS = 6
_MAX_QUEUED_ROWS = 3
_MIN_WIDTH_BESIDE_METER = 30
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SPINNER_FRAMES_PER_SECOND = 5
_SEPARATOR = " · "

_Row = tuple[str, str]
"""A style and a text."""


@dataclass(slots=True)
class ChatStatus:
    mode: str = ""
    model: str = ""
    meter: str = ""
    jobs: str = ""
    activity: str = ""
    """Empty between turns."""
    turn_start_time: float = 0
    queued: list[str] = field(default_factory=list)
    """Messages that were sent, and that the turn has not taken yet."""


def render_footer(status: ChatStatus, input_area: InputArea, menu: CompletionMenu, width: int) -> StyleAndTextTuples:
    rows: list[_Row] = []
    if input_area.question:
        hint = escape_controls(input_area.question.hint)
        rows += [("class:quiet", text) for text in textwrap.wrap(hint, width)]
    elif menu.items:
        rows += _menu_rows(menu, width)
    elif menu.usage:
        rows.append(("class:quiet", menu.usage))
    if status.activity:
        rows += [("class:quiet", f"queued: {text}") for text in status.queued[-_MAX_QUEUED_ROWS:]]
    if input_area.is_question_delayed:
        rows.append(("class:question", "Pause typing to answer a question."))
    elif status.activity and not input_area.question:
        rows.append(("class:accent", _format_activity(status, width)))
    rows.append(("class:quiet", _format_status_line(status, width)))

    fragments: StyleAndTextTuples = []
    for style, text in rows:
        line_break = "\n" if fragments else ""
        fragments.append((style, line_break + _fit(text, width)))
    return fragments


def _menu_rows(menu: CompletionMenu, width: int) -> list[_Row]:
    first = max(menu.selected + 1 - _MAX_MENU_ROWS, 0)
    items = menu.items[first : first + _MAX_MENU_ROWS]
    label_width = width - len("▸ ")
    column = max((get_cwidth(_fit(item.label, label_width)) for item in items if item.description), default=0)
    rows = []
    for index, item in enumerate(items, first):
        label = _fit(item.label, label_width)
        padding = " " * (column - get_cwidth(label))
        text = f"{label}{padding}  {item.description}".rstrip()
        if index == menu.selected:
            rows.append(("class:accent", f"▸ {text}"))
        else:
            rows.append(("", f"  {text}"))
    return rows


def _format_activity(status: ChatStatus, width: int) -> str:
    seconds = time.monotonic() - status.turn_start_time
    spinner = _SPINNER[int(seconds * _SPINNER_FRAMES_PER_SECOND) % len(_SPINNER)]
    suffix = f" · {int(seconds)} s · Ctrl-C stops"
    return _fit(f"{spinner} {status.activity}", width - len(suffix)) + suffix


def _format_status_line(status: ChatStatus, width: int) -> str:
    meter = status.meter
    mode_and_jobs = _SEPARATOR.join(part for part in (status.mode, status.jobs) if part)
    if len(meter) + len(status.jobs) + _MIN_WIDTH_BESIDE_METER >= width:
        meter = meter.partition(_SEPARATOR)[0]
    model = _fit(status.model, width - len(mode_and_jobs) - len(meter) - 2 * len(_SEPARATOR))
    return _SEPARATOR.join(part for part in (mode_and_jobs, model, meter) if part)


def _fit(text: str, width: int) -> str:
    """Put text on one row without control characters, and cut it to `width` cells."""
    text = escape_controls(text[: 2 * max(width, 1)].replace("\n", " ").replace("\t", " "))
    if get_cwidth(text) <= width:
        return text
    while text and get_cwidth(text) >= width:
        text = text[:-1]
    return text + "…"
