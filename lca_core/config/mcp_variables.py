"""The variables in an entry of `mcpServers`. The settings keep them as written, so that no report shows a value."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from lca_core.config.schema import Settings
from lca_core.protocol.messages import Json

_REFERENCE = re.compile(
    r"""\$(?P<escape>\$)?\{
    (?: env:(?P<env_name>[^{}:]*) | (?P<name>[a-z_][a-z0-9_]*) )
    (?: :-(?P<default> (?:[^{}]|\{[^{}]*\})*+ ) )?
    \}""",
    re.IGNORECASE | re.VERBOSE,
)
_PROJECT_NAMES = ("workspaceFolder", "CLAUDE_PROJECT_DIR")
# If the user's name counted as a secret, it would be hidden in every path.
_PUBLIC_NAMES = ("USER", "USERNAME", "LOGNAME", "HOSTNAME", "LANG", "TZ", "TERM", "USERPROFILE", "APPDATA")


class FilledValue(NamedTuple):
    name: str
    """The variable's."""
    value: str
    preceding: str
    """What stands before it, such as `--token`, `?key=` or the name of a header."""


class VariableExpander:
    """Fills in `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${workspaceFolder}`. `$${NAME}` is `${NAME}`."""

    def __init__(self, variables: Mapping[str, str] | None, root: Path | None = None) -> None:
        """Without `variables`, only the project's folder is filled in."""
        self.filled: list[FilledValue] = []
        """The values that came from the environment, and may be private."""
        self.missing_names: list[str] = []
        """Each `${NAME}` that is unset and has no default. An unset `${env:NAME}` is just empty."""
        self._variables = variables
        self._root = root

    def expand_entry(self, entry: Json) -> Json:
        """Fill in an entry. In `args`, a name to which its `env` gives another value is left for the program.

        A shell does fill that in, and so does mcp-remote.
        """
        expanded: Json = {key: self.expand(value, key) for key, value in entry.items() if key != "args"}
        own = expanded.get("env") if isinstance(expanded.get("env"), dict) else None
        kept = {name for name, value in (own or {}).items() if value != (self._variables or {}).get(name)}
        if "args" in entry:
            expanded["args"] = self.expand(entry["args"], kept=kept)
        return expanded

    def expand(self, value: Any, preceding: str = "", kept: Collection[str] = ()) -> Any:
        """Fill in a value at any depth. What a variable holds is not searched for more variables."""
        if isinstance(value, dict):
            return {key: self.expand(item, str(key), kept) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, str(before), kept) for before, item in pairwise(["", *value])]
        if isinstance(value, str):
            return _REFERENCE.sub(partial(self._replace, preceding, kept), value)
        return value

    def _replace(self, preceding: str, kept: Collection[str], match: re.Match[str]) -> str:
        if self._root and match["name"] in _PROJECT_NAMES and not match["escape"]:
            return str(self._root)
        if self._variables is None:
            return match[0]
        if match["escape"]:
            return match[0].removeprefix("$")
        if match["name"] in kept:
            return match[0]
        name = match["name"] or match["env_name"].strip()
        preceding = f"{preceding} {match.string[: match.start()]}"
        value = self._variables.get(name)
        if value:
            if name not in _PUBLIC_NAMES:
                self.filled.append(FilledValue(name, value, preceding))
            return value
        if match["default"] is not None:
            return str(self.expand(match["default"], preceding, kept))
        if value is None and match["name"]:
            self.missing_names.append(name)
        return ""


def is_path(value: str) -> bool:
    """Tell whether a variable's value is a path, and so no credential."""
    return value.startswith(("/", "~", "./"))


def filled_values(settings: Settings, variables: Mapping[str, str]) -> list[FilledValue]:
    """List what all the servers' entries take from the environment."""
    expander = VariableExpander(variables)
    expander.expand(settings.mcp_servers)
    return expander.filled


def mcp_values(settings: Settings, table: str, variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the names and filled-in values in each server's `env` or `headers`. The entries have not been validated."""
    for server in settings.mcp_servers.values():
        if not isinstance(server, dict):
            continue
        for key, values in server.items():
            if key.lower() != table or not isinstance(values, dict):
                continue
            for name, written in values.items():
                expander = VariableExpander(variables)
                value = expander.expand(str(written))
                if not expander.missing_names:
                    yield str(name), value
