"""Sessions of the LCA Code Agent extension for VS Code. Its files are only ever read."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lca_core.config.nesting import MAX_DEPTH, TooDeepError, load_json
from lca_core.disk import decode_document
from lca_core.protocol.errors import StorageError, describe_error
from lca_core.protocol.events import ToolEnded
from lca_core.protocol.messages import AssistantMessage, Json, ToolCall, UserMessage, new_call_id
from lca_core.storage import records


@dataclass(frozen=True, slots=True)
class ExtensionSession:
    title: str
    updated: int
    """Epoch milliseconds."""
    history: list[Any]


def read(path: Path) -> ExtensionSession:
    records.check_size(path)
    try:
        saved = load_json(decode_document(path.read_bytes()))
        updated = saved.get("updatedAt") or saved.get("createdAt") or path.stat().st_mtime * 1000
        return ExtensionSession(str(saved.get("title") or path.stem), int(updated), list(saved["history"]))
    except (OSError, *records.DAMAGE) as error:
        why = (
            describe_error(error)
            if isinstance(error, OSError | json.JSONDecodeError | TooDeepError)
            else "it holds no conversation"
        )
        raise StorageError(f"Cannot read the session {path}: {why}.", "It has been left as it is.") from error


def to_records(session: ExtensionSession) -> list[Json]:
    """Its system message is left out: LCA sends its own."""
    made = []
    calls: dict[str, ToolCall] = {}
    for message in session.history:
        match message:
            case {"role": "user"}:
                made.append(records.of_user(UserMessage(_text(message))))
            case {"role": "assistant"}:
                listed = message.get("tool_calls")
                found = tuple(_call(c) for c in listed if isinstance(c, dict)) if isinstance(listed, list) else ()
                calls = {call.id: call for call in found}
                made.append(records.of_assistant(AssistantMessage(_text(message), found)))
            case {"role": "tool", "tool_call_id": str(call_id)} if call := calls.get(call_id):
                subject = call.arguments.get("path") or call.arguments.get("command") or ""
                ended = ToolEnded(call.id, call.name, f"{call.name} {subject}".strip(), "ok", detail=_text(message))
                made.append(records.of_result(ended.detail, ended))
    return made


def _text(message: Json) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return str(content or "")


def _call(made: Json) -> ToolCall:
    function = made["function"] if isinstance(made.get("function"), dict) else {}
    arguments = function.get("arguments")
    try:
        arguments = load_json(arguments, MAX_DEPTH) if isinstance(arguments, str) else arguments
    except ValueError:
        arguments = None
    call_id = str(made.get("id") or new_call_id())
    return ToolCall(call_id, str(function.get("name") or ""), arguments if isinstance(arguments, dict) else {})
