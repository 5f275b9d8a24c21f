"""The rows at the foot of the chat, which are all that is ever redrawn: growing text, input and footer."""

import asyncio
import sys
from collections.abc import Callable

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
from prompt_toolkit.widgets import SearchToolbar

from lca_core.frontends.cli.chat.footer import ChatStatus, render_footer
from lca_core.frontends.cli.chat.input_area import InputArea
from lca_core.frontends.cli.chat.keys import KeyActions, create_bindings
from lca_core.frontends.cli.chat.menu import CompletionMenu
from lca_core.frontends.cli.chat.scrollback import Scrollback
from lca_core.protocol.text import CONTROL_CHARACTERS
from lca_core.session.session import Session

_FRAME_SECONDS = 0.04
_ESCAPE_TIMEOUT_SECONDS = 0.1
_KEY_SEQUENCE_TIMEOUT_SECONDS = 0.4
_MIN_WIDTH = 10
_STYLES = {"prompt": "bold", "question": "bold ansiyellow", "quiet": "dim", "accent": "ansicyan"}


class _ControlCharacterMask(Processor):
    """Shows one replacement character for each control character, so that the cursor stays in its place."""

    def apply_transformation(self, transformation_input: TransformationInput) -> Transformation:
        return Transformation(
            [(style, CONTROL_CHARACTERS.sub("\ufffd", text)) for style, text, *_ in transformation_input.fragments]
        )


class ChatScreen:
    def __init__(
        self, actions: KeyActions, get_session: Callable[[], Session], load_saved: Callable[[], list[str]]
    ) -> None:
        """`load_saved` returns the messages of earlier chats, newest first."""
        self._output = create_output(sys.stdout)
        if isinstance(self._output, Vt100_Output):
            # Knowing the cursor's row would only make these rows fill the rest of the screen.
            self._output.enable_cpr = False
        self._is_redraw_scheduled = False
        self._preview_lines: list[str] = []
        self.status = ChatStatus()
        self.scrollback = Scrollback(self._width, self.redraw)
        self.input = InputArea(load_saved, self._update_focus)
        self.menu = CompletionMenu(self.input.draft, get_session, self.redraw)

        search = SearchToolbar(ignore_case=True)
        search.control.input_processors = [*(search.control.input_processors or ()), _ControlCharacterMask()]
        self._draft_window = self._create_input_window(self.input.draft, search)
        self._answer_window = self._create_input_window(self.input.answer, None)
        self.app: Application[None] = Application(
            self._create_layout(search),
            style=Style.from_dict(_STYLES) if self.scrollback.coloured else DummyStyle(),
            include_default_pygments_style=False,
            color_depth=ColorDepth.DEPTH_4_BIT if self.scrollback.coloured else ColorDepth.DEPTH_1_BIT,
            key_bindings=create_bindings(self.input, self.menu, actions),
            erase_when_done=True,
            before_render=lambda _: self.flush(),
            output=self._output,
        )
        self.app.ttimeoutlen = _ESCAPE_TIMEOUT_SECONDS
        self.app.timeoutlen = _KEY_SEQUENCE_TIMEOUT_SECONDS
        self.app.key_processor.before_key_press += lambda _: self.input.record_key_press()
        self.input.draft.on_text_changed += lambda _: self.menu.refresh()

    def redraw(self) -> None:
        """Schedule a redraw. However fast text arrives, there are only so many frames a second."""
        if not self._is_redraw_scheduled:
            self._is_redraw_scheduled = True
            asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._draw_frame)

    def flush(self) -> None:
        """Print the scrollback's finished lines where the redrawn rows were."""
        text = self.scrollback.take_finished()
        self._preview_lines = self.scrollback.preview()
        if text:
            if self.app.is_running:
                self.app.renderer.erase()
                self._output.enable_bracketed_paste()  # Erasing turns it off.
            self._output.write_raw(text)
            self._output.flush()

    def _create_layout(self, search: SearchToolbar) -> Layout:
        preview = Window(
            FormattedTextControl(self._render_preview),
            height=lambda: Dimension(min=0, max=self._max_preview_height()),
            wrap_lines=True,
            dont_extend_height=True,
        )
        # What is as wide as the screen lies below the cursor, where a resize cannot leave copies of it.
        footer = FormattedTextControl(lambda: render_footer(self.status, self.input, self.menu, self._width()))
        has_question = Condition(lambda: bool(self.input.question))
        rows: list[AnyContainer] = [
            ConditionalContainer(preview, Condition(lambda: bool(self._preview_lines))),
            ConditionalContainer(self._draft_window, ~has_question),
            ConditionalContainer(self._answer_window, has_question),
            search,
            Window(footer, wrap_lines=True, dont_extend_height=True),
        ]
        return Layout(HSplit(rows), self._draft_window)

    def _create_input_window(self, buffer: Buffer, search: SearchToolbar | None) -> Window:
        control = BufferControl(
            buffer,
            input_processors=[_ControlCharacterMask(), TabsProcessor(char1=" ", char2=" ")],
            search_buffer_control=search.control if search else None,
            preview_search=True,
        )
        return Window(
            control,
            height=lambda: Dimension(min=0, max=self._max_input_height()),
            get_line_prefix=self._render_line_prefix,
            wrap_lines=True,
            dont_extend_height=True,
        )

    def _draw_frame(self) -> None:
        self._is_redraw_scheduled = False
        self.app.invalidate()

    def _update_focus(self) -> None:
        layout = self.app.layout
        if self.input.question:
            if layout.is_searching:
                with set_app(self.app):
                    stop_search()
            layout.focus(self._answer_window)
        elif layout.has_focus(self._answer_window):
            layout.focus(self._draft_window)
        self.app.invalidate()

    def _width(self) -> int:
        return max(self._output.get_size().columns - 1, _MIN_WIDTH)

    def _max_preview_height(self) -> int:
        return max(self._output.get_size().rows // 3, 1)

    def _max_input_height(self) -> int:
        return max(self._output.get_size().rows // 2, 1)

    def _render_line_prefix(self, line_number: int, wrap_count: int) -> StyleAndTextTuples:
        if line_number or wrap_count:
            return [("", "  ")]
        if self.input.question:
            return [("class:question", self.input.question.prompt)]
        return [("class:prompt", "> ")]

    def _render_preview(self) -> StyleAndTextTuples:
        lines = self._preview_lines[-self._max_preview_height() :]
        # The cursor's mark keeps the end in view.
        return [*to_formatted_text(ANSI("\n".join(lines))), ("[SetCursorPosition]", "")]
