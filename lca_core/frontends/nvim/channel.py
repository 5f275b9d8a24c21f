"""Messages to and from Lua. Both sides only notify, so neither ever waits on the other."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import Any

from lca_core.protocol import events
from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import Json

_MOST_IN_BATCH = 200
_JUST_NOW_SECONDS, _HOLD_SECONDS = 0.012, 0.04


class Channel:
    def __init__(self, loop: asyncio.AbstractEventLoop, deliver: Callable[[list[Json]], None]) -> None:
        self._loop = loop
        self._deliver = deliver
        self._queue: list[Json] = []
        self._held: asyncio.TimerHandle | None = None
        self._streamed_at = 0.0
        """When a batch last ended in a piece of a reply."""
        self._numbers = count(1)
        self._questions: dict[int, asyncio.Future[Json]] = {}

    def post(self, message: Json) -> None:
        """All that is posted in one turn of the event loop goes as one batch."""
        if not self._queue:
            self._loop.call_soon(self._flush)
        self._queue.append(message)
        self._release()

    def event(self, chat: int, event: events.Event) -> None:
        last = self._queue[-1] if self._queue else {}
        continues = last.get("chat") == chat and last["event"]["type"] == event.type
        if continues and isinstance(event, events.Text | events.Reasoning):
            last["event"]["text"] += event.text
            if not self._just_streamed():
                self._release()
        else:
            self.post({"kind": "event", "chat": chat, "event": events.to_json(event)})

    async def ask(self, question: str, **params: Any) -> Any:
        number = next(self._numbers)
        answer = self._questions[number] = self._loop.create_future()
        self.post({"kind": "question", "id": number, "name": question, "params": params})
        try:
            reply = await answer
        except asyncio.CancelledError:
            self.post({"kind": "withdrawn", "id": number})
            raise
        finally:
            del self._questions[number]
        if "error" in reply:
            raise ToolError(f"The editor failed: {reply['error']}")
        return reply.get("result")

    def answered(self, reply: Json) -> None:
        if (answer := self._questions.get(reply["id"])) and not answer.done():
            answer.set_result(reply)

    def _just_streamed(self) -> bool:
        return self._loop.time() - self._streamed_at < _JUST_NOW_SECONDS

    def _release(self) -> None:
        if self._held:
            self._held.cancel()
            self._held = None
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        is_piece = self._queue[-1].get("event", {}).get("type") in ("text", "reasoning")
        # Each batch costs Neovim a redraw, so a token on the heels of the last ones waits for the next.
        if is_piece and len(self._queue) == 1 and self._just_streamed():
            self._held = self._loop.call_later(_HOLD_SECONDS, self._release)
            return
        self._streamed_at = self._loop.time() if is_piece else 0
        queue, self._queue = self._queue, []
        for start in range(0, len(queue), _MOST_IN_BATCH):
            self._deliver(_without_none(queue[start : start + _MOST_IN_BATCH]))


def _without_none(value: Any) -> Any:
    """None would arrive as vim.NIL, which is true in Lua."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list | tuple) else value
