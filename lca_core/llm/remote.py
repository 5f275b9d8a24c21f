"""HTTP through httpx: for every server but one that speaks it plainly on this machine."""

import ssl
from contextlib import AbstractAsyncContextManager

import httpcore
import httpx

from lca_core.llm.wire import Response


class Remote:
    failures: tuple[type[Exception], ...] = (httpx.HTTPError, httpx.InvalidURL, httpcore.NetworkError)

    def __init__(self, headers: dict[str, str], verify: ssl.SSLContext | bool, loopback: bool) -> None:
        # A client with its own transport ignores the proxy variables, which would capture loopback too.
        direct = httpx.AsyncHTTPTransport(verify=verify) if loopback else None
        self._client = httpx.AsyncClient(headers=headers, timeout=None, verify=verify, transport=direct)

    def send(self, url: str, body: bytes | None) -> AbstractAsyncContextManager[Response]:
        return self._client.stream("GET" if body is None else "POST", url, content=body)

    async def close(self) -> None:
        await self._client.aclose()
