"""Session files: every format version, and every way in which one gets damaged."""

import json
from pathlib import Path

import pytest

from lca_core.protocol.errors import StorageError, UsageError
from lca_core.protocol.events import Notice
from lca_core.protocol.messages import UserMessage
from lca_core.storage import log, records, sessions

SAMPLE = (Path(__file__).parents[1] / "samples/session-v1.jsonl").read_bytes()


@pytest.fixture
def path(lca_home):
    (lca_home / "sessions").mkdir()
    return lca_home / "sessions/s.jsonl"


def reopen():
    return sessions.open_journal("s", Path("/project"))


def test_format_1_opens_whole(path):
    path.write_bytes(SAMPLE)
    journal = reopen()
    contents = journal.contents
    assert (journal.damaged_lines, contents.title, contents.mode, contents.memory) == (
        0,
        "Renamed",
        "plan",
        "Use tabs.",
    )
    user, assistant, read, failed, note = contents.messages
    assert (user.typed, assistant.calls[0].arguments, read.text) == ("/mend add", {"path": "calc.py"}, "x = 1\n")
    assert note.text == "Undone." and [turn.number for turn in contents.turns] == [1] and contents.last_turn == 2
    assert note.topic == "map" and contents.seen == {"/project/calc.py": "0123456789abcdef"}
    assert failed.failed and assistant.opaque and len(contents.shown_events) == 12 and user.attachments[0].text == "y"
    assert (user.images[0].data, contents.choices["model"]["model"], contents.total_usage.input) == (
        "iVBORw0K",
        "m",
        900,
    )
    assert [compaction.summary for compaction in contents.compactions] == ["So far."]
    assert [summary.title for summary in sessions.list_summaries(Path("/project"))] == ["Renamed"]


def test_a_file_cut_anywhere_opens_and_takes_more(path):
    for size in range(1, len(SAMPLE), 13):
        path.write_bytes(SAMPLE[:size])
        before = reopen()
        before.append(records.user_record(UserMessage("more")))
        assert reopen().contents.messages == before.contents.messages
        assert path.read_bytes().startswith(SAMPLE[:size])


@pytest.mark.parametrize(
    "event",
    [
        {"type": "usage", "input": 10**400},
        {"type": "usage", "cost": 10**400},
        {"type": "usage", "input": "1"},
        {"type": "turn_ended", "reason": "finished", "commands": [{"command": "make", "status": 2**63}]},
    ],
)
def test_an_event_with_an_unusable_number_is_skipped_and_counted(path, event):
    path.write_bytes(SAMPLE)
    undamaged = reopen()
    path.write_bytes(SAMPLE + records.encode_record({"type": "event", "event": event}))
    journal = reopen()
    assert journal.damaged_lines == 1
    assert journal.contents == undamaged.contents


def test_undecodable_bytes_in_an_event_are_not_damage(path):
    notice = Notice("info", "caf\udce9")
    path.write_bytes(SAMPLE + records.encode_record(records.event_record(notice)))
    assert reopen().contents.shown_events[-1] == notice


def test_a_newer_format_is_refused_and_left_alone(path):
    newer = SAMPLE.replace(b'"version":1', b'"version":99')
    path.write_bytes(newer)
    with pytest.raises(StorageError, match="newer LCA"):
        reopen()
    assert path.read_bytes() == newer and "newer" in sessions.list_summaries()[0].title


async def test_a_file_deleted_under_its_chat_is_made_again(path):
    path.write_bytes(SAMPLE)
    journal = reopen()
    path.unlink()
    assert await journal.lock()
    with pytest.raises(UsageError, match="middle of a turn"):
        sessions.delete("s")
    journal.unlock()
    assert reopen().contents == journal.contents


def test_the_extensions_sessions_show_everywhere_and_both_branches_stay(path):
    extension_file = path.with_suffix(".json")
    saved = {"id": "s", "title": "Theirs", "updatedAt": 1000, "history": [{"role": "user", "content": "Hi"}]}
    extension_file.write_text(json.dumps(saved))
    path.with_name("junk.json").write_text("[1")
    sessions.rename(reopen(), "Ours")
    assert [summary.title for summary in sessions.list_summaries(Path("/other"))] == ["Ours"]
    extension_file.write_text(json.dumps(saved | {"updatedAt": 2000}))
    assert [summary.id for summary in sessions.list_summaries()] == ["s", "s.json"]
    with pytest.raises(UsageError, match="extension"):
        sessions.delete("s.json")


def test_the_log_is_bounded(lca_home):
    for number in range(500):
        log.LogFile(str).write(f"entry {number}", "x" * 100_000)
    assert sum(file.stat().st_size for file in (lca_home / "logs").iterdir()) <= 2 * log.MAX_BYTES
    assert "entry 499" in log.log_path().read_text()
