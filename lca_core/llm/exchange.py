"""One HTTP exchange with a model server: its deadlines, its pace and its failures."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from lca_core.config.endpoint import Endpoint
from lca_core.config.nesting import load_json
from lca_core.llm import failures
from lca_core.llm.parsing.draft import Draft
from lca_core.llm.sse import EventSplitter
from lca_core.llm.wire import Response, Wire
from lca_core.protocol.errors import ProviderError
from lca_core.protocol.messages import Json

MAX_REPLY_BYTES = 64 * 1024 * 1024
"""On the wire, where a token takes some 250 bytes."""
MAX_REPLY_CHARACTERS = 2_000_000
"""Of text and reasoning, all of which is drawn and stored."""
LOCAL_PATIENCE = 15
"""How many times the timeout a local server gets for its first token: it may be loading or reading."""
KEEP_ALIVE_PATIENCE = 15
"""How many times the timeout a server may only keep the line open: its model may be reasoning in private."""

_FRAME_SECONDS = 0.02
_WAITED_SECONDS = 0.0005
_AFTER_END_SECONDS = 5.0
_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError)


class Exchange:
    def __init__(self, wire: Wire, endpoint: Endpoint, first_seconds: float, seconds: float) -> None:
        self._wire = wire
        self._endpoint = endpoint
        self._allowed = first_seconds
        self._seconds = seconds
        self._deadline = asyncio.timeout(None)
        self._characters = 0

    async def fetch(self, path: str, body: Json | None = None) -> Any:
        """GET some JSON, or POST for it."""
        async with self._response(path, None if body is None else json.dumps(body).encode()) as response:
            data = await self._whole(response)
        try:
            found = load_json(data)
        except _WRONG_SHAPE as error:
            raise failures.unreadable(self._endpoint, data, error) from None
        if isinstance(found, dict) and found.get("error"):
            raise failures.reported(self._endpoint, found)
        return found

    async def chat(self, body: bytes, draft: Draft) -> None:
        """Send a request and fill in `draft`."""
        try:
            await self._read_reply(body, draft)
        except ProviderError:
            # A whole reply stands, even if the server then drops the connection or never closes the body.
            if not draft.ended:
                raise

    async def _read_reply(self, body: bytes, draft: Draft) -> None:
        decoder = self._wire.decoder(draft)
        loop = asyncio.get_running_loop()
        splitter = EventSplitter()
        unsplit: list[bytes] | None = []  # The body so far, until it proves to be a stream.
        received = shown = 0
        draft.on_text, draft.on_reasoning = map(self._bounded, (draft.on_text, draft.on_reasoning))
        async with self._response(self._wire.chat_path, body) as response:
            asked = advanced = loop.time()
            async for chunk in response.aiter_bytes():
                waited = loop.time() - asked > _WAITED_SECONDS
                received = self._counted(received + len(chunk))
                was_ended = draft.ended
                if unsplit is not None:
                    unsplit.append(chunk)
                for data in splitter.feed(chunk):
                    unsplit = None
                    self._decode(data, decoder.event, draft)
                before, shown = shown, draft.pieces
                if shown or draft.ended:
                    self._allowed = _AFTER_END_SECONDS if draft.ended else self._seconds
                if waited and shown > before and not draft.ended:
                    # Waking for every token costs more than all else. What arrives meanwhile is read in one go.
                    await asyncio.sleep(_FRAME_SECONDS)
                asked = loop.time()
                if shown > before:
                    advanced = asked
                elif asked - advanced > (longest := self._seconds * KEEP_ALIVE_PATIENCE):
                    raise failures.stalled(self._endpoint, longest)
                if not was_ended:
                    self._extend(asked)
        for data in splitter.finish():
            unsplit = None
            self._decode(data, decoder.event, draft)
        if unsplit is not None and (whole := b"".join(unsplit).strip()):
            self._decode(whole, decoder.whole, draft)
        elif not draft.ended:
            raise failures.dropped(self._endpoint)

    @asynccontextmanager
    async def _response(self, path: str, body: bytes | None) -> AsyncIterator[Response]:
        url, answered = self._endpoint.at(path), False
        broken: tuple[type[Exception], ...] = (*self._wire.failures, OSError, UnicodeError)
        try:
            async with asyncio.timeout(self._allowed) as self._deadline, self._wire.send(url, body) as response:
                answered = True
                if response.status_code >= 300:
                    moved = response.headers.get("location")
                    words = f"moved to {moved}" if moved else failures.message_in(await self._whole(response))
                    raise failures.refused(self._endpoint, response.status_code, words, response.headers)
                yield response
        except TimeoutError:
            raise failures.timed_out(self._endpoint, self._allowed) from None
        except broken as error:
            raise failures.unreachable(self._endpoint, error, answered) from error

    def _extend(self, now: float) -> None:
        # Moving a timer for every token is measurable, and a hundredth of the timeout does not matter.
        if abs(now + self._allowed - (self._deadline.when() or 0)) > self._allowed / 100:
            self._deadline.reschedule(now + self._allowed)

    def _bounded(self, take: Callable[[str], None]) -> Callable[[str], None]:
        def counting(text: str) -> None:
            self._characters += len(text)
            if self._characters > MAX_REPLY_CHARACTERS:
                raise failures.too_long(self._endpoint, f"{MAX_REPLY_CHARACTERS:,} characters")
            take(text)

        return counting

    async def _whole(self, response: Response) -> bytes:
        data = bytearray()
        async for chunk in response.aiter_bytes():
            data += chunk
            self._counted(len(data))
        return bytes(data)

    def _counted(self, size: int) -> int:
        if size > MAX_REPLY_BYTES:
            raise failures.too_long(self._endpoint, f"{MAX_REPLY_BYTES // 2**20} MiB")
        return size

    def _decode(self, data: bytes, take: Callable[..., None], draft: Draft) -> None:
        if data == b"[DONE]":
            draft.ended = True
            return
        try:
            if payload := data and load_json(data.decode(errors="replace"), strict=False):
                if payload.get("error") or payload.get("object") == "error":
                    raise failures.reported(self._endpoint, payload)
                take(payload)
        except _WRONG_SHAPE as error:
            raise failures.unreadable(self._endpoint, data, error) from None
