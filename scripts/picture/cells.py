"""The characters and colours that Neovim sends to its UI."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Look:
    foreground: int
    background: int
    bold: bool = False
    italic: bool = False


Row = list[tuple[str, Look]]
"""The second half of a wide character is empty."""


def screen(nvim: Any) -> list[Row]:
    """Of a pynvim client that has attached with `ext_linegrid`, and has not yet read a notification."""
    # After a whole redraw, no earlier scrolling matters.
    nvim.command(f"mode | call rpcnotify({nvim.channel_id}, 'drawn')")
    colours, attributes, cells = (0, 0), {0: dict[str, Any]()}, dict[tuple[int, int], tuple[str, int]]()
    while (message := nvim.next_message())[1] != "drawn":
        for name, *updates in message[2]:
            for update in updates:
                if name == "default_colors_set":
                    colours = update[0], update[1]
                elif name == "hl_attr_define":
                    attributes[update[0]] = update[1]
                elif name == "grid_clear":
                    cells.clear()
                elif name == "grid_line":
                    _put(cells, *update[1:4])
    looks = {number: _look(given, *colours) for number, given in attributes.items()}
    rows, columns = range(nvim.options["lines"]), range(nvim.options["columns"])
    grid = [[cells.get((row, column), (" ", 0)) for column in columns] for row in rows]
    return [[(text, looks[number]) for text, number in row] for row in grid]


def _put(cells: dict[tuple[int, int], tuple[str, int]], row: int, column: int, runs: list[list[Any]]) -> None:
    number = 0
    for text, *rest in runs:
        number = rest[0] if rest else number
        for _ in range(rest[1] if len(rest) > 1 else 1):
            cells[row, column] = text, number
            column += 1


def _look(given: dict[str, Any], foreground: int, background: int) -> Look:
    foreground, background = given.get("foreground", foreground), given.get("background", background)
    if given.get("reverse"):
        foreground, background = background, foreground
    return Look(foreground, background, "bold" in given, "italic" in given)
