"""Inline edits: beside a turn, beside each other, and while the user types."""

import pytest

from tests.support.chat import ask, held, idle, pending, see, state, told
from tests.support.model_server import Raw, say
from tests.support.review import press
from tests.support.rig import BUGGY, FIX, until

CODE = '"""Shapes."""\n\nimport os\n\n\ndef area(r):\n    return 3 * r * r\n\n\ndef side(a):\n    return a**0.5\n'


def code(text, *more):
    return say("\n".join(f"```python\n{block}\n```" for block in (text, *more)))


def requested(rig, count):
    until(lambda: len(rig.model.requests) == count, f"{count} requests are made")


@pytest.fixture
def path(rig, nvim):
    path = rig.write("a.py", CODE)
    nvim.command("edit a.py")
    return path


@pytest.mark.each_neovim
def test_two_edits_run_while_the_user_types_and_share_an_import(rig, nvim, path):
    first, area = held(code("return math.pi * r * r", "import math"))
    second, side = held(code("import math\n\nreturn math.sqrt(a)"))
    rig.model.script(area, side)
    nvim.command("7Lca edit use pi")
    requested(rig, 1)
    nvim.command("11Lca edit use sqrt")
    requested(rig, 2)
    press(nvim, "4Go# one")
    assert nvim.screen().count("Rewriting…") == 2
    first.set()
    second.set()
    until(lambda: nvim.screen().count("Ready") == 2, "both are ready")
    press(nvim, " two<Esc>")
    see(nvim, "math.sqrt(a)")
    typed = CODE.replace("os\n\n", "os\n\n# one two\n")
    assert nvim.buffer(path) == typed.splitlines() and nvim.lua("return vim.fn.line('.')") == 5
    nvim.command("LcaApprove")
    until(lambda: "math.pi" in path.read_text(), "the first is written")
    see(nvim, "math.sqrt(a)")
    until(lambda: nvim.screen().count("Ready") == 1, "one is left")
    nvim.command("LcaApprove")
    idle(nvim)
    both = typed.replace("3 *", "math.pi *").replace("import os", "import os\nimport math")
    assert path.read_text() == both.replace("a**0.5", "math.sqrt(a)")
    nvim.command("Lca undo")
    until(lambda: path.read_text() == both, "one undo takes back one edit")


def test_an_edit_works_in_plan_mode_beside_a_turn_and_outlives_the_chat(rig, nvim, path):
    _, slow = held(say("Over."))
    gate, reply = held(code("return 4 * r"))
    rig.model.script(slow, reply)
    nvim.command("Lca mode plan")
    nvim.command("LcaChat A long task")
    requested(rig, 1)
    nvim.command("7Lca edit square")
    requested(rig, 2)
    assert "A long task" not in rig.model.requests[1].text
    nvim.lua("require('lca.chat').get():begin()")
    gate.set()
    see(nvim, "gy accept")
    nvim.command("LcaApprove")
    until(lambda: "4 * r" in path.read_text(), "it is written")


def test_an_edit_is_no_part_of_the_turn_beside_it(rig, nvim, path):
    calc = rig.write("calc.py", BUGGY)
    rig.configure(autoApprove=True)
    gate, last = held(say("Over."))
    rig.model.script(FIX, last, code("return 4 * r"))
    nvim.command("LcaChat Mend add")
    requested(rig, 2)
    nvim.command("7Lca edit square")
    see(nvim, "gy accept")
    nvim.command("LcaApprove")
    until(lambda: "4 * r" in path.read_text(), "it is written")
    gate.set()
    idle(nvim)
    nvim.command("Lca changes")
    until(nvim.diff, "the changes show")
    assert "4 * r" in nvim.diff()[1] and "2 files" not in nvim.screen()
    nvim.command("Lca undo")
    until(lambda: path.read_text() == CODE, "the edit is undone")
    assert "a + b" in calc.read_text()


def test_a_reason_gets_a_new_try_that_shows_what_is_new(rig, nvim, path):
    rig.model.script(code("return 4 * r"), say("It is exact now.\n```\nreturn 4.0 * r\n```"))
    nvim.command("7Lca edit square")
    see(nvim, "gy accept")
    nvim.command("LcaDeny use a float")
    see(nvim, "4.0 * r  new")
    assert all(words in rig.model.requests[1].text for words in ("square", "use a float", "4 * r", "3 * r * r"))
    assert "It is exact now." in nvim.screen()
    nvim.command("LcaDeny")
    idle(nvim)
    assert len(rig.model.requests) == 2 and nvim.buffer(path) == CODE.splitlines()


def test_typing_in_the_lines_is_kept_and_a_conflict_is_asked_again(rig, nvim, path):
    gate, reply = held(code("def area(r):\n    return 4 * r"))
    rig.model.script(reply, code("def area(radius):\n    return 4 * r  # mine"))
    nvim.command("6,7Lca edit square")
    requested(rig, 1)
    press(nvim, "7GA  # mine<Esc>")
    gate.set()
    see(nvim, "gy accept")
    assert "3 * r * r  # mine" in rig.model.requests[1].text
    nvim.command("LcaApprove")
    idle(nvim)
    assert "def area(radius):\n    return 4 * r  # mine\n" in path.read_text()


def test_an_edit_out_of_sight_is_shown_before_it_is_approved(rig, nvim, path):
    gate, reply = held(code("return 4 * r"))
    rig.model.script(reply)
    nvim.command("7Lca edit square")
    nvim.command("enew")
    gate.set()
    see(nvim, "Edit a.py:7 waits :Lca review")
    nvim.command("LcaApprove")
    see(nvim, "gy accept")
    assert path.read_text() == CODE and state(nvim) == "approval"


def test_the_users_keys_keep_their_meaning_away_from_the_edit(rig, nvim, path):
    nvim.command("nnoremap gd <Cmd>let g:went = 1<CR>")
    rig.model.script(code("return 4 * r"))
    press(nvim, "7G:Lca edit square<CR>")
    see(nvim, "gy accept")
    press(nvim, "11G")
    press(nvim, "gd")
    assert nvim.lua("return vim.g.went") == 1 and state(nvim) == "approval"
    press(nvim, "7G")
    press(nvim, "gd")
    assert state(nvim) == "approval"
    press(nvim, "gn")
    told(nvim, "Denied. :Lca retry")


def test_a_user_who_has_waited_in_place_denies_with_gd(rig, nvim, path):
    rig.model.script(code("return 4 * r"))
    press(nvim, "7G:Lca edit square<CR>")
    see(nvim, "gy accept")
    press(nvim, "gd")
    told(nvim, "Denied.")


def test_an_edit_starts_below_another_that_is_under_review(rig, nvim, path):
    rig.model.script(code("pi = 3.14\nreturn pi * r * r"), code("return pow(a, 0.5)"))
    press(nvim, "7G:Lca edit name pi<CR>")
    see(nvim, "gy accept")
    nvim.command("12Lca edit use pow")
    see(nvim, "pow(a, 0.5)")
    nvim.command("LcaApprove")
    until(lambda: "3.14" in path.read_text(), "the first is written")
    press(nvim, "12G")
    see(nvim, "gy accept")
    nvim.command("LcaApprove")
    idle(nvim)
    assert path.read_text() == CODE.replace("return 3 *", "pi = 3.14\n    return pi *").replace("a**0.5", "pow(a, 0.5)")


@pytest.mark.parametrize(
    ("more_lines", "hiding"),
    [
        (80, ""),
        (0, "11,12fold"),
        (
            0,
            "call nvim_open_win(nvim_create_buf(0, 1), 0, #{relative:'editor', row:0, col:0, width:60, height:20})",
        ),
    ],
    ids=["below the window", "folded", "under a float"],
)
def test_a_preview_that_is_partly_hidden_is_not_approved(rig, nvim, more_lines, hiding):
    path = rig.write("a.py", CODE + "    pass\n")
    gate, reply = held(code("def side(a):\n    return a\n    pass" + "\n    a += 1" * more_lines))
    rig.model.script(reply)
    nvim.command("edit a.py | 10,12Lca edit simplify")
    requested(rig, 1)
    press(nvim, "3G")
    nvim.command(hiding)
    gate.set()
    until(lambda: nvim.lua("return require('lca.inline').list()[1].is_previewed"), "the preview is drawn")
    nvim.command("LcaApprove")
    told(nvim, "Nothing was decided")
    assert "0.5" in path.read_text()


def test_stop_cancels_the_edit_under_the_cursor_and_overlapping_lines_are_refused(rig, nvim, path):
    rig.model.script(Raw([30.0]), Raw([30.0]))
    nvim.command("6,7Lca edit slowly")
    nvim.command("11Lca edit too")
    requested(rig, 2)
    assert nvim.screen().count("┃") == 3
    nvim.command("7Lca edit again")
    told(nvim, "Another edit has some of these lines")
    nvim.command("6 | LcaStop")
    until(lambda: nvim.screen().count("┃") == 1, "one is left")
    nvim.command("LcaStop")
    idle(nvim)
    assert "┃" not in nvim.screen()


def test_deleted_lines_end_the_edit_and_the_slash_command_starts_one(rig, nvim, path):
    gate, reply = held(code("return 4 * r"))
    rig.model.script(reply)
    press(nvim, "7GV<Esc>:LcaChat /edit square<CR>")
    requested(rig, 1)
    press(nvim, "dd")
    gate.set()
    pending(nvim)
    nvim.command("Lca review")
    told(nvim, "have been deleted")


def test_a_files_routing_rule_holds_for_an_edit_and_not_for_the_chat(rig, nvim, path, other):
    private = {"baseUrl": f"{other.origin}/v1", "model": "scripted"}
    rig.configure(providers={"private": private}, routing={"rules": [{"match": "a.py", "provider": "private"}]})
    other.script(code("return 4 * r"))
    nvim.command("7Lca edit square")
    see(nvim, "gy accept")
    nvim.command("LcaApprove")
    idle(nvim)
    nvim.command("enew")
    ask(rig, nvim)
    assert len(other.requests) == 1 and "4 * r" not in rig.model.requests[0].text
