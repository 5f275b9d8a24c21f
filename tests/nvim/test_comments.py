"""Review as a conversation: the model's reason, the user's comments, and the next round."""

import pytest

from tests.support.chat import ask, draft, go_to_review, idle, see, shown, told, transcript
from tests.support.model_server import Turn, call, say
from tests.support.review import edit, press, step, text
from tests.support.rig import BUGGY, FIX, until


def proposal(third):
    edits = (edit("a.txt", "line 3\n", f"{third}\n"), edit("b.txt", "line 20", "twenty"))
    return Turn("The numbers read **better** as words.", edits)


@pytest.mark.each_neovim
def test_comments_go_together_and_the_next_round_shows_what_changed(rig, nvim):
    path = rig.write("a.txt", text())
    rig.write("b.txt", text())
    rig.model.script(proposal("tree"), proposal("three"))
    nvim.command("LcaChat Go")
    go_to_review(nvim)
    see(nvim, "Why      The numbers read better as words.")
    press(nvim, "gC")
    press(nvim, "A typo<CR>")
    see(nvim, "tree  » A typo")
    press(nvim, "]f<C-w>hVj:Lca comment Keep these<CR>")
    see(nvim, "gS send 2 comments")
    nvim.type("gS")
    until(lambda: len(rig.model.requests) == 2, "they are sent")
    reason = rig.model.requests[1].results[0]
    assert "a.txt, line 3 (`tree`): A typo\nb.txt, old lines 20-21 (`line 20`): Keep these" in reason
    go_to_review(nvim)
    see(nvim, "Round 2  - tree")
    assert "three  new" in nvim.screen() and "Asked    line 3: A typo" in nvim.screen()
    press(nvim, "]f")
    see(nvim, "Nothing has changed.")
    assert path.read_text() == text()


def test_a_comment_follows_its_line_and_can_be_removed(rig, nvim):
    rig.write("a.txt", text())
    step(rig, nvim, edit("a.txt", "line 3\n", "three\n"))
    nvim.command("Lca comment First")
    nvim.command("4Lca comment Second")
    press(nvim, "Oabove<Esc>jjgC")
    press(nvim, "<C-u><CR>")
    see(nvim, "send 1 comment")
    nvim.command("LcaDeny Not yet")
    idle(nvim)
    assert "Not yet\na.txt, line 4 (`three`): First\nThose" in rig.model.requests[-1].results[0]


def test_comments_on_the_changes_start_a_turn_with_their_lines(rig, nvim):
    rig.configure(autoApprove=True)
    rig.write("calc.py", BUGGY)
    ask(rig, nvim, call("replace_in_file", path="calc.py", search="a - b", replace="a + b  # see @Git"))
    nvim.command("Lca changes")
    see(nvim, "gn revert")
    nvim.command("Lca comment Drop the remark")
    nvim.type("gS")
    shown(nvim, "- @Files(calc.py:2-2): Drop the remark")
    idle(nvim)
    assert "calc.py:2:\n```python\n    return a + b  # see @Git" in rig.model.requests[-1].text and not nvim.diff()


def test_comments_on_what_is_approved_follow_as_a_message(rig, nvim):
    path = rig.write("a.txt", text())
    step(rig, nvim, edit("a.txt", "line 3\n", "three\n"))
    nvim.command("Lca comment Do the others too")
    nvim.command("LcaApprove")
    idle(nvim)
    assert "three" in path.read_text() and "Do the others too" in rig.model.requests[1].prompts[-1]


def test_comments_outlive_a_stop(rig, nvim):
    rig.write("a.txt", text())
    step(rig, nvim, edit("a.txt", "line 3\n", "three\n"))
    nvim.command("Lca comment My thought")
    nvim.command("LcaStop")
    told(nvim, "comments were not sent")
    assert "`a.txt`, line 3: My thought" in draft(nvim)


@pytest.mark.parametrize("change", [FIX, call("execute_command", command="touch made")], ids=["edit", "command"])
def test_text_sent_during_a_review_denies_it_with_that_reason(rig, nvim, change):
    calc = rig.write("calc.py", BUGGY)
    rig.model.script(change, say("That is all."))
    nvim.type(":LcaChat<CR>Go<CR>")
    shown(nvim, "needs your approval")
    nvim.type("subtraction is intended<CR>")
    shown(nvim, "That is all.")
    assert "subtraction is intended" in rig.model.requests[1].results[0] and len(rig.model.requests) == 2
    assert transcript(nvim).count("subtraction is intended") >= 1 and list(rig.root.iterdir()) == [calc]
    assert calc.read_text() == BUGGY and not nvim.diff()


def test_comments_are_saved_with_the_draft_until_they_are_sent(rig, nvim):
    def saved():
        return "".join(path.read_text() for path in rig.home.rglob("drafts/*.live"))

    rig.write("a.txt", text())
    step(rig, nvim, edit("a.txt", "line 3\n", "three\n"))
    nvim.command("Lca comment My thought")
    until(lambda: "line 3: My thought" in saved(), "the comment is on disk")
    press(nvim, "gS")
    until(lambda: not list(rig.home.rglob("drafts/*.live")), "it is gone once sent")


def test_comments_go_to_the_chat_that_made_the_changes_after_a_cd(rig, nvim):
    rig.configure(autoApprove=True)
    rig.write("calc.py", BUGGY)
    ask(rig, nvim, FIX)
    nvim.command(f"cd {rig.outside} | Lca changes")
    see(nvim, "gn revert")
    nvim.command("Lca comment Why?")
    nvim.type("gS")
    shown(nvim, "Why?")
    idle(nvim)
    assert "calc.py:2:\n```python\n    return a + b" in rig.model.requests[-1].text
