"""Undo, redo and named checkpoints when the files have changed since, or there is nothing to do."""

import shutil

import pytest

from lca_core.protocol.errors import LcaError
from tests.support.model_server import call


@pytest.fixture
def timeline(chat):
    return chat.session.timeline


async def run(chat, command):
    await chat.turn(call("execute_command", command=command))


async def test_a_project_without_history_has_nothing_to_undo_or_redo(timeline):
    for action in "undo", "redo":
        with pytest.raises(LcaError, match=f"nothing to {action}"):
            await getattr(timeline, action)()


async def test_a_name_is_taken_until_its_checkpoint_is_deleted(rig, timeline):
    path = rig.write("a.txt", "first")
    await timeline.checkpoint("save", "one")
    path.write_text("second")
    with pytest.raises(LcaError, match='"one" already'):
        await timeline.checkpoint("save", "one")
    with pytest.raises(LcaError, match="delete NAME"):
        await timeline.checkpoint("delete")
    await timeline.checkpoint("delete", "one")
    assert await timeline.checkpoint("list") == ["No checkpoint has been saved here."]
    await timeline.checkpoint("save", "one")
    await timeline.checkpoint("restore", "one")
    assert path.read_text() == "second"


@pytest.mark.parametrize("kind", ["binary", "link", "new"])
async def test_what_cannot_be_merged_is_a_conflict_and_stays(rig, chat, timeline, kind):
    path = rig.root / "thing"
    if kind == "link":
        path.symlink_to("first")
        await run(chat, "ln -sfn second thing")
        path.unlink()
        path.symlink_to("mine")
    else:
        if kind == "binary":
            path.write_bytes(b"\0\n1\n2\n3\n4\n")
        await run(chat, "echo end >> thing")
        path.write_bytes(b"mine\n" + path.read_bytes())
    with pytest.raises(LcaError, match="thing"):
        await timeline.undo()
    assert str(path.readlink()) == "mine" if kind == "link" else path.read_bytes().endswith(b"end\n")


async def test_a_deleted_file_comes_back_with_folders_that_have_since_gone(rig, chat, timeline):
    path = rig.write("a/b/c.txt", "kept")
    await chat.tool("delete_file", path="a/b/c.txt")
    shutil.rmtree(rig.root / "a")
    await timeline.undo()
    assert path.read_text() == "kept"


async def test_the_changes_name_what_is_deleted_or_is_no_text_and_a_stale_revert_is_refused(rig, chat, timeline):
    rig.write("gone.txt", "x\n")
    path = rig.write("a.txt", "old\n")
    await run(chat, r"rm gone.txt; printf '\0\1' > data.bin; echo new > a.txt")
    changes = await timeline.changes(chat.session.id, True)
    assert (changes.left_out, changes.notes) == (["data.bin"], {"gone.txt": "Deleted."})
    path.write_text("newer\n")
    with pytest.raises(LcaError, match="has changed since"):
        await timeline.revert(chat.session.id, True, "a.txt", "new\n", "old\n")
    assert path.read_text() == "newer\n"


async def test_a_chat_is_not_rewound_to_a_turn_that_it_lacks(chat):
    await chat.turn()
    with pytest.raises(LcaError, match="no longer part"):
        await chat.session.rewind(7)
    assert chat.session.turns() == [(1, "Go")]
