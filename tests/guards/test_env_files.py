"""The values in a project's .env files are known before anything reads those files."""

import pytest

from tests.support.model_server import say

VALUE = "correct-horse-battery-7"


@pytest.mark.parametrize("name", [".env", ".ENV", ".flaskenv", ".dev.vars"])
async def test_a_value_is_replaced_in_another_file(rig, chat, name):
    rig.write(name, f"DB_PASSWORD={VALUE}\n")
    rig.write("notes.txt", f"We use {VALUE} there.\n")
    assert "We use [SECRET_" in await chat.tool("read_file", path="notes.txt")


async def test_the_user_is_told_once_of_a_file_too_large_to_learn_from(rig, chat):
    rig.write(".env", f"DB_PASSWORD={VALUE}\n" + "# padding\n" * 30_000)
    assert ".env is over 256 KiB" in await chat.response("Hello", say("Hi"))
    assert "256 KiB" not in await chat.response("Again", say("Hi"))
