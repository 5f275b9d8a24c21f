"""The variables that a command does not get."""

import os
import re
from collections.abc import Collection, Mapping
from enum import Enum, auto
from functools import lru_cache

from lca_core.config import endpoint
from lca_core.config.mcp_variables import filled_values, mcp_values
from lca_core.config.schema import Settings
from lca_core.guards.mcp_credentials import filled_credentials
from lca_core.guards.passwords import looks_random
from lca_core.guards.secret_patterns import find_secrets, is_secret_name
from lca_core.protocol.editor import SOCKET_VARIABLES

_SESSION_VARIABLES = (
    *("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "TMUX"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
)
_TEMPORARY_FOLDER_VARIABLES = ("TMP", "TEMP")
_SWITCH_VALUES = frozenset(("", "0", "1", "true", "false", "yes", "no", "on", "off"))
# A stock password or a dummy key, such as `postgres` or `lm-studio`, which other variables hold by chance.
_COMMON_VALUE = re.compile(r"[A-Za-z_. -]{0,15}|.{0,5}")
_MIN_EMBEDDED_CREDENTIAL = 12
"""A shorter one could be part of a value by chance."""


class Reason(Enum):
    """Why a variable is withheld."""

    SECRET = auto()
    UNREACHABLE = auto()
    """It leads to a socket or a folder that is closed to commands. Without it, a program uses its fallback."""


def passed_variables(variables: Mapping[str, str], settings: Settings, confined: bool) -> dict[str, str]:
    """Return the variables that a command gets."""
    passed = dict(variables)
    for name in withheld_variables(variables, settings, confined):
        if name.startswith("GIT_CONFIG_VALUE_"):
            passed[name] = ""  # Git does not start if one of these is missing.
        else:
            del passed[name]
    return passed


def withheld_variables(variables: Mapping[str, str], settings: Settings, confined: bool) -> dict[str, Reason]:
    """Return the names that a command does not get. An unconfined one loses only LCA's credentials and the editor."""
    credentials = _configured_credentials(settings, variables)
    withheld = {}
    for name, value in variables.items():
        if name in settings.sandbox.keep_env:
            continue
        if name in SOCKET_VARIABLES or (confined and _is_unreachable(name, value)):
            withheld[name] = Reason.UNREACHABLE
        elif _holds_credential(name, value, credentials) or (confined and _looks_secret(name, value)):
            withheld[name] = Reason.SECRET
    return withheld


def _configured_credentials(settings: Settings, variables: Mapping[str, str]) -> set[str]:
    """Return the providers' keys, and those of the values for MCP servers that are more than a plain setting."""
    credentials = endpoint.provider_credentials(settings, variables)
    credentials |= filled_credentials(filled_values(settings, variables))
    for name, value in mcp_values(settings, "env", variables):
        is_generated = looks_random(value) and "://" not in value and not value.startswith(("/", "~"))
        if is_generated or _looks_secret(name, value):
            credentials.add(value)
    for name, value in mcp_values(settings, "headers", variables):
        token = value.rpartition(" ")[2]  # Without a scheme such as "Bearer".
        if looks_random(token) or _looks_secret(name, token):
            credentials.add(token)
    return credentials


def _holds_credential(name: str, value: str, credentials: Collection[str]) -> bool:
    for credential in credentials:
        if credential not in value:
            continue
        if _COMMON_VALUE.fullmatch(credential):
            if value == credential and _looks_secret(name, value):
                return True
        elif value == credential or len(credential) >= _MIN_EMBEDDED_CREDENTIAL:
            return True
    return False


def _is_unreachable(name: str, value: str) -> bool:
    return name in _SESSION_VARIABLES or (name in _TEMPORARY_FOLDER_VARIABLES and os.path.isabs(value))


@lru_cache(maxsize=1024)
def _looks_secret(name: str, value: str) -> bool:
    if is_secret_name(name):
        # These are settings: `ALWAYS_AUTH=true`, `PROJECT_PWD=/src/app`.
        is_folder = os.path.isabs(value) and os.path.isdir(value)
        return value.lower() not in _SWITCH_VALUES and not is_folder
    # A password in a URL stays, for the project's database. The model sees it as a placeholder.
    return bool(find_secrets(re.sub(r"""://[^\s"']+""", "", value)))
