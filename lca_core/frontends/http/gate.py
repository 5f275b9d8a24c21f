"""What every request must pass before a route sees it: its Host, its Origin, the token and the size of its body."""

import asyncio
import hmac
import os
import secrets
from contextlib import suppress
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lca_core.config.home import private_folder, restrict, token_path, write_private
from lca_core.config.nesting import MAX_MESSAGE_DEPTH, is_too_deep
from lca_core.disk import decode_document, locked
from lca_core.protocol.errors import StorageError, describe_error

MAX_BODY = 1024 * 1024
_MOST_READ = 100 * MAX_BODY
_PASS_OVER_SECONDS = 0.5
_NAMES = ("127.0.0.1", "localhost")


def ensure_token() -> str:
    """Made on first use. Raises StorageError."""
    path = token_path()
    try:
        with locked(private_folder() / "server-token.lock"):
            with suppress(FileNotFoundError):
                restrict(path, 0o600)
                if token := decode_document(path.read_bytes()).strip():
                    return token
            write_private(Path(os.path.realpath(path)), (token := secrets.token_urlsafe(32)) + "\n")
            return token
    except OSError as error:
        raise StorageError(f"Cannot use {path}: {describe_error(error)}.", "Delete it to get a new token.") from error


class Gate:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token.encode()
        # A page that has pointed its own name at 127.0.0.1 still sends that name.
        self._hosts = {*_NAMES, *(f"{name}:{port}" for name in _NAMES)}
        self._origins = {f"http://{name}:{port}" for name in _NAMES}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, size, asked = bytearray(), 0, Headers(scope=scope)
        if refusal := self._objection(asked):
            await _pass_over(receive)
        # A client that is still sending when it is refused sees a reset, so what is a little too large is read.
        while not refusal and size <= _MOST_READ:
            if (message := await receive())["type"] != "http.request":
                return
            size += len(piece := message.get("body", b""))
            body += piece * (size <= MAX_BODY)
            if not message.get("more_body"):
                break
        refusal = _TOO_LARGE if size > MAX_BODY else refusal
        refusal = refusal or (_TOO_DEEP if is_too_deep(bytes(body)) else None)
        if refusal:
            headers = {"Connection": "close"} | ({"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else {})
            await JSONResponse({"error": refusal[1]}, refusal[0], headers)(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, again, send)

    def _objection(self, headers: Headers) -> tuple[int, str] | None:
        if headers.get("host", "").lower() not in self._hosts:
            return 403, "The Host header should name 127.0.0.1 or localhost."
        if not self._origins.issuperset(origin.lower() for origin in headers.getlist("origin")):
            return 403, "Requests from web pages are refused."
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if not hmac.compare_digest(given.strip().encode("latin-1"), self._token) or scheme.lower() != "bearer":
            return 401, "Send the token in server-token.txt, in LCA's folder, as `Authorization: Bearer TOKEN`."
        return _TOO_LARGE if int(headers.get("content-length", 0)) > _MOST_READ else None


async def _pass_over(receive: Receive) -> None:
    """Closing on a body that is still arriving would reset the connection, and the client never read why."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_PASS_OVER_SECONDS):
            while (await receive()).get("more_body"):
                pass


_TOO_DEEP = 400, f"A body nests at most {MAX_MESSAGE_DEPTH} levels deep."
_TOO_LARGE = 413, f"A body has at most {MAX_BODY // 2**20} MiB."
