"""The proxy's way out: through the user's own proxy if they have one, and never to this machine."""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address
from urllib.parse import unquote, urlsplit

from lca_core.config.hosts import Destination
from lca_core.config.proxies import is_exempt
from lca_core.environment.sandbox.network.relay import CHUNK_BYTES, Stream
from lca_core.protocol.errors import describe_error

_CONNECT_SECONDS = 10
_DEFAULT_PORTS = {"http": 80, "https": 443}


class LocalAddressError(Exception):
    """The destination is this machine's loopback, or a link-local address such as a cloud's metadata service."""


@dataclass(frozen=True, slots=True)
class UserProxy:
    host: str
    port: int
    uses_tls: bool
    headers: tuple[tuple[bytes, bytes], ...]
    """Its credentials, if it has any."""

    async def connect(self) -> Stream:
        context = await asyncio.to_thread(ssl.create_default_context) if self.uses_tls else None
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return Stream(*await asyncio.open_connection(self.host, self.port, ssl=context, limit=CHUNK_BYTES))
        except OSError as error:
            raise OSError(f"the user's proxy cannot be used ({describe_error(error)})") from error


def find_user_proxy(scheme: str, destination: Destination, variables: Mapping[str, str]) -> UserProxy | None:
    """Return the proxy that the user's variables name for a destination. Raises OSError if it cannot be used."""
    name = next((name for name in (f"{scheme}_proxy", "all_proxy") if _read(variables, name)), None)
    if not name or is_exempt(destination, _read(variables, "no_proxy")):
        return None
    value = _read(variables, name)
    try:
        url = urlsplit(value if "://" in value else f"http://{value}")
        port = url.port or _DEFAULT_PORTS.get(url.scheme, 0)
    except ValueError:
        raise OSError(f"the user's {name} is not a URL") from None
    if url.scheme not in _DEFAULT_PORTS or not url.hostname:
        raise OSError(f"the user's {name} is not the URL of an HTTP proxy")
    headers = []
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers.append((b"Proxy-Authorization", b"Basic " + b64encode(login.encode())))
    return UserProxy(url.hostname, port, url.scheme == "https", tuple(headers))


def is_local(host: str) -> bool:
    """Tell whether a name or an address stands for the loopback or the link, without looking anything up."""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    return address.is_loopback or address.is_link_local or address.is_unspecified or address.is_multicast


async def connect_directly(destination: Destination) -> Stream:
    """Look a name up once, and connect to an address that was checked. Raises LocalAddressError or OSError."""
    found = await asyncio.get_running_loop().getaddrinfo(destination.host, destination.port, type=socket.SOCK_STREAM)
    addresses = [(family, str(address[0])) for family, _, _, _, address in found if not is_local(str(address[0]))]
    if not addresses:
        raise LocalAddressError
    *others, last = addresses
    for family, host in others:
        with suppress(OSError):
            return await _connect(family, host, destination.port)
    return await _connect(*last, destination.port)


async def _connect(family: socket.AddressFamily, host: str, port: int) -> Stream:
    async with asyncio.timeout(_CONNECT_SECONDS):
        return await Stream.connect(socket.socket(family), host, port)


def _read(variables: Mapping[str, str], name: str) -> str:
    return (variables.get(name) or variables.get(name.upper(), "")).strip()
