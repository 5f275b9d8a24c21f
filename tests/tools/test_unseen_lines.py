"""write_file drops no line that the model has not seen, and takes every rewrite of what it has seen."""

import re

import pytest

from tests.support.model_server import Turn, call, say
from tests.support.rig import BUGGY, FIX

BIG = "".join(f"def step_{n}(x):\n    return x + {n}\n\n" for n in range(2000))
READ = call("read_file", path="calc.py")
REWRITE = call("write_file", path="calc.py", content="x = 1\n")


def write_back_what_was_shown(request):
    lines = [line for line in request.results[-1].split("\n") if not line.startswith("[")]
    return call("write_file", path="calc.py", content="\n".join(["# new", *lines]))


@pytest.mark.parametrize(
    ("content", "look"),
    [
        pytest.param(BIG, READ, id="clipped"),
        pytest.param(BIG, call("read_file", path="calc.py", start_line=4, end_line=60), id="range"),
        pytest.param(BIG, call("execute_command", command="cat calc.py"), id="clipped-command"),
        pytest.param("0, 0\n" * 6000, READ, id="equal-lines"),
        pytest.param("x" * 30_000 + "\n", READ, id="one-long-line"),
    ],
)
async def test_what_a_result_left_out_is_not_dropped(rig, chat, content, look):
    path = rig.write("calc.py", content)
    request = await chat.turn(look, write_back_what_was_shown)
    assert "you have not seen" in request.results[-1]
    assert path.read_text() == content


async def test_a_long_file_can_be_rewritten_once_the_lines_that_the_refusal_names_are_read(rig, chat):
    path = rig.write("calc.py", BIG[:30_000] + "\n")

    def read_the_rest(request):
        first, last = re.search(r"start_line=(\d+), end_line=(\d+)", request.results[-1]).groups()
        return call("read_file", path="calc.py", start_line=int(first), end_line=int(last))

    await chat.turn(READ, REWRITE, read_the_rest, REWRITE)
    assert path.read_text() == "x = 1\n"


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(REWRITE, id="no-read"),
        pytest.param(Turn(calls=(*READ.calls, *REWRITE.calls)), id="read-in-the-same-reply"),
    ],
)
async def test_an_unread_small_file_is_quoted_and_the_next_write_lands(rig, chat, reply):
    path = rig.write("calc.py", BUGGY)
    assert BUGGY in (await chat.turn(reply)).results[-1]
    assert path.read_text() == BUGGY
    await chat.turn(REWRITE)
    assert path.read_text() == "x = 1\n"


async def test_a_refusal_quotes_no_secret_and_the_file_can_then_be_rewritten(rig, chat):
    path = rig.write(".env", "API_TOKEN=q8Zr2LmX0vTb7KdP4sWn\n")
    assert "q8Zr2" not in await chat.tool("write_file", path=".env", content="DEBUG=1\n")
    await chat.tool("write_file", path=".env", content="DEBUG=1\n")
    assert path.read_text() == "DEBUG=1\n"


async def test_a_refusal_quotes_nothing_where_a_read_needs_approval(rig, chat):
    rig.write("calc.py", BUGGY)
    chat.session.set_mode("manual")
    result = (await chat.turn(REWRITE)).results[-1]
    assert "read_file(" in result
    assert "return a - b" not in result


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([READ], id="read"),
        pytest.param([call("execute_command", command="cat calc.py")], id="cat"),
        pytest.param([READ, FIX, call("replace_in_file", path="calc.py", search="+ b", replace="+ 2")], id="edits"),
        pytest.param([READ, call("write_file", path="calc.py", content="y = 2\n")], id="own-write"),
        pytest.param([call("read_file", path="calc.py", start_line=n, end_line=n) for n in (1, 2)], id="ranges"),
    ],
)
async def test_a_file_that_was_seen_is_rewritten_at_once(rig, chat, steps):
    path = rig.write("calc.py", BUGGY)
    await chat.turn(*steps, REWRITE)
    assert path.read_text() == "x = 1\n"


async def test_an_attached_file_is_seen(rig, chat):
    path = rig.write("calc.py", BUGGY)
    await chat.turn(REWRITE, text="Rewrite @calc.py")
    assert path.read_text() == "x = 1\n"


async def test_a_write_that_drops_nothing_needs_no_read(rig, chat):
    path = rig.write("calc.py", BUGGY)
    await chat.tool("write_file", path="calc.py", content=f"# new\n{BUGGY}")
    assert path.read_text() == f"# new\n{BUGGY}"


async def test_a_line_that_was_added_later_is_not_seen_by_reading_another_range(rig, chat):
    path = rig.write("calc.py", BUGGY)
    await chat.turn(READ)
    path.write_text(f"{BUGGY}mine = 1\n")
    await chat.turn(call("read_file", path="calc.py", end_line=1), REWRITE)
    assert path.read_text() == f"{BUGGY}mine = 1\n"


async def test_what_a_compaction_left_out_is_no_longer_seen(rig, chat):
    path = rig.write("calc.py", BIG[:6000])
    await chat.turn(READ)
    await chat.turn(say("Yes."))
    assert "Compacted" in await chat.response("/compact", say("A file was read."))
    await chat.turn(REWRITE)
    assert path.read_text() == BIG[:6000]


async def test_what_a_subagent_read_is_not_seen_by_the_chat(rig, chat):
    path = rig.write("calc.py", BUGGY)
    request = await chat.turn(call("delegate_task", task="What is in calc.py?"), READ, say("A sum."), REWRITE)
    assert "A sum." in request.results[0]
    assert path.read_text() == BUGGY
