"""Usage: python -m scripts.picture.scene NEOVIM FILE"""

import os
import sys
import tempfile
from contextlib import chdir, closing, suppress
from pathlib import Path
from typing import Any

import pynvim

from tests.support.model_server import ModelServer, Turn, call
from tests.support.rig import Rig, until

from . import cells, svg

COLUMNS = 112
LINES = 26
TITLE = "LCA in Neovim: the chat, beside an edit that awaits approval"
BASKET = '''\
"""What a basket costs, in cents."""

SHIPPING = 499
FREE_FROM = 5000


def subtotal(items):
    return sum(i.price * i.count for i in items)


def total(items, off=0):
    cost = subtotal(items)
    fee = SHIPPING if cost < FREE_FROM else 0
    return (cost + fee) * (100 - off) // 100
'''
TEST = """\
from types import SimpleNamespace
from unittest import TestCase

from basket import total


class Coupons(TestCase):
    def test_shipping_is_not_discounted(self):
        self.assertEqual(total([SimpleNamespace(price=1000, count=2)], 50), 1499)
"""
MESSAGE = "Coupons cut the fee. Fix it."
OLD = "(cost + fee) * (100 - off) // 100"
NEW = "cost * (100 - off) // 100 + fee"
REPLIES = (
    call("grep", pattern="SHIPPING"),
    call("read_file", path="basket.py"),
    call("execute_command", command="python3 -m unittest"),
    Turn(
        "`total` adds the fee **before** it takes the discount off, so the test gets 1249, not 1499.",
        (("replace_in_file", {"path": "basket.py", "search": OLD, "replace": NEW}),),
    ),
)


def ask_for_edit(nvim: Any) -> None:
    nvim.ui_attach(COLUMNS, LINES, rgb=True, ext_linegrid=True)
    nvim.command("colorscheme catppuccin | set number laststatus=3 cmdheight=0 noruler | edit basket.py")
    nvim.command(f"LcaChat {MESSAGE}")
    until(lambda: nvim.exec_lua("return require('lca').status().state") == "approval", "the edit waits", 60)
    nvim.command("Lca review")
    nvim.command("normal! zb")


def main(neovim: str, target: Path) -> None:
    # Not under /tmp, which the sandbox hides from commands.
    with closing(ModelServer()) as model, tempfile.TemporaryDirectory(dir="/var/tmp") as base:
        rig = Rig(Path(base), model)
        rig.write("basket.py", BASKET)
        rig.write("test_basket.py", TEST)
        model.script(*REPLIES)
        os.environ.clear()
        os.environ.update(rig.env)
        setup = (
            f"lua vim.opt.runtimepath:prepend([[{Path(__file__).parents[2]}]]); "
            f"vim.g.lca = {{ python = [[{sys.executable}]], review = 'overlay', size = 54 }}"
        )
        with chdir(rig.root), pynvim.attach("child", argv=[neovim, "--embed", "--clean", "-n", "--cmd", setup]) as nvim:
            ask_for_edit(nvim)
            rows = cells.capture_screen(nvim)
            with suppress(EOFError):
                nvim.quit()
    target.write_text(svg.render(rows, TITLE), "utf-8", newline="\n")
    print(f"Wrote {target}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
