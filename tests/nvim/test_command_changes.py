"""Reviewing what a command changed, and approving the like of a command."""

import pytest

from tests.support import change_questions
from tests.support.change_questions import COMMAND, JOINED, OFFER, SUMMARY, TITLE, asking, decisions, file
from tests.support.chat import idle, options, pending, see, shown, transcript
from tests.support.editor import Editor
from tests.support.model_server import call, say
from tests.support.review import THREE_HUNKS, press, text
from tests.support.rig import until

CHANGED = file("a.txt", text(), THREE_HUNKS)
CREATED = file("new.txt", None, "fresh\n")
DELETED = file("old.txt", "stale\n", None)
REST = {"detail": SUMMARY}


@pytest.fixture
def nvim(rig, nvim_program):
    change_questions.install(rig)
    rig.write("a.txt", text())
    rig.write("old.txt", "stale\n")
    editor = Editor(rig, program=nvim_program)
    yield editor
    editor.close()


def review(rig, nvim, *questions, shows="Proposed", **arguments):
    rig.model.script(asking(*questions, **arguments), say("That is all."))
    nvim.command("LcaChat Go")
    pending(nvim)
    nvim.command("Lca review")
    see(nvim, shows)


def approved(rig, nvim):
    idle(nvim)
    assert nvim.lua("return vim.fn.tabpagenr('$')") == 1
    return [each["approved"] for each in decisions(rig)]


@pytest.mark.each_neovim
def test_one_file_is_a_diff_under_the_output_and_is_decided_by_hunk_and_edited(rig, nvim):
    review(rig, nvim, CHANGED)
    screen = nvim.screen()
    assert screen.index(f"$ {COMMAND}") < screen.index("wrote 3 files") < screen.index("line three")
    card = [line.strip() for line in transcript(nvim).partition("needs your approval\n")[2].splitlines()]
    assert card[:5] == [f"$ {COMMAND}", "generating", "wrote 3 files", TITLE, "changed a.txt +3 -3"]
    press(nvim, "gygnA mine<Esc>ga")
    assert approved(rig, nvim) == [True]
    assert decisions(rig)[0]["revision"]["after"] == text(n3="line three", n27="line last mine")
    assert f"✓ Run {COMMAND} · decided" in transcript(nvim)


@pytest.mark.each_neovim
def test_several_files_and_a_summary_are_decided_one_by_one(rig, nvim):
    review(rig, nvim, CHANGED, CREATED, DELETED, REST, shows="Other changes: node_modules: 1,204 files; commit")
    assert "new.txt (new) +1 -0" in nvim.screen()
    assert "old.txt (deleted) +0 -1" in nvim.screen()
    press(nvim, "ga")
    see(nvim, "(new file) new.txt")
    assert "? Ran · needs your approval" in transcript(nvim)
    assert "changed a.txt" not in transcript(nvim)
    press(nvim, "gd")
    see(nvim, "(deleted) old.txt")
    press(nvim, "]f")
    assert nvim.lua("return { vim.fn.getline(1, '$'), vim.bo.modifiable }") == [SUMMARY.split("\n"), False]
    press(nvim, "gn")
    assert nvim.diff() == ["stale", ""]
    assert "wrote 3 files" in nvim.screen()
    press(nvim, "ga")
    assert approved(rig, nvim) == [True, False, True, False]
    assert [each["revision"] for each in decisions(rig)] == [None] * 4


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        ("gY", {"approved": True}),
        ("gN", {"approved": False}),
        ("qgN", {"approved": False}),
        (":Lca deny-all too much<CR>", {"approved": False, "reason": "too much"}),
        ("gA", {"approved": True, "always": True, "for_project": False}),
        ("gK", {"approved": True, "for_project": True}),
    ],
)
def test_all_are_decided_at_once(rig, nvim, keys, answer):
    nvim.command("LcaChat")
    nvim.type("<Esc>")
    until(lambda: nvim.lua("return vim.fn.mode() == 'n' and not require('lca.review.typing').is_busy()"), "it is quiet")
    review(rig, nvim, *(each | OFFER for each in (CHANGED, DELETED, REST)), shows="3 files ")
    see(nvim, "gA approves `npm run generate` commands for this chat, gK for this project")
    press(nvim, keys)
    idle(nvim)
    assert [{key: each[key] for key in answer} for each in decisions(rig)] == [answer] * 3


def test_a_danger_needs_its_own_decision(rig, nvim):
    review(rig, nvim, CHANGED | OFFER, REST | {"danger": "It changes a hook."}, shows="needs its own decision")
    press(nvim, "gK")
    see(nvim, "It changes a hook.")
    press(nvim, "gY")
    press(nvim, "gd")
    assert approved(rig, nvim) == [True, False]


def test_overlays_lead_on_to_the_summary(rig, nvim):
    options(nvim, review="overlay")
    review(rig, nvim, CHANGED, REST, shows="File 1 of 2")
    assert "wrote 3 files" in nvim.screen()
    press(nvim, "ga")
    see(nvim, "Proposed")
    press(nvim, "ga")
    assert approved(rig, nvim) == [True, True]


def test_a_joined_diff_is_on_the_card_under_the_output(rig, nvim):
    review(rig, nvim, JOINED, shows="commit 9f29005 on main")
    card = transcript(nvim)
    assert card.index(f"$ {COMMAND}") < card.index("wrote 3 files") < card.index("\n    -old\n    +new")
    until(lambda: len({nvim.look("-old"), nvim.look("+new"), nvim.look("commit 9f")}) == 3, "the diff has colours")
    nvim.command("LcaDeny")
    assert approved(rig, nvim) == [False]


def test_stopping_closes_the_review_and_keeps_what_was_typed(rig, nvim):
    review(rig, nvim, CHANGED, CREATED, REST, shows="3 files ")
    press(nvim, "]fA mine<Esc>ga")
    nvim.command("LcaStop")
    idle(nvim)
    assert nvim.lua("return vim.fn.tabpagenr('$')") == 1
    assert nvim.buffer("lca://unapproved/*") == ["fresh mine"]
    assert f"■ Run {COMMAND}" in transcript(nvim)


@pytest.mark.parametrize("is_written", [True, False])
def test_after_a_failed_command_typing_is_rescued_only_if_it_was_not_written(rig, nvim, is_written):
    review(rig, nvim, CHANGED, CREATED, shows="2 files ", ok=False)
    if is_written:
        rig.write("new.txt", "fresh mine\n")
    press(nvim, "]fA mine<Esc>gY")
    idle(nvim)
    assert nvim.lua("return vim.fn.bufnr('lca://unapproved/*') == -1") == is_written


def test_a_prefix_is_shown_and_kept_for_the_project(rig, nvim):
    rig.configure(commands={"mode": "ask"})
    rig.model.script(call("execute_command", command="mkdir a"), say("That is all."))
    nvim.command("LcaChat Go")
    shown(nvim, "gA approves `mkdir` commands for this chat\n    gK keeps that approval for this project")
    nvim.command("LcaApprove project")
    idle(nvim)
    rig.turn(call("execute_command", command="mkdir b"), flags=())
    assert (rig.root / "b").is_dir()
