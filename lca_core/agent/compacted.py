"""The conversation as a model sees it after a compaction. The stored one is never changed."""

from collections.abc import Sequence
from dataclasses import replace

from lca_core.protocol.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from lca_core.protocol.text import shorten
from lca_core.storage.records import Compaction

_KEPT_LENGTH = 200
_CLEARED = "[This old output was left out to save room. Call the tool again if you need it.]"


def view(messages: Sequence[Message], compaction: Compaction) -> list[Message]:
    """Return what stands for the first `compaction.end` messages."""
    visible = [_capped(note, compaction) for note in kept_notes(messages[: compaction.start])]
    if compaction.summary:
        visible.append(UserMessage(compaction.summary, note=True))
    for index in range(compaction.start, min(compaction.end, len(messages))):
        message = messages[index]
        if index < compaction.cleared:
            message = without_bulk(message)
        visible.append(_capped(message, compaction))
    return visible


def kept_notes(summarised: Sequence[Message]) -> list[Message]:
    """Pick the latest note on each topic, which no summary replaces."""
    notes = (message for message in summarised if isinstance(message, UserMessage) and message.topic)
    return list({note.topic: note for note in notes}.values())


def without_bulk(message: Message) -> Message:
    """Drop what a tool can bring back: its output, and what the model wrote to a file."""
    if isinstance(message, ToolResult):
        is_bulky = len(message.text) > _KEPT_LENGTH or message.images
        return replace(message, text=_CLEARED, images=()) if is_bulky else message
    if isinstance(message, UserMessage):
        return _with_short_attachments(message, _KEPT_LENGTH)
    calls = (_with_short_arguments(call, _KEPT_LENGTH, longer_than=4 * _KEPT_LENGTH) for call in message.calls)
    return replace(message, calls=tuple(calls))


def _capped(message: Message, compaction: Compaction) -> Message:
    """Cut each long part. The user's own words stay whole."""
    cap = compaction.cap
    if isinstance(message, UserMessage) and message.note and compaction.note_cap:
        message = replace(message, text=shorten(message.text, compaction.note_cap))
    if not cap:
        return message
    if isinstance(message, UserMessage):
        return _with_short_attachments(message, cap)
    if isinstance(message, AssistantMessage):
        calls = tuple(_with_short_arguments(call, cap, longer_than=cap) for call in message.calls)
        # Reasoning goes back whole or not at all.
        message = replace(message, calls=calls, opaque={} if len(message.reasoning) > cap else message.opaque)
    return replace(message, text=shorten(message.text, cap))


def _with_short_attachments(message: UserMessage, limit: int) -> UserMessage:
    attachments = (replace(attachment, text=shorten(attachment.text, limit)) for attachment in message.attachments)
    return replace(message, attachments=tuple(attachments))


def _with_short_arguments(call: ToolCall, limit: int, longer_than: int) -> ToolCall:
    shortened = {
        name: shorten(value, limit)
        for name, value in call.arguments.items()
        if isinstance(value, str) and len(value) > longer_than
    }
    return replace(call, arguments=call.arguments | shortened)
