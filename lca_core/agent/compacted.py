"""The conversation as a model sees it after a compaction. The stored one is never changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lca_core.protocol.messages import AssistantMessage, Message, ToolResult, UserMessage
from lca_core.protocol.text import shorten
from lca_core.storage.records import Compaction

_WORTH_CLEARING = 200
_CLEARED = "[This old output was left out to save room. Call the tool again if you need it.]"


def view(messages: Sequence[Message], compaction: Compaction) -> list[Message]:
    """What stands for the first `compaction.end` messages."""
    made: list[Message] = [m for m in messages[: compaction.start] if isinstance(m, UserMessage) and m.topic]
    made += [UserMessage(compaction.summary, note=True)] * bool(compaction.summary)
    for index in range(compaction.start, min(compaction.end, len(messages))):
        message = messages[index]
        if index < compaction.cleared:
            message = cleared(message)
        elif compaction.cap and isinstance(message, ToolResult):
            message = replace(message, text=shorten(message.text, compaction.cap))
        elif compaction.cap and isinstance(message, UserMessage):
            message = _with_attachments_cut(message, compaction.cap)
        made.append(message)
    return made


def cleared(message: Message) -> Message:
    """Without the bulk that a tool can bring back: its output, and what the model wrote to a file."""
    if isinstance(message, ToolResult) and len(message.text) > _WORTH_CLEARING:
        return replace(message, text=_CLEARED)
    if isinstance(message, UserMessage):
        return _with_attachments_cut(message, _WORTH_CLEARING)
    if isinstance(message, AssistantMessage) and message.calls:
        calls = (replace(call, arguments={k: _brief(v) for k, v in call.arguments.items()}) for call in message.calls)
        return replace(message, calls=tuple(calls))
    return message


def _with_attachments_cut(message: UserMessage, most: int) -> UserMessage:
    return replace(message, attachments=tuple(replace(a, text=shorten(a.text, most)) for a in message.attachments))


def _brief(value: Any) -> Any:
    return shorten(value, _WORTH_CLEARING) if isinstance(value, str) and len(value) > 4 * _WORTH_CLEARING else value
