"""The variables that a command does not get."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from lca_core.guards.secret_patterns import find_secrets, is_secret_name
from lca_core.protocol.editor import SOCKET_VARIABLES

# They lead to sockets and folders that a confined command cannot reach.
_SESSION_VARIABLES = (
    *("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "TMUX", "TMP", "TEMP"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
)
_MIN_EMBEDDED_CREDENTIAL = 12
"""A shorter one could be part of a value by chance."""


def passed_variables(
    variables: Mapping[str, str], credentials: Collection[str], keep: Collection[str], confined: bool
) -> dict[str, str]:
    """Return the variables that a command gets. An unconfined one loses only LCA's credentials and editor sockets."""
    return {
        name: value
        for name, value in variables.items()
        if name in keep or not _is_withheld(name, value, credentials, confined)
    }


def _is_withheld(name: str, value: str, credentials: Collection[str], confined: bool) -> bool:
    if name in SOCKET_VARIABLES:
        return True
    for credential in credentials:
        if credential == value or (len(credential) >= _MIN_EMBEDDED_CREDENTIAL and credential in value):
            return True
    return confined and (name in _SESSION_VARIABLES or _looks_secret(name, value))


@lru_cache(maxsize=1024)
def _looks_secret(name: str, value: str) -> bool:
    # A password in a URL stays, for the project's database. The model sees it as a placeholder.
    return is_secret_name(name) or ("://" not in value and bool(find_secrets(value)))
