"""The variables in an entry of `mcpServers`. The settings keep them as written, so that no report shows a value."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lca_core.config.schema import Settings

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


class VariableExpander:
    """Fills in `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${workspaceFolder}`. `$${NAME}` is `${NAME}`."""

    def __init__(self, variables: Mapping[str, str] | None, root: Path | None = None) -> None:
        """Without `variables`, only the project's folder is filled in."""
        self.used_values: set[str] = set()
        """Those that came from the environment, and may be private."""
        self.missing_names: list[str] = []
        """Each `${NAME}` that is unset and has no default. An unset `${env:NAME}` is just empty."""
        self._variables = variables
        self._root = root

    def expand(self, value: Any) -> Any:
        """Fill in a value at any depth. What a variable holds is not searched for more variables."""
        if isinstance(value, dict):
            return {key: self.expand(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item) for item in value]
        if isinstance(value, str):
            return _REFERENCE.sub(self._replace, value)
        return value

    def _replace(self, match: re.Match[str]) -> str:
        if self._root and match["name"] in _PROJECT_NAMES and not match["escape"]:
            return str(self._root)
        if self._variables is None:
            return match[0]
        if match["escape"]:
            return match[0].removeprefix("$")
        name = match["name"] or match["env_name"].strip()
        value = self._variables.get(name)
        if value:
            if name not in _PUBLIC_NAMES:
                self.used_values.add(value)
            return value
        if match["default"] is not None:
            return _REFERENCE.sub(self._replace, match["default"])
        if value is None and match["name"]:
            self.missing_names.append(name)
        return ""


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
