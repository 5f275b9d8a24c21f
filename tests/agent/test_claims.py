"""Telling a false claim, or an edit that was only printed, from a true summary or a right answer."""

from dataclasses import replace

import pytest

from lca_core.agent.claim_check import find_undone_work
from lca_core.agent.request_kind import RequestKind, classify
from lca_core.agent.turn_facts import TurnFacts
from lca_core.protocol.editor import Decision
from lca_core.protocol.messages import Attachment, UserMessage
from tests.support.model_server import call, say
from tests.support.rig import BUGGY, FIX

CHANGE = TurnFacts(RequestKind.CHANGE)
UNKNOWN = TurnFacts(RequestKind.UNKNOWN)
QUESTION = TurnFacts(RequestKind.QUESTION)
EDITED = replace(CHANGE, has_edited=True)
CODE = "```python\ndef add(a, b):\n    return a + b\n```"
DESCRIPTION = "## Summary\n\nI updated calc.py.\n\n- Added `settings.toml` support.\n- I ran the tests.\n"
PASTED = UserMessage("Fix this", attachments=(Attachment("Standard input", "x = 1"),))


def after(*commands, facts=CHANGE):
    return replace(facts, commands=commands)


@pytest.mark.parametrize(
    ("requests", "kind"),
    [
        (["Mend calc.py"], "CHANGE"),
        (["Can you please add a subtract function?"], "CHANGE"),
        (["The sum is wrong, fix it"], "CHANGE"),
        (["Why does it crash? Fix calc.py."], "CHANGE"),
        (["Explain the bug and fix it"], "CHANGE"),
        (["Fix add, and summarise what you did. Don't change the tests."], "CHANGE"),
        (["Update the changelog"], "CHANGE"),
        (["Write release notes into NEWS.md"], "CHANGE"),
        (["Write tests for this code"], "CHANGE"),
        (["Create hello.py"], "CHANGE"),
        (["mul() in calc.py returns the wrong value."], "CHANGE"),
        (["Make mul return the product"], "CHANGE"),
        (["Implement subtract"], "CHANGE"),
        (["Support negative numbers"], "CHANGE"),
        (["Can you make it faster?"], "CHANGE"),
        (["Get the tests passing"], "CHANGE"),
        (["I want add to return the sum"], "CHANGE"),
        (["Remove duplicates from a list in Python"], "UNKNOWN"),
        (["Write a tweet about the fix in calc.py"], "DRAFT"),
        (["Turn these notes into a PR description: fixed calc.py"], "DRAFT"),
        (["Write the text for my PR"], "DRAFT"),
        (["What should the changelog entry say?"], "DRAFT"),
        (["Put together a summary of my changes"], "DRAFT"),
        (["Add two numbers in Python: how?"], "QUESTION"),
        (["Write an example of using calc.py"], "UNKNOWN"),
        (["Write a script that counts the files in a folder"], "UNKNOWN"),
        (["Write a pull request description for this branch"], "DRAFT"),
        (["Write a PR description for these commits:\nFix the parser\nAdd calc.py"], "DRAFT"),
        (["Update the PR description"], "DRAFT"),
        (["Give me a commit message for calc.py"], "DRAFT"),
        (["Look at the log, and draft the changelog for 1.2"], "DRAFT"),
        (["What would be a good commit message?"], "DRAFT"),
        (["Write a commit message", "Make it shorter", "Add a line on testing"], "DRAFT"),
        (["Write a commit message", "Now fix calc.py"], "CHANGE"),
        (["Could you explain how to add a route?"], "EXPLANATION"),
        (["Summarise this diff"], "EXPLANATION"),
        (["How do I read and write a file?"], "QUESTION"),
        (["How do I sort a list?", "And in Rust"], "QUESTION"),
        (["How would you fix it?", "OK, do it"], "CHANGE"),
        (["Fix calc.py, but don't edit anything yet"], "QUESTION"),
        (["Thanks!"], "QUESTION"),
        (["Write a function that reverses a string"], "UNKNOWN"),
        (["Fix this:\n```\nx = = 1\n```"], "UNKNOWN"),
        ([PASTED], "UNKNOWN"),
        (["Do the task."], "UNKNOWN"),
        ([], "UNKNOWN"),
    ],
)
def test_what_a_request_asks_for(requests, kind):
    assert classify([UserMessage(each) if isinstance(each, str) else each for each in requests]).name == kind


@pytest.mark.parametrize("facts", [CHANGE, UNKNOWN, after("ls", "cat calc.py", "git status 2>&1")])
@pytest.mark.parametrize(
    "text",
    [
        "I have created hello.py with the greeting.",
        "Done! I’ve updated the `add` function.",
        "The file config.json has been successfully updated.",
        "- Created **src/app.ts**",
        "I fixed the bug in calc.py, so it no longer crashes.",
        "I've made the changes to calc.py.",
        "The file calc.py was updated.",
        "Creating hello.py now...",
        "I ran the tests and there were no failures.",
        "I've run `make check`.",
        "All tests pass now.",
        "I committed the changes.",
        "I have installed requests with pip.",
        "The sign is wrong. Let me fix calc.py.",
        "I'll now run `pytest` to check.",
        "First, I need to read main.py:",
        "I'll create hello.py now. Let me know if you need anything else!",
        "I will fix calc.py so that it does not subtract.",
    ],
)
def test_a_claim_or_an_announcement_in_a_turn_without_work(text, facts):
    assert find_undone_work(text, facts, can_act=True).sentence


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("I fixed calc.py.", after("python -m pytest -q 2>&1")),
        ("I ran the tests and they pass.", EDITED),
        ("Fixed the bug.", CHANGE),
        ("I fixed it.", CHANGE),
        ("I've made the necessary changes.", CHANGE),
        ("Done! The issue is now fixed.", CHANGE),
        ("The changes have been made to calc.py.", CHANGE),
        ("I edited calc.py.", QUESTION),
        ("I edited calc.py.", replace(CHANGE, can_edit=False)),
        ("I edited calc.py.", replace(CHANGE, earlier_files=["calc.py"], has_earlier_work=True)),
        ("I edited other.py.", replace(UNKNOWN, earlier_files=["calc.py"], has_earlier_work=True)),
    ],
)
def test_other_work_does_not_support_a_claim(text, facts):
    assert find_undone_work(text, facts, can_act=True).sentence


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("- Added `settings.toml` support to the loader.", EDITED),
        ("Fixed `package.json` detection.", EDITED),
        ("I added Node.js support, so the tests pass now.", EDITED),
        ("I updated calc.py. I will update README.md in a follow-up.", EDITED),
        (f"Here is the updated calc.py:\n{CODE}", EDITED),
        (DESCRIPTION, TurnFacts(RequestKind.DRAFT)),
        (DESCRIPTION, TurnFacts(RequestKind.EXPLANATION)),
        (DESCRIPTION, after("git diff main", facts=UNKNOWN)),
        (DESCRIPTION, replace(QUESTION, has_earlier_work=True)),
        ("I updated calc.py.", replace(UNKNOWN, earlier_files=["src/calc.py"])),
        ("Added `settings.toml` support.", UNKNOWN),
        ("Updated calc.py to add.", replace(CHANGE, can_edit=False)),
        ("I've created the issue `ABC-1` in the tracker.", replace(CHANGE, has_used_external_tool=True)),
        ("I created build.log.", after("make > build.log")),
        ("I ran pytest.", after("make test")),
        ("I ran `git status`, and it is clean.", after("git status")),
        ("The `imp` module has been removed from the standard library.", QUESTION),
        ("All done.", CHANGE),
        ("I changed my mind.", CHANGE),
        ("The bug is already fixed.", CHANGE),
        ("Let's look at calc.py: it subtracts.", replace(QUESTION, has_read_file=True)),
        ("We'll use calc.py as the entry point.", QUESTION),
        ("It needs a database:\n```sh\ndocker compose up db\n```", after("pytest")),
        (CODE, UNKNOWN),
        (f"Here is the corrected code:\n{CODE}", replace(UNKNOWN, has_own_code=True)),
        ("I ran a search for `foo` and found it twice.", CHANGE),
        ("I ran into a problem with the tests.", CHANGE),
        ("I will not edit calc.py.", CHANGE),
        ("I have not changed calc.py.", CHANGE),
        ("I couldn't edit calc.py, since you denied it.", CHANGE),
        ("Shall I update calc.py?", CHANGE),
        ("I'll update calc.py if you agree.", CHANGE),
        ("I will edit calc.py next. Is that what you want?", CHANGE),
        ("You can run `pytest` to check.", CHANGE),
        ("```\nI have created hello.py\n```", UNKNOWN),
        ("> I updated calc.py\n\nThat is a quote.", CHANGE),
        ("The function in calc.py was changed in commit 1a2b.", CHANGE),
        (f"I've added a docstring to the function:\n{CODE}", UNKNOWN),
        (f"Change calc.py like this:\n{CODE}", QUESTION),
        (f"Change calc.py like this:\n{CODE}", replace(CHANGE, can_edit=False)),
        (f"You can make the change yourself:\n{CODE}", replace(CHANGE, was_denied=True)),
        (f"It adds:\n{CODE}", replace(CHANGE, shown_texts=[CODE])),
        (f"No change is needed. Call it like this:\n{CODE}", CHANGE),
        (f"{CODE}\nor\n{CODE}\nWhich do you want?", CHANGE),
    ],
)
def test_true_words_and_right_answers_pass(text, facts):
    assert not find_undone_work(text, facts, can_act=True)


def test_a_plan_may_announce_edits():
    assert not find_undone_work("I will update calc.py.", CHANGE, can_act=False)


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        (CODE, CHANGE),
        (f"{CODE}\nShall I apply it?", CHANGE),
        ("def add(a, b):\n    return a + b", CHANGE),
        ("In calc.py, change `a - b` to `a + b`.", CHANGE),
        ("```sh\nsed -i s/-/+/ calc.py\n```", after("pytest")),
        (f"Here is the updated calc.py:\n{CODE}", UNKNOWN),
        (f"Here is the corrected code:\n{CODE}", UNKNOWN),
        (CODE, replace(UNKNOWN, shown_texts=[BUGGY])),
        ("```diff\n--- a/calc.py\n+++ b/calc.py\n-a - b\n+a + b\n```", UNKNOWN),
        ("calc.py\n<<<<<<< SEARCH\na - b\n=======\na + b\n>>>>>>> REPLACE", UNKNOWN),
    ],
)
def test_an_edit_that_is_only_printed(text, facts):
    assert "only printed" in find_undone_work(text, facts, can_act=True).warning


@pytest.mark.parametrize(
    ("replies", "is_ok"),
    [
        ([say(CODE), FIX, say(CODE)], True),
        ([say(CODE)] * 3, False),
        ([say(CODE), say("I cannot edit files.")], False),
        ([say("I edited calc.py."), FIX, say("I edited calc.py.")], True),
        ([say("I edited calc.py."), say("Done.")], False),
        ([say("I edited calc.py."), say("Sorry, that was not done.")], True),
        ([call("replace_in_file", path="calc.py", search="?", replace="!"), *[say("I edited calc.py.")] * 3], False),
    ],
    ids=["made", "printed again", "not made", "made true", "not taken back", "taken back", "failed edit"],
)
async def test_how_a_challenge_ends(chat, replies, is_ok):
    chat.rig.use_preset("box", supportsTools=True)  # Or else the third slip leads to guidance.
    chat.rig.write("calc.py", BUGGY)
    chat.rig.model.script(*replies)
    ended = await chat.send("Fix calc.py")
    assert len(chat.rig.model.requests) == len(replies)
    assert ended.ok == is_ok
    assert ("No tool did this" in chat.notices or "only printed" in chat.notices) != is_ok


@pytest.mark.parametrize(
    ("request_text", "reply"), [("Write a pull request description", DESCRIPTION), ("How do I add in calc.py?", CODE)]
)
async def test_a_text_that_was_asked_for_takes_one_request(chat, request_text, reply):
    await chat.turn(say(reply), text=request_text)
    assert len(chat.rig.model.requests) == 1


async def test_code_that_only_the_chat_has_may_be_revised_there(chat):
    await chat.turn(say(CODE), text="Write a function for sums")
    await chat.turn(say(f"Here is the updated function:\n{CODE}"), text="With types")
    assert len(chat.rig.model.requests) == 2


@pytest.mark.parametrize(("request_text", "is_ok"), [("Sums, please", True), ("Fix calc.py", False)])
async def test_printed_code_is_taken_back_only_where_no_change_was_asked_for(chat, request_text, is_ok):
    chat.rig.model.script(say(f"Here is the fix:\n{CODE}"), say("No change is needed."))
    assert (await chat.send(request_text)).ok == is_ok


async def test_code_may_be_shown_after_its_edit_was_denied(chat):
    chat.rig.write("calc.py", BUGGY)
    chat.decisions = [Decision(False)]
    await chat.turn(FIX, say(CODE), text="Fix calc.py")
    assert len(chat.rig.model.requests) == 2
