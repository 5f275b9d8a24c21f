"""How LCA reaches an address: through which of the user's proxies, and trusting which authorities."""

import ssl
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TypedDict
from urllib.parse import urlsplit

from lca_core.config.endpoint import is_loopback
from lca_core.config.hosts import Destination

_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


class TransportOptions(TypedDict):
    """Arguments for a client or a transport of httpx, or of the SDKs' httpx2."""

    proxy: str | None
    verify: ssl.SSLContext
    trust_env: bool


def transport_options(url: str) -> TransportOptions:
    """Choose the proxy and the authorities for one origin. It blocks while it loads certificates. Raises ValueError.

    httpx would set up every proxy and every exemption in the variables, and fail on one that the address never uses.
    """
    return {"proxy": proxy_for(url), "verify": _tls_context(url), "trust_env": False}


def proxy_for(url: str) -> str | None:
    """Return the address of the proxy that the variables or the system name for `url`. Raises ValueError."""
    if is_loopback(url):
        return None
    from urllib.request import getproxies

    proxies: Mapping[str, str] = getproxies()
    parts = urlsplit(url)
    name = parts.scheme if proxies.get(parts.scheme) else "all"
    proxy = proxies.get(name, "").strip()
    destination = Destination(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))
    if not proxy or is_exempt(destination, proxies.get("no", "")):
        return None
    scheme, _, rest = proxy.partition("://") if "://" in proxy else ("http", "", proxy)
    scheme = "socks5" if scheme.lower() == "socks" else scheme.lower()  # GNOME writes it without the version.
    if scheme not in _PROXY_SCHEMES:
        raise ValueError(f"{name}_proxy is neither an HTTP proxy nor a SOCKS5 one")
    return f"{scheme}://{rest}"


def is_exempt(destination: Destination, no_proxy: str) -> bool:
    """Tell whether an entry of no_proxy covers the destination: `*`, a domain, an address or a range of them."""
    return any(_covers(entry, destination) for entry in no_proxy.replace(",", " ").split())


def _covers(entry: str, destination: Destination) -> bool:
    with suppress(ValueError):
        return ip_address(destination.host) in ip_network(entry, strict=False)
    domain = entry.rpartition("://")[2].strip("/").lstrip("*.")
    with suppress(ValueError):
        return destination.matches((domain, f"*.{domain}"))
    return entry == "*"


def _tls_context(url: str) -> ssl.SSLContext:
    if not url.startswith("https:"):  # Loading certificates is slow. This context trusts nobody.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    import httpx2

    # It reads SSL_CERT_FILE or SSL_CERT_DIR, and else the system's store. httpx's own knows only certifi's list.
    return httpx2.create_ssl_context()
