"""How a reply's Markdown is drawn."""

import random
import re

import pytest

from tests.support.rig import until
from tests.support.transcript import lines, open_view, rows, stream

TABLE = """\
| Name | Size | Note |
|:--|--:|:-:|
| **日本語** | 1 | `a \\| b` |
| ✅ `x|y` | 200 |
a | 3 | c | extra
"""
LONG_CELL = "| Key | Meaning |\n|-|-|\n| `gy` | Yanks the code block under the cursor, or the nearest above |\n"
DOCUMENT = f"""\
# Title #

Some **bold `code`** and [a link](https://example.com/a_b).

1. First
   - inner *item*
     - [x] done
2. ```py
   def f():

       pass
   ```
> Quoted | text
> ```
> code
> ```
> | q |
> |---|
> | 1 |

{TABLE}
---
~~~
```
~~~
```lua
unfinished("""
KEPT = [
    "<!-- never closed, <b>raw</b> and List<String>",
    "a * b * c and 2*3*4 and 2**8 or 3**2",
    "snake_case_name, _private_, __init__.py and __all__",
    "f(*args, **kwargs) over src/*.py and test_*.py",
    "*.py, *.js, src/**/*.ts and **/build/**",
    r"C:\Users\me and the pattern \d+\.\(x\)",
    "handlers[name](event.data), [1] and [x](y)",
    "a lone ` backtick, ~/a and ~/b",
    "#include <stdio.h>",
    ">>> 1 + 1",
    ">= 5",
    "a | b",
    r"grep '\<word\>' and sed 's/a\|b/c/' in C:\_build\#tmp",
    "char *p, int* q",
    "+ added",
    "    # indented *code*",
]


def test_signs_that_are_no_markup_stay(nvim):
    open_view(nvim)
    stream(nvim, "\n\nThen:\n\n".join(KEPT))
    assert lines(nvim)[::4] == KEPT


def test_markup_gives_way_to_highlights(nvim):
    open_view(nvim, 100)
    stream(
        nvim, r"plain **bold** *slant* ***both*** ~~gone~~ `` a`b `` \*star\* **yes**/**no** [link](a.md) 是**重**的"
    )
    assert lines(nvim) == ["plain bold slant both gone a`b *star* yes/no link (a.md) 是重的"]
    assert rows(nvim)
    assert len({nvim.look(word) for word in ("plain", "bold", "slant", "both", "gone", "a`b", "link")}) == 7


@pytest.mark.each_neovim
def test_a_document_on_the_screen(nvim):
    open_view(nvim)
    stream(nvim, DOCUMENT)
    expected = """\
Title ━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━

Some bold code and a link (https://
example.com/a_b).

1. First
   ◦ inner item
     ☑ done
2. py ▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄
   def f():

       pass
  ▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀
▎ Quoted | text
▎▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄
▎ code
▎▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀
▎ ╭───╮
▎ │ q │
▎ ├───┤
▎ │ 1 │
▎ ╰───╯

╭────────┬──────┬───────┬───────╮
│ Name   │ Size │ Note  │       │
├────────┼──────┼───────┼───────┤
│ 日本語 │    1 │ a | b │       │
│ ✅ x|y │  200 │       │       │
│ a      │    3 │   c   │ extra │
╰────────┴──────┴───────┴───────╯

────────────────────────────────────────
▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄
```
▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀
lua ▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄
unfinished(
▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀"""
    assert "\n".join(rows(nvim)) == expected


def test_any_text_keeps_its_words_and_looks_the_same_however_it_arrives(nvim):
    signs = [
        *"\n\n\n\n   |||*_`\\[]()#>-\t",
        "**",
        "```",
        "~~~",
        "\n- ",
        "\n1. ",
        "\n> ",
        "\n|-|-|\n",
        "\n\n",
        "語",
        "\r",
    ]
    chance = random.Random(1)
    texts = [DOCUMENT]
    for _ in range(60):
        texts.append("".join(chance.choice(signs) if chance.random() < 0.75 else f" w{n}x" for n in range(120)))
    open_view(nvim, 150)
    for text in texts:
        drawn = []
        for step in (None, 1, 7):
            nvim.lua("view:clear()")
            stream(nvim, text, step)
            drawn.append(lines(nvim))
        assert drawn[0] == drawn[1] == drawn[2], text
        assert set(re.findall(r"w\d+x", text)) <= set(re.findall(r"w\d+x", " ".join(drawn[0]))), text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Some **bo", ["Some bo"]),
        ("Call `fo", ["Call fo"]),
        ("Text\n##", ["Text"]),
        ("```py\nx = 1\n``", ["py ", "x = 1", ""]),
        ("| a | b |\n|--", ["╭───┬───╮", "│ a │ b │", "╰───┴───╯"]),
        ("| a |\n|-|\n| wi", ["╭────╮", "│ a  │", "├────┤", "│ wi │", "╰────╯"]),
    ],
)
def test_the_line_that_is_arriving_is_drawn_too(nvim, text, expected):
    open_view(nvim)
    stream(nvim, text, step=1, ends=False)
    assert lines(nvim) == expected


@pytest.mark.each_neovim
@pytest.mark.parametrize("ambiwidth", ["single", "double"])
def test_wrapped_rows_hang_under_their_text(nvim, ambiwidth):
    nvim.command(f"set showbreak=>> ambiwidth={ambiwidth}")
    open_view(nvim, 24)
    words = "first words that fill then more"
    card = {"id": "1", "title": words, "status": "failed", "summary": "", "detail": "x", "language": ""}
    for event in (
        {"type": "user", "text": words, "images": []},
        {"type": "notice", "level": "info", "text": words},
        {"type": "plan", "steps": [{"text": words, "status": "in_progress"}]},
        {"type": "tool_ended"} | card,
    ):
        nvim.lua("view:show(...)", event)
    stream(nvim, f"- {words}\n  10. {words}\n\n> {words}")
    nvim.command("redraw")
    starts = nvim.lua(
        """
        local starts = {}
        for row, line in ipairs(vim.api.nvim_buf_get_lines(view.buf, 0, -1, true)) do
          local first = line:find('first')
          if first then
            local text = vim.fn.screenpos(win, row, first)
            local column = text.col
            while vim.fn.screenpos(win, row, first).row == text.row do
              first = first + 1
            end
            table.insert(starts, vim.fn.screenpos(win, row, first).col - column)
          end
        end
        return starts
        """
    )
    assert starts == [0] * 7
    assert [row[0] for row in rows(nvim) if row.startswith(("▌", "▎"))] == ["▌", "▌", "▎", "▎"]


@pytest.mark.each_neovim
def test_cells_wrap_to_fit_and_follow_the_visible_window(nvim):
    open_view(nvim, 34)
    stream(nvim, LONG_CELL)
    narrow = [
        "╭─────┬──────────────────────────╮",
        "│ Key │ Meaning                  │",
        "├─────┼──────────────────────────┤",
        "│ gy  │ Yanks the code block     │",
        "│     │ under the cursor, or the │",
        "│     │ nearest above            │",
        "╰─────┴──────────────────────────╯",
    ]
    assert rows(nvim) == narrow
    nvim.command("tab split")
    until(lambda: "block under the cursor, or the nearest above │" in nvim.screen(), "it uses the wide window")
    nvim.command("tabprevious")
    until(lambda: rows(nvim) == narrow, "it fits the narrow one again")


def test_tables_out_of_view_are_fitted_and_the_cursor_keeps_its_line(nvim):
    open_view(nvim, 100)
    stream(nvim, f"{LONG_CELL}\n" * 40 + "Here\n\n" + f"{LONG_CELL}\n" * 40)
    nvim.command("call search('Here') | vertical resize 31")
    until(lambda: nvim.screen() and max(map(len, lines(nvim))) == 30, "all are narrow")
    assert nvim.call("nvim_get_current_line") == "Here"


def test_a_late_wide_row_widens_the_rows_that_have_scrolled_away(nvim):
    open_view(nvim)
    stream(nvim, "| n |\n|-|\n" + "| 1 |\n" * 200, ends=False)
    nvim.command("redraw")
    stream(nvim, "| 123456 |\n")
    until(lambda: set(map(len, lines(nvim))) == {10}, "all rows are as wide")


def test_too_many_columns_become_records(nvim):
    open_view(nvim, 24)
    stream(nvim, "| name | default | meaning |\n|-|-|-|\n| timeout | 30 | Seconds<br>to wait |\n| retries | 3 |")
    assert rows(nvim) == [
        "╭─────────┬─────────╮",
        "│ name    │ timeout │",
        "│ default │ 30      │",
        "│ meaning │ Seconds │",
        "│         │ to wait │",
        "├─────────┼─────────┤",
        "│ name    │ retries │",
        "│ default │ 3       │",
        "│ meaning │         │",
        "╰─────────┴─────────╯",
    ]


def test_tables_are_drawn_in_ascii_once_box_signs_take_two_cells(nvim):
    open_view(nvim)
    stream(nvim, "| a |\n|-|\n| ±± |")
    nvim.command("set ambiwidth=double")
    expected = ["+------+", "| a    |", "+------+", "| ±± |", "+------+"]
    until(lambda: nvim.screen() and lines(nvim) == expected, "it is drawn again")


@pytest.mark.each_neovim
@pytest.mark.parametrize("colours", ["set background=light", "colorscheme blue", "highlight clear Normal"])
def test_code_has_a_background_across_the_window_and_its_wrapped_rows(nvim, colours):
    nvim.command("set termguicolors")
    open_view(nvim, 30)
    stream(nvim, "Text\n```\n    indented code that wraps in this window\n\n```")
    nvim.command(colours)
    top = rows(nvim).index("Text") + 3  # The heading wraps, and a blank line follows it.

    def backgrounds(cells):
        nvim.command("redraw")
        return {nvim.call("nvim__inspect_cell", 1, *cell)[1].get("background") for cell in cells}

    code = [(top + row, column) for row in (2, 3, 4) for column in (0, 2, 10, 30)]
    until(lambda: len(backgrounds(code)) == 1 and backgrounds(code) != backgrounds([(top, 30)]), "it has a background")


def test_mixed_colours_follow_the_scheme_unless_the_user_has_set_them(nvim):
    open_view(nvim)
    nvim.command("autocmd ColorScheme * highlight LcaBorder guifg=#123456")

    def colour(group, part):
        return nvim.call("nvim_get_hl", 0, {"name": group}).get(part, 0)

    nvim.command("colorscheme morning")
    until(lambda: colour("LcaCode", "bg") > 0xC00000, "the background is light")
    assert colour("LcaBorder", "fg") == 0x123456


@pytest.mark.each_neovim
def test_the_window_stays_full_after_a_long_piece(nvim):
    open_view(nvim)
    stream(nvim, "A line that is long enough to be wrapped in the window\n" * 100 + "End")
    last_row = nvim.lua("vim.cmd.redraw() return vim.fn.screenpos(win, vim.fn.line('$'), 1).row")
    assert last_row >= nvim.call("nvim_win_get_height", 0) - 1


def test_what_comes_after_a_huge_reply_stays_after_it(nvim):
    open_view(nvim)
    show = "view:show({ type = 'text', text = ... }) view:end_unfinished()"
    user = "view:show({ type = 'user', text = 'Next', images = {} })"
    text = "```\n" + "some code\n" * 10_000 + "```"
    drawn_at_once = nvim.lua(f"{show} {user} return vim.fn.line('$')", text)
    assert drawn_at_once < 10_000
    reply = ["", *["some code"] * 10_000, ""]
    until(lambda: lines(nvim) == [*reply, "", "▌ Next"], "the rest follows")
    nvim.lua(f"view:clear() {show} view:notice('info', 'Last')", text)
    assert lines(nvim) == [*reply, "", "• Last"]
