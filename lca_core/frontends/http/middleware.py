"""What every request must pass before a route sees it: its Host, its Origin, the token and the size of its body."""

import asyncio
import hmac
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lca_core.config.home import private_folder, restrict, token_path, write_private
from lca_core.config.nesting import MAX_MESSAGE_DEPTH, is_too_deep
from lca_core.disk import decode_document, locked
from lca_core.protocol.errors import StorageError, describe_error

_MAX_BODY_BYTES = 1024 * 1024
_MAX_READ_BYTES = 100 * _MAX_BODY_BYTES
"""A client that is still sending when it is refused sees a reset, so a body that is a little too large is read."""
_DISCARD_SECONDS = 0.5
_HOST_NAMES = ("127.0.0.1", "localhost")


class _Rejection(NamedTuple):
    status: int
    message: str

    def as_response(self) -> JSONResponse:
        headers = {"Connection": "close"}
        if self.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return JSONResponse({"error": self.message}, self.status, headers)


_WRONG_HOST = _Rejection(403, "The Host header should name 127.0.0.1 or localhost.")
_WRONG_ORIGIN = _Rejection(403, "Requests from web pages are refused.")
_WRONG_TOKEN = _Rejection(401, "Send the token in server-token.txt, in LCA's folder, as `Authorization: Bearer TOKEN`.")
_TOO_DEEP = _Rejection(400, f"A body nests at most {MAX_MESSAGE_DEPTH} levels deep.")
_TOO_LARGE = _Rejection(413, f"A body has at most {_MAX_BODY_BYTES // 2**20} MiB.")


def ensure_token() -> str:
    """Return the server's token, which is made on first use. Raises StorageError."""
    path = token_path()
    try:
        with locked(private_folder() / "server-token.lock"):
            token = ""
            with suppress(FileNotFoundError):
                restrict(path, 0o600)
                token = decode_document(path.read_bytes()).strip()
            if not token:
                token = secrets.token_urlsafe(32)
                write_private(Path(os.path.realpath(path)), token + "\n")
            return token
    except OSError as error:
        raise StorageError(f"Cannot use {path}: {describe_error(error)}.", "Delete it to get a new token.") from error


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token.encode()
        # A page that has pointed its own name at 127.0.0.1 still sends that name.
        self._hosts = {*_HOST_NAMES, *(f"{name}:{port}" for name in _HOST_NAMES)}
        self._origins = {f"http://{name}:{port}" for name in _HOST_NAMES}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = self._check_headers(Headers(scope=scope))
        if rejection:
            await _discard_body(receive)
            await rejection.as_response()(scope, receive, send)
            return
        body = await _read_body(receive)
        if isinstance(body, _Rejection):
            await body.as_response()(scope, receive, send)
        elif body is not None:
            await self._app(scope, _replay_body(body, receive), send)

    def _check_headers(self, headers: Headers) -> _Rejection | None:
        if headers.get("host", "").lower() not in self._hosts:
            return _WRONG_HOST
        if not self._origins.issuperset(origin.lower() for origin in headers.getlist("origin")):
            return _WRONG_ORIGIN
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if not hmac.compare_digest(token.strip().encode("latin-1"), self._token) or scheme.lower() != "bearer":
            return _WRONG_TOKEN
        if int(headers.get("content-length", 0)) > _MAX_READ_BYTES:
            return _TOO_LARGE
        return None


async def _read_body(receive: Receive) -> bytes | _Rejection | None:
    """Read a body, and check its size and its nesting. Return None if the client has disconnected."""
    buffer = bytearray()
    size = 0
    while size <= _MAX_READ_BYTES:
        message = await receive()
        if message["type"] != "http.request":
            return None
        chunk = message.get("body", b"")
        size += len(chunk)
        if size <= _MAX_BODY_BYTES:
            buffer += chunk
        if not message.get("more_body"):
            break
    if size > _MAX_BODY_BYTES:
        return _TOO_LARGE
    body = bytes(buffer)
    return _TOO_DEEP if is_too_deep(body) else body


def _replay_body(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that first gives the body that was already read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _discard_body(receive: Receive) -> None:
    """Read the body for a moment. Closing while it arrives would reset the connection, and hide the response."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DISCARD_SECONDS):
            while (await receive()).get("more_body"):
                pass
