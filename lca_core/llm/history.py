"""Making any conversation one that a strict server accepts, whatever interrupted it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lca_core.llm.growth import Fold
from lca_core.protocol.messages import Message, ToolCall, ToolResult, UserMessage, text_with_attachments

_INTERRUPTED = "This call was interrupted, and may or may not have taken effect."
_VALID = re.compile(r"[\w-]{1,64}", re.ASCII)


class _Repaired(NamedTuple):
    messages: list[Message]
    ids: set[str]


class History:
    def __init__(self) -> None:
        self._earlier = Fold(_Repaired([], set()))

    def repaired(self, messages: Sequence[Message]) -> list[Message]:
        """It begins with the user, has no empty message, and each call has a valid name, its own id and one result.

        The repair of a message depends only on those before it, so a longer conversation repairs to a longer list.
        """
        return _extended(*self._earlier.split(messages, _extended)).messages


def _extended(earlier: _Repaired, messages: Sequence[Message]) -> _Repaired:
    result, used = earlier.messages.copy(), earlier.ids.copy()
    waiting: list[tuple[str, ToolCall]] = []

    def close_calls() -> None:
        result.extend(ToolResult(call.id, call.name, _INTERRUPTED, failed=True) for _, call in waiting)
        waiting.clear()

    for message in messages:
        if isinstance(message, ToolResult):
            for index, (stored_id, call) in enumerate(waiting):
                if stored_id == message.call_id:
                    del waiting[index]
                    result.append(message if call.id == stored_id else replace(message, call_id=call.id))
                    break
        elif isinstance(message, UserMessage):
            if message.text.strip():
                close_calls()
                whole = (
                    replace(message, text=text_with_attachments(message), attachments=())
                    if message.attachments
                    else message
                )
                result.append(whole)
        elif message.calls or message.text.strip():
            close_calls()
            if not result:
                result.append(UserMessage("Continue."))
            waiting += [(call.id, _valid(call, used)) for call in message.calls]
            calls = tuple(call for _, call in waiting)
            result.append(message if calls == message.calls else replace(message, calls=calls))
    close_calls()
    return _Repaired(result, used)


def _valid(call: ToolCall, used: set[str]) -> ToolCall:
    call_id = call.id if _VALID.fullmatch(call.id) else ""
    number = len(used)
    while not call_id or call_id in used:
        call_id, number = f"call_{number}", number + 1
    used.add(call_id)
    if call_id == call.id and _VALID.fullmatch(call.name):
        return call
    return replace(call, id=call_id, name=re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "unnamed")
