"""One entry of `mcpServers`, in Claude Desktop's shape."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from lca_core.config.layer import normalize_key
from lca_core.config.schema import is_address
from lca_core.protocol.errors import SettingsError
from lca_core.protocol.messages import Json

Transport = Literal["stdio", "http", "sse"]

_TRANSPORTS: dict[str, Transport] = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_KEYS = (
    *("command", "args", "env", "cwd", "sandbox", "network"),
    *("url", "headers", "type", "transport", "timeout", "disabled", "disabledTools"),
)
_DEFAULT_SECONDS = 120
_PROJECT = "${workspaceFolder}"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_SHORTEST_URL_SECRET = 16
_SHORTEST_MASKED = 5


@dataclass(frozen=True, slots=True)
class Entry:
    transport: Transport
    command: str = ""
    args: tuple[str, ...] = field(default=(), repr=False)
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    cwd: str = ""
    url: str = field(default="", repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    sandbox: bool = False
    network: bool = False
    """For a server in the sandbox."""
    timeout: float = _DEFAULT_SECONDS
    disabled_tools: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """What it is, without the parts that may hold a secret."""
        parts = urlsplit(self.url)
        where = self.command or f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return where + ", in the sandbox" * self.sandbox + " with the network" * (self.sandbox and self.network)

    @property
    def secrets(self) -> set[str]:
        parts = urlsplit(self.url)
        headers = [value for name, value in self.headers if name.lower() not in _PLAIN_HEADERS]
        found = {*headers, *(value.rpartition(" ")[2] for value in headers), parts.password or ""}
        found |= {value for _, value in parse_qsl(parts.query) if len(value) >= _SHORTEST_URL_SECRET}
        return (found | {value for _, value in self.env if not value.startswith(("/", "~"))}) - {""}

    def masked(self, text: str) -> str:
        """Also without the values that look too ordinary for the redactor to replace everywhere."""
        for value in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(value, "****") if len(value) >= _SHORTEST_MASKED else text
        return text


def parse(given: object, root: Path) -> Entry | None:
    """None if it is disabled. Raises SettingsError, which never quotes a value. Other clients' keys are passed over."""
    if not isinstance(given, dict):
        raise _wrong('it should be an object with "command" or "url"')
    named_as = {normalize_key(key): key for key in _KEYS}
    given = {
        named_as.get(normalize_key(str(key)), ""): value for key, value in given.items() if value not in (None, "")
    }
    if _switch(given, "disabled"):
        return None
    if ("command" in given) == ("url" in given):
        raise _wrong('it needs either "command" or "url"')
    named = str(given.get("type", given.get("transport", "stdio" if "command" in given else "http")))
    transport = _TRANSPORTS.get(re.sub("[-_]", "", named.lower()))
    if not transport or (transport == "stdio") != ("command" in given):
        raise _wrong('"type" should be "stdio" with a command, and "http" or "sse" with a url')
    shared: Json = {"timeout": _seconds(given), "disabled_tools": _texts(given, "disabledTools")}
    return _local(given, root, shared) if transport == "stdio" else _remote(given, transport, shared)


def _local(given: Json, root: Path, shared: Json) -> Entry:
    def placed(text: str) -> str:
        return text.replace(_PROJECT, str(root))

    def path(key: str) -> str:
        return os.path.expanduser(placed(_text(given[key], key)))

    return Entry(
        "stdio",
        command=path("command"),
        args=tuple(map(placed, _texts(given, "args"))),
        env=tuple((name, placed(value)) for name, value in _pairs(given, "env")),
        cwd=str(root / path("cwd")) if "cwd" in given else "",
        sandbox=_switch(given, "sandbox"),
        network=_switch(given, "network"),
        **shared,
    )


def _remote(given: Json, transport: Transport, shared: Json) -> Entry:
    url = _text(given["url"], "url").strip()
    if not is_address(url):
        raise _wrong('"url" should be an address such as http://localhost:3001/mcp')
    headers = tuple((name, value.strip()) for name, value in _pairs(given, "headers"))
    if not all(_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable() for name, value in headers):
        raise _wrong('"headers" holds a character that no header may have')
    if _switch(given, "sandbox"):
        raise _wrong('"sandbox" can only confine a server that LCA starts, by "command"')
    return Entry(transport, url=url, headers=headers, **shared)


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise _wrong(f'"{key}" should hold text')
    return str(value).lower() if isinstance(value, bool) else str(value)


def _texts(given: Json, key: str) -> tuple[str, ...]:
    if not isinstance(values := given.get(key, []), list):
        raise _wrong(f'"{key}" should be a list')
    return tuple(_text(value, key) for value in values)


def _pairs(given: Json, key: str) -> list[tuple[str, str]]:
    # An empty Lua table arrives as a list.
    if not isinstance(values := given.get(key) or {}, dict):
        raise _wrong(f'"{key}" should be an object of names and values')
    return sorted((_text(name, key), _text(value, key)) for name, value in values.items() if value is not None)


def _seconds(given: Json) -> float:
    # From YAML, every value comes as text.
    with suppress(ValueError):
        if 0 < (seconds := float(str(given.get("timeout", _DEFAULT_SECONDS)))) < 1e9:
            return seconds
    raise _wrong('"timeout" should be a number of seconds')


def _switch(given: Json, key: str) -> bool:
    word = str(given.get(key, False)).lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise _wrong(f'"{key}" should be true or false')
    return word in ("true", "yes", "on")


def _wrong(why: str) -> SettingsError:
    return SettingsError(f"its entry in mcpServers is wrong: {why}")
