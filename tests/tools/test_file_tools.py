"""The file tools at their edges: wrong kinds of path, limits, and files that move under them."""

import os
import re

import pytest

from lca_core.environment.files.workspace import MAX_BYTES
from lca_core.protocol.editor import Buffer, Decision


def write_sparse_file(rig, name, size):
    path = rig.write(name, "")
    os.truncate(path, size)
    return path


def meanwhile(chat, action):
    """Do this while the user is being asked, and then approve."""

    async def approve(_):
        action()
        return Decision(True)

    chat.approve = approve


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("read_file", {"path": "src"}, "src is a folder"),
        ("read_file", {"path": "empty"}, "The file is empty"),
        ("read_file", {"path": "src/a.txt", "start_line": 3}, "has 2 lines, numbered from 1"),
        ("read_file", {"path": "src/a.txt/b"}, "Cannot read src/a.txt/b"),
        ("read_file", {"path": "huge"}, "limit of 32 MiB"),
        ("read_file", {"path": "output:0123abcd"}, "no stored output"),
        ("read_file", {"path": "output:../setup"}, "no stored output"),
        ("list_files", {"path": "gone"}, "gone does not exist"),
        ("list_files", {"path": "src/a.txt"}, "is a file; use read_file"),
        ("replace_in_file", {"path": "binary", "search": "PNG", "replace": "GIF"}, "binary file"),
        ("grep", {"pattern": "x" * 2001}, "1 to 2,000 characters"),
        ("grep", {"pattern": "one", "path": "gone"}, "gone does not exist"),
        ("grep", {"pattern": "(a{99}){99}"}, "repeat counts are too large"),
    ],
)
async def test_a_call_that_cannot_be_served_says_why(rig, chat, tool, arguments, told):
    for name, content in {"src/a.txt": "one\ntwo\n", "empty": "", "binary": b"\x89PNG\r\n\x1a\n\0\0"}.items():
        rig.write(name, content)
    write_sparse_file(rig, "huge", MAX_BYTES + 1)
    assert told in await chat.tool(tool, **arguments)
    assert not chat.asked


async def test_grep_keeps_to_one_file_and_stops_at_its_limit(rig, chat):
    rig.write("a.txt", "x\n" * 1001)
    rig.write("b.txt", "y\nx\n")
    assert await chat.tool("grep", pattern="x", path="b.txt") == "b.txt:2: x"
    found = await chat.tool("grep", pattern="x", path="a.txt")
    assert found.endswith("a.txt:1000: x\n[Stopped at 1,000 matches. Narrow the search.]")


async def test_a_long_listing_is_cut_and_says_so(rig, chat):
    for number in range(5001):
        (rig.root / str(number)).touch()
    assert "Only the 5,000 entries nearest the top" in await chat.tool("list_files")


async def test_storing_long_output_drops_what_has_expired(rig, chat):
    rig.write("long.txt", "word " * 20_000)

    async def handle():
        return re.search(r"output:(\w+)", await chat.tool("read_file", path="long.txt"))[1]

    old = await handle()
    recent = await handle()
    os.utime(rig.home / f".lca/outputs/{old}.txt", (0, 0))
    newest = await handle()
    assert {path.stem for path in (rig.home / ".lca/outputs").iterdir()} == {recent, newest}


async def test_a_folder_that_gained_a_file_during_review_is_not_deleted(rig, chat):
    shown = rig.write("old/a.txt", "a")
    meanwhile(chat, lambda: rig.write("old/unseen.txt", "b"))
    assert "Nothing was deleted" in await chat.tool("delete_file", path="old")
    assert shown.exists()
    assert shown.with_name("unseen.txt").exists()


@pytest.mark.parametrize("doomed", ["data", "data/big"])
async def test_a_very_large_file_is_deleted_and_comes_back(rig, chat, doomed):
    path = write_sparse_file(rig, "data/big", MAX_BYTES + 1)
    await chat.tool("delete_file", path=doomed)
    assert not (rig.root / doomed).exists()
    await chat.response("/undo")
    assert path.stat().st_size == MAX_BYTES + 1


async def test_a_folder_that_holds_a_hidden_file_is_not_deleted(rig, chat):
    hidden = rig.write("conf/private.txt", "x")
    rig.configure(sandbox={"hidden": [str(hidden)]})
    assert "off limits" in await chat.tool("delete_file", path="conf")
    assert hidden.exists()


async def test_a_file_that_appears_during_review_is_not_overwritten(rig, chat):
    meanwhile(chat, lambda: rig.write("new.txt", "the user's\n"))
    assert "changed while" in await chat.tool("write_file", path="new.txt", content="the model's\n")
    assert (rig.root / "new.txt").read_text() == "the user's\n"


@pytest.mark.parametrize(("refusals", "content"), [(2, "new\n"), (99, "old\n")])
async def test_a_write_is_tried_again_while_the_user_types_but_not_for_ever(rig, chat, refusals, content):
    path = rig.write("a.txt", "old\n")
    answers = [False] * refusals

    async def buffer(_):
        return Buffer(len(answers), None)

    async def begin_write(*_):
        return answers.pop() if answers else True

    chat.buffer = buffer
    chat.begin_write = begin_write
    told = await chat.tool("replace_in_file", path="a.txt", search="old", replace="new")
    assert path.read_text() == content
    assert ("keeps changing" in told) == (content == "old\n")
