"""Making any conversation one that a strict server accepts, whatever interrupted it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lca_core.protocol.messages import (
    AssistantMessage,
    Message,
    ToolCall,
    ToolResult,
    UserMessage,
    text_with_attachments,
)

_INTERRUPTED = "This call was interrupted, and may or may not have taken effect."
_VALID_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)


def repair_history(messages: Sequence[Message]) -> list[Message]:
    """Make it begin with the user and have no empty message, and give each call a valid name, its own id and a result.

    The repair of a message depends only on those before it, so a longer conversation repairs to a longer list.
    """
    repair = _Repair()
    for message in messages:
        if isinstance(message, ToolResult):
            repair.add_result(message)
        elif isinstance(message, UserMessage):
            repair.add_user(message)
        else:
            repair.add_assistant(message)
    repair.close_open_calls()
    return repair.messages


def without_images(message: Message) -> Message:
    """Replace a message's images with a remark, for a model that takes none."""
    if not isinstance(message, UserMessage) or not message.images:
        return message
    names = ", ".join(image.name for image in message.images)
    return replace(message, text=f"{message.text}\n\n[You cannot see images, so this was left out: {names}]", images=())


class _Repair:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._used_ids: set[str] = set()
        self._open_calls: list[tuple[str, ToolCall]] = []
        """The calls that have no result yet, each with the id that its stored result will name."""

    def add_user(self, message: UserMessage) -> None:
        if not message.text.strip():
            return
        self.close_open_calls()
        if message.attachments:
            message = replace(message, text=text_with_attachments(message), attachments=())
        self.messages.append(message)

    def add_assistant(self, message: AssistantMessage) -> None:
        if not message.calls and not message.text.strip():
            return
        self.close_open_calls()
        if not self.messages:
            self.messages.append(UserMessage("Continue."))
        self._open_calls = [(call.id, self._with_valid_names(call)) for call in message.calls]
        calls = tuple(call for _, call in self._open_calls)
        self.messages.append(message if calls == message.calls else replace(message, calls=calls))

    def add_result(self, result: ToolResult) -> None:
        """Add it if its call is open, and else drop it."""
        for index, (stored_id, call) in enumerate(self._open_calls):
            if stored_id == result.call_id:
                del self._open_calls[index]
                self.messages.append(result if call.id == stored_id else replace(result, call_id=call.id))
                return

    def close_open_calls(self) -> None:
        for _, call in self._open_calls:
            self.messages.append(ToolResult(call.id, call.name, _INTERRUPTED, failed=True))
        self._open_calls = []

    def _with_valid_names(self, call: ToolCall) -> ToolCall:
        call_id = call.id if _VALID_NAME.fullmatch(call.id) else ""
        number = len(self._used_ids)
        while not call_id or call_id in self._used_ids:
            call_id = f"call_{number}"
            number += 1
        self._used_ids.add(call_id)
        if call_id == call.id and _VALID_NAME.fullmatch(call.name):
            return call
        name = re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64]
        return replace(call, id=call_id, name=name or "unnamed")
