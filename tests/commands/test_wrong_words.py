"""Slash commands with words missing, or words that they cannot use."""

import json

import pytest

from tests.support.model_server import say


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (" \n", "The message is empty"),
        ("/read", "Say which file: /read PATH"),
        ("/read gone.txt", "gone.txt does not exist"),
        ("/write", "Say which file: /write PATH"),
        ("/edit tidy", "Select lines of a file"),
        ("/new and then this", "/new takes no words"),
        ("/mode", "The modes are act, plan"),
        ("/mode next", "There is no mode"),
        ("/undo all", "Say /undo, or /undo --skip-conflicts"),
        ("/plan", "Say what to plan"),
        ("/team pipeline", "The teams are pipeline"),
    ],
)
async def test_the_user_is_told_what_to_say_and_the_model_is_not_asked(rig, chat, text, told):
    assert told in await chat.response(text)
    assert not rig.model.requests


@pytest.mark.parametrize("step", ["0", "4", "two"])
async def test_a_plan_goes_on_only_from_a_step_that_it_has(rig, chat, step):
    rig.configure(indexing={"enabled": False})
    steps = [{"action": "run", "description": "Do it", "command": f"touch {name}"} for name in "abc"]
    await chat.response("/plan Make them", say(json.dumps({"summary": "In short", "steps": steps})))
    assert "one of the 3 steps" in await chat.response(f"/approve {step}")
    assert not list(rig.root.iterdir())


@pytest.mark.parametrize(
    ("reply", "told"), [("Here:\n```\nAdd a file\n```\n", "Add a file\n"), ("```\n```", "The model wrote no commit")]
)
async def test_a_commit_message_of_no_convention_is_taken_and_an_empty_one_is_not(rig, chat, reply, told):
    rig.git("init")
    rig.write("a.txt", "a\n")
    rig.git("add", "a.txt")
    assert (await chat.response("/git-commit-msg", say(reply))).startswith(told)
