"""Searching what was said in saved sessions."""

import json
from threading import Event

import pytest

from lca_core.protocol.events import ToolEnded
from lca_core.protocol.messages import AssistantMessage, Attachment, UserMessage
from lca_core.storage import records, sessions
from lca_core.storage.journal import Journal, sessions_folder
from lca_core.storage.session_search import SessionSearch


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LCA_HOME", str(tmp_path / "lca"))


def reply(text, **fields):
    return records.assistant_record(AssistantMessage(text, **fields))


def save(title, *chat):
    journal = Journal(records.SessionHeader(title, "/project"))
    for record in (records.title_record(title), *chat):
        journal.append(record)
    sessions.make_newest(journal)
    return journal


def find(query, search=None):
    matches = (search or SessionSearch()).search(sessions.list_summaries(), query, Event())
    return [(match.summary.title, match.excerpt) for match in matches]


def test_titles_come_first_then_phrases_then_words():
    save("Pear jam", reply("Boil it."))
    save("Phrase", reply("First line.\nNow make the pear\njam, and " + "stir " * 30))
    save("Words", records.user_record(UserMessage("A jam?")), reply("Of a PEAR."))
    save("Jam", reply("pears"))
    save("Neither", reply("pear"))
    assert find("pear Jam") == [
        ("Pear jam", ""),
        ("Phrase", "…make the pear jam, and" + " stir" * 10 + "…"),
        ("Jam", "pears"),
        ("Words", "Of a PEAR."),
    ]


def test_only_what_the_user_and_the_model_said_counts():
    save(
        "Chat",
        records.turn_record(1),
        records.user_record(UserMessage("template", typed="/typed", attachments=(Attachment("a", "attached"),))),
        reply("answer", reasoning="thought"),
        records.tool_result_record("printed", ToolEnded("1", "read_file", "Read", "ok")),
        records.note_record("noted"),
        records.turn_record(2),
        reply("rewound"),
        records.rewind_record(2),
    )
    words = ["/typed", "answer", "template", "attached", "thought", "printed", "noted", "rewound", "assistant"]
    assert [word for word in words if find(word)] == ["/typed", "answer"]


@pytest.mark.parametrize("query", ["éCOLE", "привет", "日本", '"a\\b"', "f(x)*["])
def test_a_query_is_plain_text_in_any_case(query):
    said = 'École ПРИВЕТ 日本語 "a\\b" f(x)*[ \ud83d'
    save("Chat", reply(said))
    ((_, excerpt),) = find(query)
    assert query.lower() in excerpt.lower()


def test_a_session_that_grows_is_read_again():
    search = SessionSearch()
    journal = save("Chat", reply("apples"))
    assert find("quince", search) == []
    journal.append(reply("quince"))
    assert find("quince", search) == [("Chat", "quince")]


def test_damaged_newer_and_the_extensions_sessions():
    journal = save("Damaged")
    journal.path.write_bytes(journal.path.read_bytes() + b'{"type":"user","text":7}\n[\xff\n')
    journal.append(reply("quince"))
    newer = '{"type":"session","version":99}\n{"type":"user","text":"quince"}\n'
    (sessions_folder() / "newer.jsonl").write_text(newer)
    theirs = {"title": "Theirs", "updatedAt": 1, "history": [{"role": "user", "content": "a quince"}]}
    (sessions_folder() / "theirs.json").write_text(json.dumps(theirs))
    assert find("quince") == [("Damaged", "quince"), ("Theirs", "a quince")]


def test_a_cancelled_search_stops():
    save("Chat")
    cancelled = Event()
    cancelled.set()
    assert SessionSearch().search(sessions.list_summaries(), "chat", cancelled) == []
