"""The effective settings and a project's requests, for a person to read."""

import json
import re
from typing import Any

from lca_core.config.layers import Loaded, is_credential
from lca_core.config.schema import flattened
from lca_core.protocol.messages import Json

_MASK = "********"
_URL_SECRET = re.compile(r"(?<=://)[^/@\s]*(?=@)|(?<=[?&])([\w-]+=)[^&\s]*")


def effective(loaded: Loaded) -> Json:
    """Each key's `value`, with secrets masked, and the `layer` and `source` that set it."""
    report = {}
    for key, value, _ in flattened(loaded.settings):
        origin = loaded.origins.get(key)
        if key.startswith("providers.") and not origin:
            continue
        layer, source = (origin.name, origin.source) if origin else ("default", "")
        report[key] = {"value": _masked(value, is_credential(key)), "layer": layer, "source": source}
    return report


def effective_lines(loaded: Loaded) -> list[str]:
    rows = effective(loaded)
    width = max(map(len, rows))
    lines = [f"{key:{width}}  {row['layer']:7}  {json.dumps(row['value'])}" for key, row in rows.items()]
    sources = dict.fromkeys(f"{origin.name}: {origin.source}" for origin in loaded.origins.values())
    return [*lines, "", *sources, *(f"ignored by configSource: {source}" for source in loaded.ignored)]


def request_lines(values: Json) -> list[str]:
    """Whole and unmasked, with anything invisible escaped: this is what the user is asked to trust."""
    return [line for key, value in values.items() for line in f"{key}: {json.dumps(value, indent=2)}".split("\n")]


def _masked(value: Any, secret: bool) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, secret or key.lower() in ("env", "headers", "args")) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, secret) for item in value]
    if secret:
        return value and _MASK
    return _URL_SECRET.sub(lambda found: (found[1] or "") + _MASK, value) if isinstance(value, str) else value
