"""Deciding hunk by hunk, several edits at once, and reverting afterwards."""

import json

import pytest

from tests.support.chat import ask, decide, idle, shown, transcript
from tests.support.model_server import Turn
from tests.support.review import THREE_HUNKS, edit, press, step, text, write
from tests.support.rig import until

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.mark.each_neovim
def test_hunks_are_accepted_rejected_and_edited_and_the_model_is_told_what_landed(rig, nvim):
    def stored(content):
        return content.rstrip().replace("\n", "\r\n").encode("latin-1")

    rig.write(".editorconfig", "[*.txt]\ncharset = latin1\n")
    path = rig.write("a.txt", stored(text(n1="café")))
    step(rig, nvim, write("a.txt", THREE_HUNKS.replace("line 1\n", "café\n", 1)), read="a.txt")
    assert nvim.lua("return vim.t.lca_chat == require('lca.chat').get().id")
    for keys, line in ("", 3), ("]c", 15), ("2]c", 3), ("[c", 27), ("3Ggy", 15), ("gn", 27):
        press(nvim, keys)
        assert nvim.lua("return vim.fn.line('.')") == line
    assert "accepted" in nvim.screen()
    press(nvim, f"27GA é {TOKEN}<Esc>q")
    nvim.command("Lca review")
    press(nvim, "gy")
    idle(nvim)
    assert path.read_bytes() == stored(text(n1="café", n3="line three", n27=f"line last é {TOKEN}"))
    told = rig.model.requests[-1].results[-1]
    assert "+line three" in told and "+line last é [SECRET_" in told and "fifteen" not in told and TOKEN not in told


def test_rejecting_every_hunk_denies_and_typing_that_is_not_written_is_kept(rig, nvim):
    path = rig.write("a.txt", text(n1="café").encode("latin-1"))
    proposal = edit("a.txt", "line 30", "the end")
    step(rig, nvim, proposal)
    press(nvim, "gn")
    idle(nvim)
    assert "denied" in rig.model.requests[-1].results[-1]
    step(rig, nvim, proposal)
    press(nvim, "A mine<Esc>gd")
    idle(nvim)
    assert nvim.buffer("lca://unapproved/*")[-1] == "the end mine"
    step(rig, nvim, proposal)
    press(nvim, "A 日本<Esc>ga")
    idle(nvim)
    assert "+the end 日本" in rig.model.requests[-1].results[-1] and "your version is in this card" in transcript(nvim)
    assert path.read_bytes() == text(n1="café").encode("latin-1")


def test_the_edits_of_one_step_are_reviewed_together(rig, nvim):
    a, b = rig.write("a.txt", text()), rig.write("b.txt", "b\n")
    calls = [edit("a.txt", "line 30", "first"), write(".envrc", "x\n"), edit("b.txt", "missing", "y")]
    calls += [edit("a.txt", "first", "second"), write("new.txt", "one\n"), edit("new.txt", "one", "two")]
    step(rig, nvim, *calls, edit("b.txt", "b", "c"), ("read_file", {"path": "a.txt"}), shows="4 files")
    assert "second" in nvim.diff()[1] and "needs its own decision" in nvim.screen()
    press(nvim, "[f")
    press(nvim, "gd")
    press(nvim, "<C-w>k3G<CR>")
    assert nvim.diff() == ["", "two"] and a.read_text() == text()
    press(nvim, "gY")
    until(lambda: a.read_text() == text(n30="second"), "the first file lands")
    assert nvim.diff() == ["", "x"] and not (rig.root / ".envrc").exists()
    decide(nvim, "LcaApprove")
    assert (rig.root / "new.txt").read_text() == "two\n" and b.read_text() == "b\n"
    expected = "Edited a.txt", "Created .envrc", "not", "covers both", "Created new", "covers both", "denied", "second"
    assert all(part in result for part, result in zip(expected, rig.model.requests[-1].results, strict=True))
    log = [json.loads(line) for file in rig.home.glob(".lca/audit/*.jsonl") for line in file.read_text().splitlines()]
    ids = {kind: [r["call"] for r in log if r["kind"] == kind] for kind in ("tool_call", "decision", "tool_result")}
    assert ids["tool_call"] == ids["tool_result"] and len(set(ids["decision"])) == 6
    assert nvim.lua("return vim.fn.tabpagenr('$')") == 1


def test_the_step_limit_and_a_stop_hold_among_edits(rig, nvim):
    rig.configure(maxAgentSteps=1)
    files = [write(f"{n}.txt", "x\n") for n in range(2)]
    step(rig, nvim, *files, shows="2 files")
    press(nvim, "]fA mine<Esc>ga")
    nvim.command("LcaStop")
    idle(nvim)
    assert not nvim.diff() and not list(rig.root.iterdir()) and nvim.buffer("lca://unapproved/*") == ["x mine"]
    step(rig, nvim, *files, shows="2 files")
    nvim.command("LcaApprove all")
    shown(nvim, "maxAgentSteps")
    assert sorted(path.name for path in rig.root.iterdir()) == ["0.txt", "1.txt"]


def test_changes_are_shown_and_reverted_by_hunk(rig, nvim):
    rig.configure(autoApprove=True)
    path, made = rig.write("a.txt", text().replace("\n", "\r\n")), rig.root / "made.txt"
    ask(rig, nvim, Turn(calls=(("execute_command", {"command": "echo made > made.txt"}),)))
    ask(rig, nvim, Turn(calls=(("read_file", {"path": "a.txt"}),)), Turn(calls=(write("a.txt", THREE_HUNKS),)))
    nvim.command("edit a.txt | call setline(9, 'mine') | Lca changes")
    until(lambda: "gn revert" in nvim.screen(), "the changes show")
    assert "2 files" not in nvim.screen()
    assert all("mine" in side for side in nvim.diff())
    press(nvim, "]cgn")
    left = text(n3="line three", n9="mine", n27="line last")
    until(lambda: nvim.diff()[1] + "\n" == left, "the hunk is gone")
    assert path.read_bytes() == left.replace("\n", "\r\n").encode() and nvim.buffer(path) == left.splitlines()
    nvim.command("Lca changes chat")
    until(lambda: "2 files" in nvim.screen(), "the whole chat's changes show")
    press(nvim, "]fgn")
    until(lambda: "↶ made.txt" in nvim.screen(), "the new file is reverted")
    assert not made.exists()
    nvim.command("Lca undo")
    until(lambda: made.exists() and not nvim.diff(), "the revert is undone")
    ask(rig, nvim)
    assert "reverted your change at line 15 of a.txt" in rig.model.requests[-1].text


def test_each_review_of_the_same_line_opens_on_its_hunk(rig, nvim):
    rig.write("a.txt", text())
    for _ in range(4):
        step(rig, nvim, edit("a.txt", "line 30", "the end"))
        assert nvim.lua("return vim.fn.line('.')") == 30
        press(nvim, "gd")
        idle(nvim)
