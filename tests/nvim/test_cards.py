"""The diff on a pending edit's card, and the closing card."""

import pytest

from tests.support.chat import ask, shown, transcript
from tests.support.model_server import call, say
from tests.support.rig import BUGGY, FIX
from tests.support.transcript import open_view


def numbered(word, count):
    return "".join(f"{word} {number}\n" for number in range(1, count + 1))


def preview(nvim, before, after):
    diff = {"path": "a", "after": after} | ({} if before is None else {"before": before})
    return nvim.lua(
        """
        return vim.tbl_map(function(line)
          return vim.trim(vim.iter(ipairs(line)):map(function(_, chunk) return chunk[1] end):join(''))
        end, require('lca.chat.diff_preview').lines(...))
        """,
        diff,
        11,
    )


def test_a_pending_edit_shows_its_diff_until_it_is_decided(rig, nvim):
    rig.write("calc.py", BUGGY)
    rig.model.script(FIX, say("Over."))
    nvim.command("LcaChat Go")
    shown(nvim, "Edit calc.py · needs your approval · +1 -1")
    card = "    1   def add(a, b):\n    2 -     return a - b\n    2 +     return a + b\n"
    assert f"{card}    ga approves · gd denies · gv views" in transcript(nvim)
    nvim.command("Lca review")
    nvim.command("LcaDeny")
    shown(nvim, "Over.")
    assert "return a" not in transcript(nvim)


@pytest.mark.each_neovim
def test_the_diff_is_short_and_says_what_it_leaves_out(nvim):
    huge = numbered("line", 200_000)
    assert preview(nvim, huge, huge.replace("line 150000\n", "new\n")) == [
        *("149999   line 149999", "150000 - line 150000", "150000 + new", "150001   line 150001")
    ]
    assert preview(nvim, huge, f"first\n{huge}last\n") == ["gv shows the diff, which is too large for a card"]
    assert preview(nvim, None, huge)[-2:] == ["11 + line 11", "gv shows 199989 more lines"]
    rewrite = preview(nvim, numbered("old", 30), numbered("new", 30))
    assert (rewrite[4:6], rewrite[-1]) == (["5 - old 5", "1 + new 1"], "gv shows 49 more lines")
    short = numbered("line", 40)
    scattered = preview(nvim, short, short.replace("0\n", "0!\n").replace("5\n", "5!\n"))
    assert (len(scattered), scattered[-1]) == (12, "gv shows 8 more lines")
    assert preview(nvim, "a\nb\nc\n", "b\nd\n") == ["1 - a", "1   b", "3 - c", "2 + d"]
    assert preview(nvim, "a\nb\nc\nd\ne\n", "x\ny\nb\nc\nd\nz\n")[-3:] == ["5   d", "5 - e", "6 + z"]
    assert preview(nvim, "a\nb\nc\n", "x\ny\nc\n")[-1] == "3   c"
    assert preview(nvim, "\t\ta\n\t\tb\n", "\t\ta\n\tb\n") == ["1   \ta", "2 - \tb", "2 + b"]
    assert preview(nvim, "a\na\n", "a\na\na\n") == ["2   a", "3 + a"]
    assert preview(nvim, "", "é" * 500) == [f"1 + {'é' * 120} …", "gv shows the long lines in full"]


def test_the_closing_card_sums_up_many_files_and_commands(rig, nvim):
    rig.configure(autoApprove=True)
    many = call("execute_command", command="for n in $(seq 100 159); do seq 2 > $n.txt; done")
    ask(rig, nvim, many, call("execute_command", command="echo done"), say("Over."))
    card = transcript(nvim).partition("Over.\n\n")[2].split("\n")
    assert card[:2] == ["✓ Task Completed · 60 files +120 -0", "  created 100.txt +2 -0"]
    assert card[9:] == ["  and 52 more files · :Lca changes shows all", "  ran     2 commands · last: exit 0"]


def test_an_opened_card_highlights_its_code(nvim):
    open_view(nvim)
    event = {"title": "a.lua", "summary": "", "detail": 'local gadget = "quoted"', "language": "lua", "open": True}
    nvim.lua("view:show(...)", {"type": "attached"} | event)
    shown(nvim, '▾ @ a.lua\n    local gadget = "quoted"')
    nvim.command("redraw")
    assert nvim.look("gadget") != nvim.look("quoted")
