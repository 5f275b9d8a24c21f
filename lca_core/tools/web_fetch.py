"""One GET request, within limits of size and time, that follows no redirect to another host."""

import asyncio
import re

import httpx

from lca_core.config.proxies import transport_options
from lca_core.protocol.errors import ToolError, describe_error
from lca_core.tools.web_text import html_to_text

MAX_BYTES = 2 * 1024 * 1024
_TIMEOUT_SECONDS = 20
_MAX_REDIRECTS = 5
_MAX_QUOTED_URL_LENGTH = 500
_MAX_QUOTED_HEADER_LENGTH = 80
_CHARSET_SEARCH_BYTES = 2048
_HEADERS = {"User-Agent": "lca", "Accept": "text/html, text/*, application/json", "Accept-Encoding": "gzip"}
_TEXT_MEDIA_TYPE = re.compile(r"text/|application/(?:.*(?:json|xml|javascript|yaml|toml))|$")
_META_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)
# Several layers of compression could fill the memory from a single read.
_ALLOWED_ENCODINGS = ("", "identity", "gzip")


async def fetch(url: str) -> tuple[str, bool]:
    """Return the text at `url`, and whether it was cut. Raises ToolError."""
    host = "The server"
    try:
        address = httpx.URL(url)
        host = address.host
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            for _ in range(_MAX_REDIRECTS + 1):
                # A redirect to HTTPS needs certificates, and may need another proxy.
                client = await asyncio.to_thread(_create_client, str(address))
                async with client, client.stream("GET", address) as response:
                    if not response.has_redirect_location:
                        return await _read_text(response)
                    target = address.join(response.headers["location"])
                    _check_redirect(address, target)
                    address = target
    except TimeoutError:
        raise ToolError(f"{host} did not finish answering in {_TIMEOUT_SECONDS} s.", "Try again later.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        message = f"{host} could not be read: {describe_error(error)}."
        raise ToolError(message, "Check the address, and any proxy.") from error
    raise ToolError(f"{host} redirects more than {_MAX_REDIRECTS} times.")


def _create_client(url: str) -> httpx.AsyncClient:
    """Create the client. It blocks while it loads the certificates."""
    return httpx.AsyncClient(headers=_HEADERS, timeout=None, follow_redirects=False, **transport_options(url))


def _check_redirect(old: httpx.URL, new: httpx.URL) -> None:
    is_same_server = new.host == old.host and new.port == old.port and new.userinfo == old.userinfo
    if not is_same_server or new.scheme not in (old.scheme, "https"):
        message = f"It redirects elsewhere, to {str(new)[:_MAX_QUOTED_URL_LENGTH]}"
        raise ToolError(message, "Ask for that address if you want it.")


async def _read_text(response: httpx.Response) -> tuple[str, bool]:
    if not response.is_success:
        reason = response.reason_phrase[:_MAX_QUOTED_HEADER_LENGTH]
        raise ToolError(f"{response.url.host} answered {response.status_code} {reason}.")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = response.headers.get("content-encoding", "").lower()
    if not _TEXT_MEDIA_TYPE.match(media_type) or encoding not in _ALLOWED_ENCODINGS:
        description = media_type[:_MAX_QUOTED_HEADER_LENGTH] or "compressed data"
        raise ToolError(f"That is not text that LCA can read, but {description}.")
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > MAX_BYTES:
            break
    text = _decode_body(data[:MAX_BYTES], response.charset_encoding)
    if "\0" in text:
        raise ToolError("That is not text, but binary data.")
    if "html" in media_type or (not media_type and text.lstrip().startswith("<")):
        text = await asyncio.to_thread(html_to_text, text, str(response.url.copy_with(userinfo=b"")))
    return text, len(data) > MAX_BYTES


def _decode_body(data: bytearray, header_charset: str | None) -> str:
    meta_tag = _META_CHARSET.search(data[:_CHARSET_SEARCH_BYTES])
    meta_charset = meta_tag[1].decode() if meta_tag else None
    try:
        return data.decode(header_charset or meta_charset or "utf-8", "replace")
    except (LookupError, ValueError):
        return data.decode(errors="replace")
