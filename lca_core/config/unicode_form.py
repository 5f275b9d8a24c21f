"""Finds a file whose name differs only in Unicode form, as macOS does: é is one code point in NFC, and two in NFD."""

import os
import unicodedata
from pathlib import Path


def to_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def form_on_disk(path: Path) -> Path:
    """Return an absolute path with each part in the form that it has on disk. A part that does not exist stays."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for part in path.parts[1:]:
        found /= _entry_on_disk(found, part)
    return found


def _entry_on_disk(folder: Path, name: str) -> str:
    if name.isascii() or os.path.lexists(folder / name):
        return name
    try:
        entries = os.listdir(folder)
    except (OSError, ValueError):
        return name
    wanted = to_nfc(name)
    return min((entry for entry in entries if to_nfc(entry) == wanted), default=name)
