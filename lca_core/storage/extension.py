"""Sessions of the LCA Code Agent extension for VS Code. LCA only reads its files."""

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


def read_session(path: Path) -> ExtensionSession:
    """Read one of the extension's session files. Raises StorageError."""
    records.check_size(path)
    try:
        saved = load_json(decode_document(path.read_bytes()))
        updated = saved.get("updatedAt") or saved.get("createdAt") or path.stat().st_mtime * 1000
        return ExtensionSession(str(saved.get("title") or path.stem), int(updated), list(saved["history"]))
    except (OSError, *records.DAMAGE_ERRORS) as error:
        if isinstance(error, OSError | json.JSONDecodeError | TooDeepError):
            reason = describe_error(error)
        else:
            reason = "it holds no conversation"
        raise StorageError(f"Cannot read the session {path}: {reason}.", "It has been left as it is.") from error


def to_records(session: ExtensionSession) -> list[Json]:
    """Convert the history to session records. The system message is left out, because LCA sends its own."""
    converted = []
    calls_by_id: dict[str, ToolCall] = {}
    for message in session.history:
        match message:
            case {"role": "user"}:
                converted.append(records.user_record(UserMessage(_message_text(message))))
            case {"role": "assistant"}:
                calls = _parse_calls(message.get("tool_calls"))
                calls_by_id = {call.id: call for call in calls}
                converted.append(records.assistant_record(AssistantMessage(_message_text(message), calls)))
            case {"role": "tool", "tool_call_id": str(call_id)} if call_id in calls_by_id:
                converted.append(_result_record(calls_by_id[call_id], _message_text(message)))
    return converted


def _result_record(call: ToolCall, text: str) -> Json:
    subject = call.arguments.get("path") or call.arguments.get("command") or ""
    title = f"{call.name} {subject}".strip()
    return records.tool_result_record(text, ToolEnded(call.id, call.name, title, "ok", detail=text))


def _message_text(message: Json) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return str(content or "")


def _parse_calls(saved_calls: object) -> tuple[ToolCall, ...]:
    if not isinstance(saved_calls, list):
        return ()
    return tuple(_parse_call(saved) for saved in saved_calls if isinstance(saved, dict))


def _parse_call(saved: Json) -> ToolCall:
    function = saved.get("function")
    if not isinstance(function, dict):
        function = {}
    call_id = str(saved.get("id") or new_call_id())
    return ToolCall(call_id, str(function.get("name") or ""), _parse_arguments(function.get("arguments")))


def _parse_arguments(arguments: object) -> Json:
    if isinstance(arguments, str):
        try:
            arguments = load_json(arguments, MAX_DEPTH)
        except ValueError:
            return {}
    return arguments if isinstance(arguments, dict) else {}
