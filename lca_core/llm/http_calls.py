"""One HTTP request to a model's server: its deadlines, its size limits and its failures."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any

from lca_core.config.endpoint import Endpoint
from lca_core.config.nesting import load_json
from lca_core.llm import failures
from lca_core.llm.parsing.draft import MAX_REPLY_CHARACTERS, PartialReply, ReplyTooLongError
from lca_core.llm.sse import EventSplitter
from lca_core.protocol.errors import ProviderError
from lca_core.protocol.messages import Json

if TYPE_CHECKING:
    from lca_core.llm.formats.base import HttpResponse, WireFormat

MAX_REPLY_BYTES = 64 * 1024 * 1024
"""On the wire, where a token takes some 250 bytes."""
LOCAL_TIMEOUT_FACTOR = 15
"""How many times the timeout a local server gets for its first token: it may be loading or reading."""
KEEP_ALIVE_TIMEOUT_FACTOR = 15
"""How many times the timeout a server may only keep the line open: its model may be reasoning in private."""

_FRAME_SECONDS = 0.02
_BUFFERED_READ_SECONDS = 0.0005
"""A chunk that comes sooner than this was there already."""
_AFTER_END_SECONDS = 5.0
_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError)


class JsonCall:
    """A GET for some JSON, or with a body a POST."""

    def __init__(self, wire: "WireFormat", path: str, body: Json | None, seconds: float) -> None:
        self.path = path
        self._wire = wire
        self._body = body
        self._seconds = seconds

    async def send(self, endpoint: Endpoint) -> Any:
        """Return the parsed reply. Raises ProviderError."""
        sending = self._wire.send(endpoint.url_for(self.path), self._body)
        async with _checked(sending, self._wire, endpoint, _ReadDeadline(self._seconds)) as response:
            data = await _read_body(response, endpoint)
        try:
            payload = load_json(data)
        except _WRONG_SHAPE as error:
            raise failures.unreadable(endpoint, data, error) from None
        if isinstance(payload, dict) and payload.get("error"):
            raise failures.reported(endpoint, payload)
        return payload


class ChatCall:
    """A chat request. Its reply is decoded into `draft` as it arrives, whether it is streamed or not."""

    def __init__(self, wire: "WireFormat", body: Json, draft: PartialReply, seconds: float) -> None:
        """Prepare the request. `seconds` is how long the server may be silent."""
        self.path = wire.chat_path
        self._wire = wire
        self._body = body
        self._draft = draft
        self._seconds = seconds

    async def send(self, endpoint: Endpoint) -> None:
        """Fill in the draft. Raises ProviderError."""
        deadline = _ReadDeadline(self._seconds * LOCAL_TIMEOUT_FACTOR if endpoint.is_local else self._seconds)
        parser = _BodyParser(self._wire, endpoint, self._draft)
        sending = self._wire.send_chat(endpoint.url_for(self.path), self._body)
        try:
            async with _checked(sending, self._wire, endpoint, deadline) as response:
                await self._read_stream(response, parser, deadline, endpoint)
            parser.finish()
        except ProviderError:
            # A whole reply stands, even if the server then drops the connection or never closes the body.
            if not self._draft.ended:
                raise

    async def _read_stream(
        self, response: "HttpResponse", parser: "_BodyParser", deadline: "_ReadDeadline", endpoint: Endpoint
    ) -> None:
        draft = self._draft
        now = asyncio.get_running_loop().time
        max_stall = self._seconds * KEEP_ALIVE_TIMEOUT_FACTOR
        read_at = advanced_at = now()
        async for chunk in response.aiter_bytes():
            had_to_wait = now() - read_at > _BUFFERED_READ_SECONDS
            had_ended = draft.ended
            pieces_before = draft.pieces
            parser.feed(chunk)
            has_advanced = draft.pieces > pieces_before
            if draft.ended:
                deadline.seconds = _AFTER_END_SECONDS
            elif draft.pieces:
                deadline.seconds = self._seconds
            if had_to_wait and has_advanced and not draft.ended:
                # Waking for every token costs more than all else. What arrives meanwhile is read in one go.
                await asyncio.sleep(_FRAME_SECONDS)
            read_at = now()
            if has_advanced:
                advanced_at = read_at
            elif read_at - advanced_at > max_stall:
                raise failures.stalled(endpoint, max_stall)
            if not had_ended:
                deadline.restart(read_at)


class _BodyParser:
    """Hands a reply's bytes to its format's decoder: event by event, or whole if they turn out to be no stream."""

    def __init__(self, wire: "WireFormat", endpoint: Endpoint, draft: PartialReply) -> None:
        self._endpoint = endpoint
        self._draft = draft
        self._decoder = wire.decoder(draft)
        self._splitter = EventSplitter()
        self._chunks: list[bytes] = []
        self._is_stream = False
        self._size = 0

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        _check_size(self._size, self._endpoint)
        if not self._is_stream:
            self._chunks.append(chunk)
        self._decode_events(self._splitter.feed(chunk))

    def finish(self) -> None:
        self._decode_events(self._splitter.finish())
        body = b"" if self._is_stream else b"".join(self._chunks).strip()
        if body:
            self._decode(body, self._decoder.add_body)
        elif not self._draft.ended:
            raise failures.dropped(self._endpoint)

    def _decode_events(self, events: list[bytes]) -> None:
        for data in events:
            self._is_stream = True
            self._decode(data, self._decoder.add_event)

    def _decode(self, data: bytes, add: Callable[[Json], None]) -> None:
        if data == b"[DONE]":
            self._draft.ended = True
            return
        try:
            payload = load_json(data.decode(errors="replace"), strict=False) if data else None
            if not payload:
                return
            if payload.get("error") or payload.get("object") == "error":
                raise failures.reported(self._endpoint, payload)
            add(payload)
        except ReplyTooLongError:
            raise failures.too_long(self._endpoint, f"{MAX_REPLY_CHARACTERS:,} characters") from None
        except _WRONG_SHAPE as error:
            raise failures.unreadable(self._endpoint, data, error) from None


class _ReadDeadline:
    """How long the server may stay silent from now on."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.timeout = asyncio.timeout(seconds)

    def restart(self, now: float) -> None:
        # Moving a timer for every token is measurable, and a hundredth of the timeout does not matter.
        if abs(now + self.seconds - (self.timeout.when() or 0)) > self.seconds / 100:
            self.timeout.reschedule(now + self.seconds)


@asynccontextmanager
async def _checked(
    sending: "AbstractAsyncContextManager[HttpResponse]",
    wire: "WireFormat",
    endpoint: Endpoint,
    deadline: _ReadDeadline,
) -> AsyncIterator["HttpResponse"]:
    """Give a successful response. Every failure, also while its body is read, becomes a ProviderError here."""
    transport_errors: tuple[type[Exception], ...] = (*wire.transport_errors, OSError, UnicodeError)
    has_response = False
    try:
        async with deadline.timeout, sending as response:
            has_response = True
            if response.status_code >= 300:
                raise await _refusal(response, endpoint)
            yield response
    except TimeoutError:
        raise failures.timed_out(endpoint, deadline.seconds) from None
    except transport_errors as error:
        raise failures.unreachable(endpoint, error, has_response) from error


async def _refusal(response: "HttpResponse", endpoint: Endpoint) -> ProviderError:
    location = response.headers.get("location")
    text = f"moved to {location}" if location else failures.message_in(await _read_body(response, endpoint))
    return failures.refused(endpoint, response.status_code, text, response.headers)


async def _read_body(response: "HttpResponse", endpoint: Endpoint) -> bytes:
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        _check_size(len(data), endpoint)
    return bytes(data)


def _check_size(size: int, endpoint: Endpoint) -> None:
    if size > MAX_REPLY_BYTES:
        raise failures.too_long(endpoint, f"{MAX_REPLY_BYTES // 2**20} MiB")
