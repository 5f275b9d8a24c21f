"""Writing to a terminal, a pipe or a file, such that text stays text."""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, TextIO

from lca_core.protocol.text import escape_controls

FINISHED, FAILED, WRONG_USAGE, PAUSED, INTERRUPTED = 0, 1, 2, 3, 130

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan", "banner"]
_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36", "banner": "1;97;41"}


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
        self._stream = stream
        self.interactive = stream.isatty()
        self.coloured = self.interactive and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._mid_line = False

    def write(self, text: str, style: Style = "") -> None:
        if not text:
            return
        self._mid_line = not text.endswith("\n")
        self._put(escape_controls(text), style)

    def _painted(self, text: str, style: Style) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and self.coloured else text

    def _put(self, text: str, style: Style) -> None:
        # A reader that has gone away, as `head` does, is no reason to leave the work half done.
        with suppress(OSError):
            self._stream.write(self._painted(text, style))
            self._stream.flush()

    def end_line(self) -> None:
        if self._mid_line:
            self.write("\n")

    def line(self, text: str, style: Style = "", over_last: bool = False) -> None:
        self.end_line()
        if over_last and self.coloured:
            with suppress(OSError):
                self._stream.write("\x1b[A\x1b[K")
        self.write(text + "\n", style)

    def status(self, text: str) -> None:
        """A line that the next one replaces. Only a terminal gets it."""
        if self.coloured:
            with suppress(OSError):
                self._stream.write("\r\x1b[K")
                self._stream.flush()
            self.write(text, "dim")

    def agreed(self, question: str) -> bool:
        """Standard input should be a terminal."""
        self.write(f"{question} [y/N] ", "yellow")
        answer = sys.stdin.readline().strip().lower()
        self.line_was_ended()
        return answer in ("y", "yes")

    def line_was_ended(self) -> None:
        """The user has pressed Enter."""
        self._mid_line = False


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        Terminal(sys.stderr).line(warning, "yellow")
