"""Finding a file as macOS and Windows would, where the file system minds letter case."""

import os
from pathlib import Path


def name_on_disk(root: Path, name: str) -> str:
    """As `root` spells it, where it differs only in letter case from one thing there. Otherwise as it is."""
    if os.path.lexists(root / name) or os.path.isabs(name) or ".." in Path(name).parts:
        return name
    found = Path()
    for part in Path(name).parts:
        try:
            names = os.listdir(root / found)
            (match,) = [part] if part in names else [each for each in names if each.casefold() == part.casefold()]
        except (OSError, ValueError):
            return name
        found /= match
    return found.as_posix()
