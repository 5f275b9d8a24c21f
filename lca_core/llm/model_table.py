"""models.json: what servers have said of their models lately, and the copies that `lca context` has made."""

import time
from contextlib import suppress
from typing import NamedTuple

from lca_core.config.endpoint import Endpoint
from lca_core.config.home import read_table, write_table
from lca_core.config.schema import EFFORTS
from lca_core.llm.quirks import ModelQuirks, Quirk
from lca_core.protocol.errors import StorageError
from lca_core.protocol.messages import Json

FILE = "models.json"
KEEP_DAYS = 7
"""Servers get updated and restarted with other flags, and learning again costs one request."""
HOW_TO_FORGET = f"LCA remembers this for up to {KEEP_DAYS} days. `lca models` or :Lca models makes it find out again."
_DAMAGED = (StorageError, LookupError, TypeError, ValueError, AttributeError, OverflowError)


class LearnedEntry(NamedTuple):
    server: str
    model: str
    quirks: ModelQuirks


def load_quirks(endpoint: Endpoint) -> ModelQuirks:
    with suppress(*_DAMAGED):
        return _parse_entry(read_table(FILE)["quirks"][_key(endpoint)])
    return ModelQuirks()


def add_quirks(endpoint: Endpoint, new: ModelQuirks) -> None:
    """Add to a model's entry, without keeping its earlier quirks any longer."""
    earlier = load_quirks(endpoint)
    quirks = earlier | new
    entry = {
        "at": int(time.time()),
        "refused": sorted(quirks.flags),
        "efforts": quirks.efforts,
        "temperatures": sorted(quirks.temperatures),
        "maxOutput": quirks.max_output,
        "window": quirks.window,
    }
    with suppress(*_DAMAGED):
        if earlier != ModelQuirks():
            entry["at"] = read_table(FILE)["quirks"][_key(endpoint)]["at"]
        _update_table("quirks", endpoint, entry)


def all_quirks() -> list[LearnedEntry]:
    """List what still counts, of every model."""
    entries = []
    with suppress(*_DAMAGED):
        for key, entry in read_table(FILE)["quirks"].items():
            server, _, model = key.partition(" ")
            with suppress(*_DAMAGED):
                entries.append(LearnedEntry(server, model, _parse_entry(entry)))
    return [entry for entry in entries if entry.quirks != ModelQuirks()]


def forget_quirks() -> None:
    """Drop all that was learned, of every model."""
    with suppress(StorageError):
        table = read_table(FILE)
        if table.get("quirks"):
            write_table(FILE, table | {"quirks": {}})


def derived_model(endpoint: Endpoint) -> str:
    """Return the name of the model with a larger window that was derived from this one, if there is one."""
    with suppress(*_DAMAGED):
        return str(read_table(FILE).get("derived", {}).get(_key(endpoint), ""))
    return ""


def set_derived_model(endpoint: Endpoint, name: str) -> None:
    _update_table("derived", endpoint, name)


def _parse_entry(entry: Json) -> ModelQuirks:
    if time.time() >= entry["at"] + KEEP_DAYS * 24 * 3600:
        return ModelQuirks()
    return ModelQuirks(
        frozenset(quirk for quirk in Quirk if quirk.value in entry["refused"]),
        {refused: sent for refused, sent in entry.get("efforts", {}).items() if sent in EFFORTS},
        frozenset(map(float, entry.get("temperatures", ()))),
        int(entry["maxOutput"]),
        int(entry["window"]),
    )


def _update_table(section: str, endpoint: Endpoint, value: object) -> None:
    table = read_table(FILE)
    table[section] = table.get(section, {}) | {_key(endpoint): value}
    write_table(FILE, table)


def _key(endpoint: Endpoint) -> str:
    return f"{endpoint.display_url} {endpoint.model.removesuffix(':latest')}"
