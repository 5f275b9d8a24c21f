"""A review never takes the user's keys, and nothing is approved unseen."""

import pytest

from tests.support.chat import ask, draft, held, idle, options, pending, propose, see, shown, state, told, transcript
from tests.support.model_server import Turn, call, error, say
from tests.support.review import edit, press, step, text, write
from tests.support.rig import BUGGY, FIX, until

PLACE = "return { vim.api.nvim_get_current_win(), vim.api.nvim_get_current_buf(), vim.api.nvim_win_get_cursor(0) }"


def resize(nvim, columns, lines):
    nvim.call("nvim_ui_try_resize", columns, lines)
    until(lambda: nvim.lua("return vim.o.columns") == columns, "the screen is resized")


@pytest.mark.each_neovim
@pytest.mark.parametrize(("review", "file"), [("diff", "other.py"), ("overlay", "other.py"), ("overlay", "calc.py")])
def test_a_review_leaves_the_cursor_and_the_keys_of_a_user_at_rest(rig, nvim, review, file):
    options(nvim, review=review)
    rig.write("calc.py", "total = 1\n\n\n" + BUGGY)
    rig.write("other.py", "total = 1\n")
    rig.model.script(FIX)
    nvim.command(f"edit {file} | nnoremap gd <Cmd>let g:went = 1<CR>")
    before = nvim.lua(PLACE)
    nvim.command("LcaChat Mend add")
    told(nvim, "awaits your review")
    if file == "calc.py":
        see(nvim, "gy accept")
    press(nvim, "gd")
    assert nvim.lua(PLACE) == before and nvim.lua("return vim.g.went") == 1 and state(nvim) == "approval"


@pytest.mark.each_neovim
def test_with_the_chat_hidden_a_badge_outlasts_insert_mode_and_the_tab_line_has_its_row(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    gate, reply = held(FIX)
    rig.model.script(reply)
    nvim.command("edit notes.txt | LcaChat Mend add")
    nvim.command("Lca toggle")
    press(nvim, "ione")
    gate.set()
    until(nvim.diff, "the diff opens behind")
    press(nvim, " two")
    assert "Edit calc.py waits :Lca review" in nvim.screen() and nvim.screen().split("\n")[1].startswith("one two")
    press(nvim, "<Esc>:LcaApprove<CR>")
    assert "Proposed" in nvim.screen() and "waits" not in nvim.screen() and calc.read_text() == BUGGY
    nvim.command("LcaApprove")
    told(nvim, "Approved: Edit calc.py")


@pytest.mark.parametrize("command", ["LcaApprove", "LcaApprove all", "LcaApprove always", "LcaDeny"])
def test_another_chats_command_is_shown_and_not_decided(rig, nvim, command):
    gate, reply = held(call("execute_command", command="touch unseen"))
    rig.model.script(reply)
    nvim.command("LcaChat Task A")
    nvim.command("tabnew | LcaChat")
    gate.set()
    told(nvim, "in another tab page")
    nvim.command(command)
    assert nvim.lua("return vim.fn.tabpagenr()") == 1 and state(nvim) == "approval"
    see(nvim, "touch unseen")
    nvim.command("LcaApprove")
    until((rig.root / "unseen").exists, "it is approved once seen")
    until(lambda: any("Approved" in each and "touch unseen" in each for each in nvim.messages), "it says what")


@pytest.mark.each_neovim
@pytest.mark.parametrize(
    "option", ["diffopt+=iwhiteall", "diffopt=icase,iwhite,iblank,context:0", "diffexpr=execute('')"]
)
def test_every_hunk_shows_whatever_the_diff_options(rig, nvim, option):
    padding = [f"v{n} = {n}" for n in range(20)]
    old = text(["limit = 1", *padding, "for row in rows:", "    commit(row)", *padding, "Name = 1", *padding])
    new = old.replace("limit = 1", "limit = 2").replace("    commit", "commit").replace("Name", "NAME")
    rig.write("job.py", old)
    nvim.command(f"set {option}")
    values = "return { vim.o.diffopt, vim.o.diffexpr }"
    before = nvim.lua(values)
    step(rig, nvim, write("job.py", new), read="job.py")
    rows = nvim.screen().split("\n")
    assert any(row.count("commit(row)") == 2 for row in rows) and any(
        "Name = 1" in row and "NAME = 1" in row for row in rows
    )
    nvim.command("tabprevious")
    assert nvim.lua(values) == before
    nvim.command("tabnext | LcaDeny")
    idle(nvim)
    assert nvim.lua(values) == before


def test_an_accepted_hunk_stays_accepted_when_a_later_one_is_rejected(rig, nvim):
    filler = "".join(f"n{i} = {i}\n" for i in range(30))
    path = rig.write("a.py", f'x = 1\n{filler}"""Intro.\n\n    .. note:: old\n"""\n{filler.replace("n", "m")}y = 1\n')
    note = "Intro.\n\n    .. note:: new\n        More.\n\n"
    step(rig, nvim, edit("a.py", "x = 1", "x = 2"), edit("a.py", "Intro.\n\n", note), edit("a.py", "y = 1", "y = 2"))
    press(nvim, "gygygn")
    idle(nvim)
    assert "More." in path.read_text() and path.read_text().endswith("y = 1\n")


def test_updated_hunks_lead_to_the_text_and_keep_those_that_are_not_touched(nvim):
    nvim.lua(
        """
        local hunks = require('lca.review.hunks')
        math.randomseed(7)
        local function changed(lines)
          local result, at = vim.list_slice(lines), math.random(#lines + 1)
          for _ = 1, math.random(0, 2) do table.remove(result, math.min(at, #result)) end
          for _ = 1, math.random(0, 2) do table.insert(result, math.min(at, #result + 1), tostring(math.random(3))) end
          return result
        end
        for _ = 1, 300 do
          local old = {}
          for index = 1, 20 do old[index] = tostring(math.random(4)) end
          local lines, known = old, {}
          for _ = 1, 6 do
            local after = changed(lines)
            known, lines = hunks.update(old, lines, after, known), after
            assert(vim.deep_equal(hunks.apply(old, lines, known), lines))
          end
          local appended = vim.list_extend(vim.list_slice(lines), { 'end' })
          local first = known[1]
          local updated = hunks.update(old, lines, appended, known)
          assert(not first or first.new_to == #lines or vim.deep_equal(updated[1], first))
        end
        """
    )


def test_the_users_folds_do_not_hide_a_hunk_of_the_overlay(rig, nvim):
    options(nvim, review="overlay")
    rig.write("a.txt", text())
    nvim.command("edit a.txt | 10,20fold")
    step(rig, nvim, write("a.txt", text(n3="three", n15="fifteen")), read="a.txt")
    assert "fifteen" in nvim.screen()


def test_a_narrow_screen_has_one_column_and_a_wide_one_two_level_sides_and_the_chat(rig, nvim):
    resize(nvim, 100, 30)
    old = "stay " * 30 + "\nold " + "word " * 8 + "ending\nlast\n"
    rig.write("a.txt", old)
    step(rig, nvim, write("a.txt", old.replace("old", "new")), read="a.txt")
    assert len(nvim.diff()) == 1 and nvim.screen().count("word ending") == 2 and "LCA  Act" not in nvim.screen()
    resize(nvim, 200, 50)
    until(lambda: len(nvim.diff()) == 2, "it has two sides")
    assert any(row.count(" last ") == 2 for row in nvim.screen().split("\n")) and "LCA  Act" in nvim.screen()
    assert "Review a.txt" in nvim.screen().split("\n")[0] and "lca://" not in nvim.screen()
    press(nvim, "gs")
    assert len(nvim.diff()) == 1


def test_a_changed_line_that_a_side_cannot_hold_is_shown_whole_in_one_column(rig, nvim):
    rig.write("a.txt", "word " * 50 + "quince\n")
    step(rig, nvim, edit("a.txt", "quince", "medlar"))
    assert len(nvim.diff()) == 1 and "quince" in nvim.screen() and "medlar" in nvim.screen()


def test_the_sides_are_level_when_the_diff_opens_over_the_input(rig, nvim):
    rig.write("a.txt", text())
    rig.model.script(Turn(calls=(edit("a.txt", "line 25", "one\ntwo"),)))
    resize(nvim, 140, 40)
    nvim.type(":LcaChat<CR>Go<CR>")
    see(nvim, "Proposed")
    rows = nvim.screen().split("\n")
    assert [row.count("line 24") for row in rows if "line 24" in row] == [2] and "line 2 " not in nvim.screen()


@pytest.mark.parametrize(
    ("reply", "news"),
    [
        (say("Over."), "✓ Answered :LcaChat"),
        (error(400, "no"), "✗ Failed"),
        (call("ask_user", question="Which?"), "A question"),
    ],
)
def test_a_hidden_chat_says_when_it_is_done_or_stuck(rig, nvim, reply, news):
    gate, waiting = held(reply)
    rig.model.script(waiting)
    nvim.command("LcaChat A long task")
    nvim.command("Lca toggle")
    gate.set()
    see(nvim, news)
    assert nvim.messages
    nvim.command("Lca toggle")
    until(lambda: news not in nvim.screen().split("\n")[1], "the badge goes")


def test_a_question_mark_searches_backward_and_g_question_mark_lists_the_keys(rig, nvim):
    ask(rig, nvim, say("A quince.\n\nThe end."))
    press(nvim, ":LcaChat<CR><Esc><Tab>?quince<CR>")
    assert "quince" in nvim.lua("return vim.fn.getline('.')")
    press(nvim, "g?")
    see(nvim, "LCA keys")


def test_quitting_with_a_diff_behind_leaves_no_window(rig, nvim):
    rig.write("calc.py", BUGGY)
    propose(rig, nvim)
    nvim.command("tabprevious | tabnew | tabprevious | quit")
    nvim.command("quit")
    until(lambda: nvim.lua("return vim.fn.tabpagenr('$')") == 1 and not nvim.diff(), "only the new tab page is left")


def test_one_key_carries_out_the_plan_as_the_user_has_edited_it(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    nvim.command("Lca mode plan")
    ask(rig, nvim, call("read_file", path="calc.py"), say("1. Mend add.\n2. Paint it."))
    assert "Plan Ready" in transcript(nvim)
    nvim.command("Lca plan")
    until(lambda: nvim.lua("return vim.bo.filetype") == "markdown", "the plan opens")
    press(nvim, "jcc2. Leave the paint.<Esc>:wq<CR>")
    told(nvim, "The plan is stored")
    rig.model.script(FIX)
    press(nvim, ":LcaChat<CR><Esc>ga")
    pending(nvim)
    nvim.command("LcaApprove")
    shown(nvim, "Task Completed")
    assert "a + b" in calc.read_text() and "Leave the paint" in rig.model.requests[-1].text


def test_only_in_the_chat_leaves_the_users_file(rig, nvim):
    nvim.command(f"edit {rig.write('calc.py', BUGGY)}")
    ask(rig, nvim)
    press(nvim, ":LcaChat<CR><Esc><C-w>o")
    until(lambda: nvim.shown() == [BUGGY.rstrip()], "the file is shown")


def test_the_chat_goes_below_splits_that_it_would_crush(rig, nvim):
    resize(nvim, 140, 40)
    nvim.command("vsplit")
    ask(rig, nvim)
    assert nvim.lua("return vim.fn.winwidth(0)") >= 69


@pytest.mark.each_neovim
@pytest.mark.parametrize(("before", "after"), [(":LcaApprove", "<CR>"), ("<Esc><C-w>kgg", ":LcaApprove<CR>")])
def test_a_command_whose_card_was_never_drawn_is_not_approved(rig, nvim, before, after):
    ask(rig, nvim, say("A line.\n\n" * 60))
    gate, reply = held(call("execute_command", command="touch unseen"))
    rig.model.script(reply)
    nvim.command("LcaChat Go")
    nvim.command("LcaChat")
    nvim.type("<Esc>" + before)
    until(lambda: len(rig.model.requests) == 2, "the request is made")
    gate.set()
    until(lambda: state(nvim) == "approval", "it waits")
    nvim.type(after)
    told(nvim, "Nothing was decided")
    see(nvim, "touch unseen")
    nvim.type(":LcaApprove<CR>")
    until((rig.root / "unseen").exists, "it is approved once seen")


@pytest.mark.each_neovim
@pytest.mark.parametrize("columns", [70, 140])
@pytest.mark.parametrize(("first", "last"), [(0, 40), (15, 45), (20, 60)])
def test_a_deletion_that_is_taller_than_the_window_opens_in_view(rig, nvim, columns, first, last):
    resize(nvim, columns, 24)
    lines = [f"{'gone' if first <= number < last else 'kept'} {number}" for number in range(60)]
    rig.write("a.txt", text(lines))
    step(rig, nvim, edit("a.txt", text(lines[first:last]), ""), shows="gone")
    until(lambda: nvim.screen().count("gone") > 5, "the removed lines show")


def test_ctrl_o_in_the_input_leaves_the_cursor_there(rig, nvim):
    rig.write("calc.py", BUGGY)
    rig.model.script(FIX)
    nvim.command("LcaChat")
    nvim.type("Fix it<CR>")
    see(nvim, "gy accept")
    press(nvim, "use sum<C-o>0")
    press(nvim, "please ")
    assert draft(nvim) == "please use sum"


def test_a_side_that_is_moved_to_another_tab_page_hides_the_diff(rig, nvim):
    rig.write("a.txt", text())
    step(rig, nvim, edit("a.txt", "line 3\n", "three\n"))
    press(nvim, "<C-w>T")
    told(nvim, "Still waiting")
    nvim.command("Lca review")
    see(nvim, "gy accept")
