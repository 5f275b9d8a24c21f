"""Compare an 80x24 screen with a text file in tests/nvim/snapshots/. One file serves every Neovim.

`LCA_UPDATE_SNAPSHOTS=1 scripts/test ...` rewrites the files. Read them before committing.
"""

import difflib
import os
import re
from contextlib import suppress
from pathlib import Path

from tests.support.editor import Editor
from tests.support.rig import until

FOLDER = Path(__file__).parents[1] / "nvim" / "snapshots"
SIZE = [80, 24]
# What the first group matches is volatile.
MASKS = (
    r"lca-test-(\w+)",
    r"Working (\d+s)",
)
_STEADY_LOOKS = 15


def small_screen(nvim: Editor) -> None:
    """Call it before opening windows. It also pins the defaults that differ between Neovim's releases."""
    nvim.call("nvim_ui_try_resize", *SIZE)
    until(lambda: nvim.lua("return { vim.o.columns, vim.o.lines }") == SIZE, "the screen is resized")
    nvim.command("set statusline=%<%f shortmess+=I noruler noshowcmd")


def masked(screen: str, *masks: str) -> str:
    """Volatile text becomes as many `░`, so that the columns stay where they are."""
    screen = re.sub(r" +$", "", screen.replace("\N{NO-BREAK SPACE}", " "), flags=re.MULTILINE)
    for mask in (*MASKS, *masks):
        for found in re.finditer(mask, screen, re.MULTILINE):
            start, end = found.span(1)
            screen = screen[:start] + "░" * (end - start) + screen[end:]
    # A mask that reaches the end of its row would give away the length of what it hides.
    return re.sub(r"░+$", "░", screen, flags=re.MULTILINE) + "\n"


def snapshot(nvim: Editor, name: str, *masks: str) -> None:
    """Wait until the screen is as NAME.txt has it. Each of `masks` is a pattern whose first group is volatile."""
    path, looks = FOLDER / f"{name}.txt", []

    def look() -> str:
        looks.append(masked(nvim.screen(), *masks))
        return looks[-1]

    if os.environ.get("LCA_UPDATE_SNAPSHOTS"):
        until(lambda: [look()] * _STEADY_LOOKS == looks[-_STEADY_LOOKS:], "the screen is steady")
        path.write_text(looks[-1], encoding="utf-8")
    assert path.exists(), f"There is no {path.name}. LCA_UPDATE_SNAPSHOTS=1 writes it."
    expected = path.read_text(encoding="utf-8")
    with suppress(AssertionError):
        until(lambda: look() == expected, "the screen matches")
    nvim.check()
    changes = difflib.unified_diff(expected.splitlines(), looks[-1].splitlines(), path.name, "the screen", lineterm="")
    assert looks[-1] == expected, "\n".join(changes)
