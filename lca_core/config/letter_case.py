"""Finds a file in any letter case, as macOS and Windows do, on a case-sensitive file system."""

import os
from pathlib import Path

from lca_core.config.unicode_form import to_nfc


def name_on_disk(root: Path, name: str) -> str:
    """Return a relative path in the letter case that it has under `root`. Without a single match, return `name`."""
    if os.path.lexists(root / name) or os.path.isabs(name) or ".." in Path(name).parts:
        return name
    path = Path()
    for part in Path(name).parts:
        try:
            entries = os.listdir(root / path)
        except (OSError, ValueError):
            return name
        matches = [part] if part in entries else [entry for entry in entries if _fold(entry) == _fold(part)]
        if len(matches) != 1:
            return name
        path /= matches[0]
    return path.as_posix()


def _fold(name: str) -> str:
    return to_nfc(name.casefold())
