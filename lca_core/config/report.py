"""The effective settings, and the values that a project asks to be trusted with, as text for the user."""

import json
import re
from typing import Any

from lca_core.config.layer import normalize_key
from lca_core.config.layers import LoadedSettings, is_credential
from lca_core.config.schema import flatten_settings
from lca_core.protocol.messages import Json

_MASK = "********"
_URL_SECRET = re.compile(r"(?<=://)[^/@\s]*(?=@)|(?<=[?&])([\w-]+=)[^&\s]*")
"""The user and password of an address, or a query parameter. The group is the parameter's name and `=`."""
_SECRET_SECTIONS = ("env", "headers", "args", "clientsecret")


def effective_settings(loaded: LoadedSettings) -> Json:
    """Return each key's `value`, with secrets masked, and the `layer` and `source` that set it."""
    rows = {}
    for key, value, _ in flatten_settings(loaded.settings):
        origin = loaded.origins.get(key)
        masked = _mask_secrets(value, is_credential(key))
        if origin:
            rows[key] = {"value": masked, "layer": origin.name, "source": origin.source}
        elif not key.startswith("providers."):
            rows[key] = {"value": masked, "layer": "default", "source": ""}
    return rows


def format_effective_settings(loaded: LoadedSettings) -> list[str]:
    """Format the effective settings as a table, followed by the source of each layer."""
    rows = effective_settings(loaded)
    width = max(map(len, rows))
    lines = [f"{key:{width}}  {row['layer']:7}  {json.dumps(row['value'])}" for key, row in rows.items()]
    lines.append("")
    lines.extend(dict.fromkeys(f"{origin.name}: {origin.source}" for origin in loaded.origins.values()))
    lines.extend(f"ignored by configSource: {source}" for source in loaded.ignored)
    return lines


def format_trust_request(values: Json) -> list[str]:
    """Format the values that the user is asked to trust: whole, unmasked, and with invisible characters escaped."""
    return [line for key, value in values.items() for line in f"{key}: {json.dumps(value, indent=2)}".split("\n")]


def _mask_secrets(value: Any, is_secret: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: _mask_secrets(item, is_secret or normalize_key(key) in _SECRET_SECTIONS) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_mask_secrets(item, is_secret) for item in value]
    if is_secret and value:
        return _MASK
    if isinstance(value, str):
        return _URL_SECRET.sub(lambda match: (match[1] or "") + _MASK, value)
    return value
