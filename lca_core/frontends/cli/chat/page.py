"""What waits to be printed above the input. Only whole lines are, since the input is drawn at the start of a row."""

import sys
import textwrap
from collections.abc import Callable

from lca_core.frontends.cli.chat.markdown import Markdown
from lca_core.frontends.cli.terminal import Style, Terminal

_LONGEST_PREVIEW = 1_000


class Page(Terminal):
    def __init__(self, width: Callable[[], int], on_change: Callable[[], None]) -> None:
        super().__init__(sys.stdout)
        self._width = width
        self._on_change = on_change
        self._markdown = Markdown(self.coloured, width)
        self._in_reply = False
        self._lines: list[str] = []
        self._open_line = ""
        self._open_style: Style = ""
        self._after_gap = False

    def reply(self, text: str) -> None:
        """A piece of Markdown. Anything else that is written ends it."""
        if not self._in_reply and text.strip():
            self.gap()
            self._in_reply = True
        if self._in_reply:
            self._markdown.add(text)
            self._on_change()

    def say(self, text: str, style: Style = "") -> None:
        """Sentences, which are wrapped between words."""
        for line in text.split("\n"):
            self.line(textwrap.fill(line, self._width(), break_long_words=False, break_on_hyphens=False), style)

    def gap(self) -> None:
        """One empty line, however often it is asked for."""
        self.end_line()
        self._end_reply()
        if not self._after_gap:
            self._add([""])

    def take(self) -> str:
        self._add(self._markdown.take())
        lines, self._lines = self._lines, []
        return "".join(f"{line}\n" for line in lines)

    def preview(self) -> list[str]:
        """The lines that are still growing, and an empty one to set off what is below."""
        growing = self._markdown.unfinished()
        if self._open_line:
            growing.append(self._painted(self._open_line[-_LONGEST_PREVIEW:].expandtabs(), self._open_style))
        return growing + [""] * (bool(growing) or not self._after_gap)

    def _put(self, text: str, style: Style) -> None:
        self._end_reply()
        self._open_style = style if text.strip("\n") else self._open_style
        *whole, self._open_line = (self._open_line + text).split("\n")
        self._add([line and self._painted(line, self._open_style) for line in whole])
        self._on_change()

    def _end_reply(self) -> None:
        if self._in_reply:
            self._in_reply = False
            self._add([*self._markdown.take(end=True), ""])

    def _add(self, lines: list[str]) -> None:
        if lines:
            self._lines += lines
            self._after_gap = not lines[-1]
