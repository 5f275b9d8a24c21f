"""A project's .mcp.json, the list of MCP servers that other agents read too."""

import re
from pathlib import Path
from typing import Any

from lca_core.config.layer import ENCODING_HINT, FIX_HINT, ConfigNode, Layer, normalize_key, read_bounded
from lca_core.config.setup_file import parse_members
from lca_core.disk import decode_document
from lca_core.protocol.errors import SettingsError

FILE = ".mcp.json"
_SERVER_KEYS = ("mcpservers", "servers")
_RELATIVE_PATH = re.compile(r"\.\.?([/\\].*)?|\w[\w./\\ -]*\.(py|[cm]?[jt]s|sh|rb|php|jar)")


def load(root: Path) -> Layer:
    """Read the file as a layer that sets only `mcpServers`, trusted or not. Raises SettingsError."""
    path = root / FILE
    text = decode_document(read_bounded(path) or b"")
    members = parse_members(path, text)
    lists = [member for member in members if normalize_key(member.key) in _SERVER_KEYS]
    if members and not lists:
        raise SettingsError(f'{path} has no "mcpServers".', 'It should be {"mcpServers": {"NAME": {...}}}.')
    if len(lists) > 1:
        raise SettingsError(f"{path}, line {lists[1].line}: the servers are listed a second time.", FIX_HINT)
    if not lists or not lists[0].value:
        return Layer("project", str(path))
    servers = lists[0].value
    place = f"{path}, line {lists[0].line}"
    if not isinstance(servers, dict):
        raise SettingsError(f'{place}: "mcpServers" should be an object with an entry for each server.', FIX_HINT)
    if "\ufffd" in str(servers):
        raise SettingsError(f'{place}: "mcpServers" has characters that are not UTF-8.', ENCODING_HINT)
    servers = {name: _with_working_directory(entry) for name, entry in servers.items()}
    return Layer("project", str(path), {"mcpServers": ConfigNode(servers, lists[0].line)})


def _with_working_directory(entry: Any) -> Any:
    """Start a server in the project, as other agents do, but only if its entry relies on that.

    Elsewhere `npx NAME` or `python -m NAME` would prefer code in the project, which the model can write.
    """
    if not isinstance(entry, dict):
        return entry
    values = {normalize_key(key): value for key, value in entry.items()}
    command = values.get("command")
    arguments = values.get("args") or []
    if "cwd" in values or not isinstance(command, str) or not isinstance(arguments, list):
        return entry
    has_relative_command = "/" in command and not command.startswith(("/", "~", "$"))
    has_relative_argument = any(_RELATIVE_PATH.fullmatch(str(argument)) for argument in arguments)
    if has_relative_command or has_relative_argument or arguments[:1] == ["run"]:
        return entry | {"cwd": "${workspaceFolder}"}
    return entry
