"""The rows at the foot of the chat, which are all that is ever redrawn: growing text, input, menu and status."""

import asyncio
import sys
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from prompt_toolkit.application import Application
from prompt_toolkit.application.current import set_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.layout import AnyContainer, ConditionalContainer, Dimension, HSplit, Layout, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.processors import Processor, TabsProcessor, Transformation, TransformationInput
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.search import stop_search
from prompt_toolkit.styles import DummyStyle, Style
from prompt_toolkit.utils import get_cwidth
from prompt_toolkit.widgets import SearchToolbar

from lca_core.frontends.cli.chat.entry import Entry
from lca_core.frontends.cli.chat.keys import Controls, bindings
from lca_core.frontends.cli.chat.menu import Menu
from lca_core.frontends.cli.chat.page import Page
from lca_core.protocol.text import CONTROL_CHARACTERS, escape_controls
from lca_core.session.session import Session

_FRAME_SECONDS = 0.04
_MENU_ROWS = 6
_MOST_WAITING = 3
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_STYLES = {"prompt": "bold", "question": "bold ansiyellow", "quiet": "dim", "accent": "ansicyan"}


@dataclass(slots=True)
class Status:
    mode: str = ""
    model: str = ""
    meter: str = ""
    activity: str = ""
    """Empty between turns."""
    since: float = 0
    waiting: list[str] = field(default_factory=list)
    """Messages that were sent and have not been taken in."""


class _Harmless(Processor):
    """One character for each, so that the cursor stays in its place."""

    def apply_transformation(self, transformation_input: TransformationInput) -> Transformation:
        return Transformation(
            [(each[0], CONTROL_CHARACTERS.sub("\ufffd", each[1])) for each in transformation_input.fragments]
        )


class Screen:
    def __init__(self, controls: Controls, session: Callable[[], Session], saved: Callable[[], list[str]]) -> None:
        self._output = output = create_output(sys.stdout)
        if isinstance(output, Vt100_Output):
            # Knowing the cursor's row would only make these rows fill the rest of the screen.
            output.enable_cpr = False
        self._due = False
        self.status = Status()
        self.page = Page(self._width, self.redraw)
        self.entry = entry = Entry(saved, self._refocus)
        self.menu = Menu(entry.draft, session, self.redraw)
        search, asked = SearchToolbar(ignore_case=True), Condition(lambda: bool(entry.question))
        search.control.input_processors = [*(search.control.input_processors or ()), _Harmless()]
        self._draft, self._reply = self._field(entry.draft, search), self._field(entry.reply, None)
        self._growing: list[str] = []
        preview = Window(
            FormattedTextControl(self._preview), height=self._at_most(3), wrap_lines=True, dont_extend_height=True
        )
        rows: list[AnyContainer] = [
            ConditionalContainer(preview, Condition(lambda: bool(self._growing))),
            ConditionalContainer(self._draft, ~asked),
            ConditionalContainer(self._reply, asked),
            search,
            Window(FormattedTextControl(self._foot), wrap_lines=True, dont_extend_height=True),
        ]
        self.app: Application[None] = Application(
            Layout(HSplit(rows), self._draft),
            style=Style.from_dict(_STYLES) if self.page.coloured else DummyStyle(),
            include_default_pygments_style=False,
            color_depth=ColorDepth.DEPTH_4_BIT if self.page.coloured else ColorDepth.DEPTH_1_BIT,
            key_bindings=bindings(entry, self.menu, controls),
            erase_when_done=True,
            before_render=lambda _: self.flush(),
            output=output,
        )
        self.app.ttimeoutlen, self.app.timeoutlen = 0.1, 0.4
        self.app.key_processor.before_key_press += lambda _: entry.note_key()
        entry.draft.on_text_changed += lambda _: self.menu.refresh()

    def redraw(self) -> None:
        """Soon. However fast text arrives, there are only so many frames a second."""
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._frame)

    def flush(self) -> None:
        """Print the page's finished lines where the redrawn rows were."""
        text, self._growing = self.page.take(), self.page.preview()
        if text:
            if self.app.is_running:
                self.app.renderer.erase()
                self._output.enable_bracketed_paste()  # Erasing turns it off.
            self._output.write_raw(text)
            self._output.flush()

    def _frame(self) -> None:
        self._due = False
        self.app.invalidate()

    def _refocus(self) -> None:
        if self.entry.question and self.app.layout.is_searching:
            with set_app(self.app):
                stop_search()
        if self.entry.question or self.app.layout.has_focus(self._reply):
            self.app.layout.focus(self._reply if self.entry.question else self._draft)
        self.app.invalidate()

    def _width(self) -> int:
        return max(self._output.get_size().columns - 1, 10)

    def _at_most(self, share: int) -> Callable[[], Dimension]:
        return lambda: Dimension(min=0, max=max(self._output.get_size().rows // share, 1))

    def _field(self, buffer: Buffer, search: SearchToolbar | None) -> Window:
        control = BufferControl(
            buffer,
            input_processors=[_Harmless(), TabsProcessor(char1=" ", char2=" ")],
            search_buffer_control=search.control if search else None,
            preview_search=True,
        )
        return Window(
            control, height=self._at_most(2), get_line_prefix=self._prefix, wrap_lines=True, dont_extend_height=True
        )

    def _prefix(self, line: int, wrapped: int) -> StyleAndTextTuples:
        if line or wrapped:
            return [("", "  ")]
        return [("class:question", self.entry.question.prompt) if self.entry.question else ("class:prompt", "> ")]

    def _preview(self) -> StyleAndTextTuples:
        lines = self._growing[-max(self._output.get_size().rows // 3, 1) :]
        # The cursor's mark keeps the end in view.
        return [*to_formatted_text(ANSI("\n".join(lines))), ("[SetCursorPosition]", "")]

    def _foot(self) -> StyleAndTextTuples:
        """Whatever is as wide as the screen lies below the cursor, where a resize cannot leave copies of it."""
        status, question = self.status, self.entry.question
        if question:
            rows = [("class:quiet", row) for row in textwrap.wrap(escape_controls(question.hint), self._width())]
        elif self.menu.items:
            rows = self._menu_rows()
        else:
            rows = [("class:quiet", self.menu.usage)] * bool(self.menu.usage)
        if status.activity:
            rows += [("class:quiet", f"queued: {text}") for text in status.waiting[-_MOST_WAITING:]]
        if self.entry.question_waits:
            rows.append(("class:question", "Pause typing to answer a question."))
        elif status.activity and not question:
            seconds = time.monotonic() - status.since
            sign, end = _SPINNER[int(seconds * 5) % len(_SPINNER)], f" · {int(seconds)} s · Ctrl-C stops"
            rows.append(("class:accent", _fitted(f"{sign} {status.activity}", self._width() - len(end)) + end))
        meter = status.meter if len(status.meter) + 30 < self._width() else status.meter.partition(" · ")[0]
        model = _fitted(status.model, self._width() - len(status.mode) - len(meter) - 6)
        rows.append(("class:quiet", " · ".join(filter(None, (status.mode, model, meter)))))
        return [(style, "\n" * bool(at) + _fitted(text, self._width())) for at, (style, text) in enumerate(rows)]

    def _menu_rows(self) -> list[tuple[str, str]]:
        items, chosen = self.menu.items, self.menu.chosen
        first = max(chosen + 1 - _MENU_ROWS, 0)
        shown = items[first : first + _MENU_ROWS]
        labels = [_fitted(item.label, self._width() - 2) for item in shown]
        column = max((get_cwidth(label) for label, item in zip(labels, shown, strict=True) if item.about), default=0)
        return [
            (
                "class:accent" if at == chosen else "",
                f"{'▸' if at == chosen else ' '} {label}{' ' * (column - get_cwidth(label))}  {item.about}".rstrip(),
            )
            for at, (label, item) in enumerate(zip(labels, shown, strict=True), first)
        ]


def _fitted(text: str, width: int) -> str:
    """As one harmless row."""
    text = escape_controls(text[: 2 * max(width, 1)].replace("\n", " ").replace("\t", " "))
    if get_cwidth(text) <= width:
        return text
    while text and get_cwidth(text) >= width:
        text = text[:-1]
    return text + "…"
