"""Read a field of JSON from another program, which may be missing or of the wrong type."""

from typing import Any

from lca_core.protocol.messages import Json


def dict_at(data: Json, key: str) -> Json:
    """Return the value at `key`, or an empty one if it is missing or not an object."""
    value = data.get(key)
    return value if isinstance(value, dict) else {}


def list_at(data: Json, key: str) -> list[Any]:
    """Return the value at `key`, or an empty one if it is missing or not a list."""
    value = data.get(key)
    return value if isinstance(value, list) else []
