"""What waits to be printed above the input. Only whole lines are, since the input is drawn at the start of a row."""

import sys
import textwrap
from collections.abc import Callable

from lca_core.frontends.cli.chat.markdown import Markdown
from lca_core.frontends.cli.terminal import Style, Terminal

_MAX_PREVIEW_LENGTH = 1_000


class Scrollback(Terminal):
    def __init__(self, width: Callable[[], int], on_change: Callable[[], None]) -> None:
        super().__init__(sys.stdout)
        self._width = width
        self._on_change = on_change
        self._markdown = Markdown(self.coloured, width)
        self._is_in_reply = False
        self._lines: list[str] = []
        self._unfinished_line = ""
        self._unfinished_style: Style = ""
        self._ends_in_blank_line = False

    def write_reply(self, text: str) -> None:
        """Write a piece of a reply in Markdown. Anything else that is written ends the reply."""
        if not self._is_in_reply and text.strip():
            self.blank_line()
            self._is_in_reply = True
        if self._is_in_reply:
            self._markdown.add(text)
            self._on_change()

    def write_wrapped(self, text: str, style: Style = "") -> None:
        """Write sentences, and wrap them between words."""
        for line in text.split("\n"):
            self.line(textwrap.fill(line, self._width(), break_long_words=False, break_on_hyphens=False), style)

    def blank_line(self) -> None:
        """Write an empty line, unless the last line is one."""
        self.end_line()
        self._end_reply()
        if not self._ends_in_blank_line:
            self._add_lines([""])

    def take_finished(self) -> str:
        """Remove and return the lines that can no longer change."""
        self._add_lines(self._markdown.take())
        text = "".join(f"{line}\n" for line in self._lines)
        self._lines = []
        return text

    def preview(self) -> list[str]:
        """Return the lines that are still growing, and an empty one that sets them off from the input."""
        lines = self._markdown.unfinished()
        if self._unfinished_line:
            text = self._unfinished_line[-_MAX_PREVIEW_LENGTH:].expandtabs()
            lines.append(self._apply_style(text, self._unfinished_style))
        if lines or not self._ends_in_blank_line:
            lines.append("")
        return lines

    def _output(self, text: str, style: Style) -> None:
        self._end_reply()
        if text.strip("\n"):
            self._unfinished_style = style
        *finished, self._unfinished_line = (self._unfinished_line + text).split("\n")
        self._add_lines([self._apply_style(line, self._unfinished_style) if line else "" for line in finished])
        self._on_change()

    def _end_reply(self) -> None:
        if self._is_in_reply:
            self._is_in_reply = False
            self._add_lines([*self._markdown.take(end=True), ""])

    def _add_lines(self, lines: list[str]) -> None:
        if lines:
            self._lines += lines
            self._ends_in_blank_line = not lines[-1]
