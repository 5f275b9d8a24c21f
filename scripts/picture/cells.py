"""The characters and colours that Neovim sends to its UI."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Style:
    foreground: int
    background: int
    bold: bool = False
    italic: bool = False


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    """Empty in the second half of a wide character."""
    style: Style


Row = list[Cell]


class _Grid:
    """Applies Neovim's redraw events, as `:help ui-linegrid` describes them."""

    def __init__(self) -> None:
        self._foreground = 0
        self._background = 0
        self._highlights: dict[int, dict[str, Any]] = {0: {}}
        self._cells: dict[tuple[int, int], tuple[str, int]] = {}
        """The text and the highlight id at each row and column."""

    def apply(self, event: str, arguments: list[Any]) -> None:
        if event == "default_colors_set":
            self._foreground = arguments[0]
            self._background = arguments[1]
        elif event == "hl_attr_define":
            self._highlights[arguments[0]] = arguments[1]
        elif event == "grid_clear":
            self._cells.clear()
        elif event == "grid_line":
            self._draw_line(*arguments[1:4])

    def _draw_line(self, row: int, column: int, runs: list[list[Any]]) -> None:
        highlight_id = 0
        for text, *rest in runs:
            if rest:
                highlight_id = rest[0]
            repeat = rest[1] if len(rest) > 1 else 1
            for _ in range(repeat):
                self._cells[row, column] = (text, highlight_id)
                column += 1

    def cell(self, row: int, column: int) -> Cell:
        text, highlight_id = self._cells.get((row, column), (" ", 0))
        highlight = self._highlights[highlight_id]
        foreground = highlight.get("foreground", self._foreground)
        background = highlight.get("background", self._background)
        if highlight.get("reverse"):
            foreground, background = background, foreground
        return Cell(text, Style(foreground, background, "bold" in highlight, "italic" in highlight))


def capture_screen(nvim: Any) -> list[Row]:
    """Read the screen of a pynvim client that has attached with `ext_linegrid`, and has read no notification yet."""
    # After a whole redraw, no earlier scrolling matters.
    nvim.command(f"mode | call rpcnotify({nvim.channel_id}, 'drawn')")
    grid = _Grid()
    while True:
        _, method, events = nvim.next_message()
        if method == "drawn":
            break
        for event, *updates in events:
            for arguments in updates:
                grid.apply(event, arguments)
    columns = range(nvim.options["columns"])
    return [[grid.cell(row, column) for column in columns] for row in range(nvim.options["lines"])]
