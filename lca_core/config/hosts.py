"""Hosts as commands name them, and the patterns of `sandbox.allowHosts`."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv6Address

MAX_PORT = 65535
_AUTHORITY = re.compile(r"(?:\[(?P<address>[0-9a-fA-F:.]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_MAX_NAME_LENGTH = 253
_WEB_PORTS = (80, 443)
_WILDCARD = "*."


@dataclass(frozen=True, slots=True)
class Destination:
    host: str
    """A name in lower case ASCII, or an address in its usual form. An IPv6 address has no brackets."""
    port: int

    @classmethod
    def parse(cls, authority: str, default_port: int) -> "Destination":
        """Read `host` or `host:port`. Raises ValueError."""
        host, port = _split(authority)
        return cls(host, port or default_port)

    @property
    def authority(self) -> str:
        return f"{_in_brackets(self.host)}:{self.port}"

    @property
    def pattern(self) -> str:
        """What the user is asked about, and what they would add to `sandbox.allowHosts`."""
        return _in_brackets(self.host) if self.port in _WEB_PORTS else self.authority

    def matches(self, patterns: Iterable[str]) -> bool:
        """Tell whether one of the patterns covers it. They must have passed `check_pattern`."""
        return any(map(self._matches, patterns))

    def _matches(self, pattern: str) -> bool:
        host, port = _split(pattern.removeprefix(_WILDCARD))
        if port and port != self.port:
            return False
        return self.host.endswith(f".{host}") if pattern.startswith(_WILDCARD) else self.host == host


def check_pattern(pattern: str) -> str:
    """Return the pattern without spaces around it. Raises ValueError."""
    pattern = pattern.strip()
    try:
        _split(pattern.removeprefix(_WILDCARD))
    except ValueError:
        raise ValueError("should be a host, as in example.com, *.example.com or example.com:8443") from None
    return pattern


def exact_destinations(patterns: Iterable[str]) -> list[Destination]:
    """Return the destinations of the patterns that give one name and one port."""
    pairs = (_split(pattern) for pattern in patterns if not pattern.startswith(_WILDCARD))
    return list(dict.fromkeys(Destination(host, port) for host, port in pairs if port and _NAME.fullmatch(host)))


def _split(authority: str) -> tuple[str, int | None]:
    match = _AUTHORITY.fullmatch(authority)
    if not match:
        raise ValueError("not a host")
    port = int(match["port"]) if match["port"] else None
    if port is not None and not 0 < port <= MAX_PORT:
        raise ValueError("not a port")
    if match["address"]:
        return str(IPv6Address(match["address"])), port
    return _normalize_name(match["name"]), port


def _normalize_name(name: str) -> str:
    name = name.removesuffix(".").encode("idna").decode().lower()
    if len(name) > _MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        raise ValueError("not a host name")
    with suppress(OSError):  # Resolvers take 2130706433 and 0x7f.1 for 127.0.0.1.
        return socket.inet_ntoa(socket.inet_aton(name))
    return name


def _in_brackets(host: str) -> str:
    return f"[{host}]" if ":" in host else host
