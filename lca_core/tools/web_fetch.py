"""One GET, within limits of size and time, that never leaves the host that was asked."""

import asyncio
import re

import httpx

from lca_core.config.endpoint import is_loopback
from lca_core.protocol.errors import ToolError, describe_error
from lca_core.tools.web_text import html_to_text

MAX_BYTES = 2 * 1024 * 1024
_SECONDS = 20
_MOST_REDIRECTS = 5
_HEADERS = {"User-Agent": "lca", "Accept": "text/html, text/*, application/json", "Accept-Encoding": "gzip"}
_TEXT = re.compile(r"text/|application/(?:.*(?:json|xml|javascript|yaml|toml))|$")
_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)


async def fetch(url: str) -> tuple[str, bool]:
    """Its text, and whether that was cut. Raises ToolError."""
    host = "The server"
    try:
        host = (address := httpx.URL(url)).host
        client = await asyncio.to_thread(_client, url)
        async with asyncio.timeout(_SECONDS), client:
            for _ in range(_MOST_REDIRECTS + 1):
                async with client.stream("GET", address) as response:
                    if not response.has_redirect_location:
                        return await _text(response)
                    address = _redirected(address, address.join(response.headers["location"]))
    except TimeoutError:
        raise ToolError(f"{host} did not finish answering in {_SECONDS} s.", "Try again later.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
        raise ToolError(
            f"{host} could not be read: {describe_error(error)}.", "Check the address, and any proxy."
        ) from error
    raise ToolError(f"{host} redirects more than {_MOST_REDIRECTS} times.")


def _client(url: str) -> httpx.AsyncClient:
    return httpx.AsyncClient(headers=_HEADERS, timeout=None, follow_redirects=False, trust_env=not is_loopback(url))


def _redirected(old: httpx.URL, new: httpx.URL) -> httpx.URL:
    if (new.host, new.port, new.userinfo) != (old.host, old.port, old.userinfo) or new.scheme not in (
        old.scheme,
        "https",
    ):
        raise ToolError(f"It redirects elsewhere, to {str(new)[:500]}", "Ask for that address if you want it.")
    return new


async def _text(response: httpx.Response) -> tuple[str, bool]:
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not response.is_success:
        raise ToolError(f"{response.url.host} answered {response.status_code} {response.reason_phrase[:80]}.")
    # Layers of compression could fill the memory from a single read.
    if not _TEXT.match(kind) or response.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise ToolError(f"That is not text that LCA can read, but {kind[:80] or 'compressed data'}.")
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > MAX_BYTES:
            break
    declared = _CHARSET.search(data[:2048])
    charset = response.charset_encoding or (declared[1].decode() if declared else "utf-8")
    try:
        text = data[:MAX_BYTES].decode(charset, "replace")
    except (LookupError, ValueError):
        text = data[:MAX_BYTES].decode(errors="replace")
    if "\0" in text:
        raise ToolError("That is not text, but binary data.")
    if "html" in kind or (not kind and text.lstrip().startswith("<")):
        text = await asyncio.to_thread(html_to_text, text, str(response.url.copy_with(userinfo=b"")))
    return text, len(data) > MAX_BYTES
