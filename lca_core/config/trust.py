"""Which of a project's settings count before the user has seen them."""

import hashlib
import json
from pathlib import Path
from typing import Any

from lca_core.config.home import read_table, write_table
from lca_core.config.layer import Layer
from lca_core.protocol.messages import Json

FILE = "trust.json"
# Any key that is in neither table needs trust, so a new setting is safe by default.
_HARMLESS = frozenset(
    (
        *("model", "anthropicModel", "temperature", "maxTokens", "maxAgentSteps", "toolCallStyle", "stream", "timeout"),
        *("contextWindow", "reasoningEffort", "agent.autoFix.maxIterations"),
        *("commands.deny", "sandbox.hidden", "indexing.ignore"),  # These add to the user's lists.
    )
)
_NO = ("false", "no", "off")
_TIGHTENING = {
    "autoApprove": _NO,
    "toolsEnabled": _NO,
    "executeCommandEnabled": _NO,
    "web.enabled": _NO,
    "indexing.enabled": _NO,
    "repoMap": _NO,
    "sandbox.mode": ("required",),
    "commands.mode": ("allowlist",),
    "guards.pii": ("redact",),
}


def needing_trust(layer: Layer) -> Json:
    """The values, as written, that run a program, pick an endpoint, read the environment or loosen a guard."""
    return {key: entry.value for key, entry in layer.entries.items() if not _harmless(key, entry.value)}


def digest(values: Json) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def is_trusted(root: Path, values: Json) -> bool:
    return bool(read_table(FILE).get("projects", {}).get(str(root)) == digest(values))


def grant(root: Path, shown: str) -> None:
    """`shown` is the digest of the values that the user saw, which may no longer be the file's."""
    write_table(FILE, {"projects": read_table(FILE).get("projects", {}) | {str(root): shown}})


def revoke(root: Path) -> None:
    projects = read_table(FILE).get("projects", {})
    write_table(FILE, {"projects": {name: shown for name, shown in projects.items() if name != str(root)}})


def _harmless(key: str, value: Any) -> bool:
    # Ollama passes a request for one of its cloud models on to that cloud.
    if "${" in json.dumps(value) or (key.lower().endswith("model") and "cloud" in str(value).lower()):
        return False
    return key in _HARMLESS or str(value).strip().lower() in _TIGHTENING.get(key, ())
