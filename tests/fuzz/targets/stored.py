"""Files that LCA, or its relatives, wrote."""

import json
import shutil
from pathlib import Path

from lca_core.agent import compacted
from lca_core.config.home import lca_home, private_folder
from lca_core.frontends import export
from lca_core.guards import audit
from lca_core.llm.history import HistoryRepairer
from lca_core.llm.local import gguf
from lca_core.protocol import events
from lca_core.protocol.errors import StorageError, UsageError
from lca_core.protocol.messages import UserMessage, text_with_attachments
from lca_core.storage import sessions
from tests.fuzz.target import APART, JSON_WORDS, attempt, target

SESSION = (Path(__file__).parents[2] / "samples" / "session-v1.jsonl").read_bytes()
AUDIT = Path(__file__).parents[2] / "samples" / "audit-v1"
CALL = {"id": "a", "function": {"name": "read_file", "arguments": '{"path": "a"}'}}
HISTORY = [
    {"role": "user", "content": [{"text": "Hi"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "content": "x"},
]


def opened(name, data):
    """Whatever opens can be listed, shown and sent on."""
    (private_folder("sessions") / name).write_bytes(data)
    sessions._summary.cache_clear()  # Two inputs may have the same size and time.
    listed = sessions.list_summaries()
    if journal := attempt(sessions.open_journal, "any", Path.cwd(), refusal=StorageError):
        assert listed or not data
        contents = journal.contents
        export.markdown(contents.title, map(events.to_json, contents.shown_events))
        json.dumps(events.to_json(contents.total_usage), allow_nan=False)
        for made in contents.compactions[-1:]:
            compacted.view(contents.messages, made)
        for message in HistoryRepairer().repair(contents.messages):
            assert isinstance(text_with_attachments(message) if isinstance(message, UserMessage) else message.text, str)
    return journal


@target([SESSION], [*JSON_WORDS, '"user"', '"event"', '"rewind"', '"tool"', '"usage"', '"team"', '"findings"'])
def session_file(data):
    # No damage costs a record that comes after it.
    if journal := opened("any.jsonl", data + b'\n{"type":"user","text":"Last"}\n'):
        assert journal.contents.messages[-1].text == "Last"


@target([json.dumps({"title": "Old", "updatedAt": 1700000000000, "history": HISTORY})], JSON_WORDS)
def extension_session(data):
    opened("any.json", data)


@target(
    [gguf.encode_header({"name": "a", "size": 3, "scale": 0.5, "tokens": ["x", "y"], "kinds": [1, 2]}, [])],
    [b"\xff" * 8, b"\x09\0\0\0", b"\x08\0\0\0", b"\x01", b"\x7f"],
)
def model_file(data):
    Path("any.gguf").write_bytes(data)
    found = attempt(gguf.read_metadata, Path("any.gguf"), refusal=UsageError) or {}
    assert all(isinstance(value, str | int | float) for value in found.values())


@target(
    [(AUDIT / "audit.head").read_bytes() + APART.encode() + (AUDIT / "audit/000001.jsonl").read_bytes()], JSON_WORDS
)
def audit_log(data):
    head, _, log = data.partition(APART.encode())
    shutil.rmtree(private_folder("audit"))
    (private_folder("audit") / "000001.jsonl").write_bytes(log)
    (lca_home() / "audit.head").write_bytes(head)
    if before := attempt(audit.verify, refusal=StorageError):
        # No damage stops LCA from working, and a new record never hides any.
        audit.AuditLog().record("next")
        assert audit.verify().problem or not before.problem
