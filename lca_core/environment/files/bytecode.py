"""Removing stale Python bytecode."""

import os
from contextlib import suppress
from pathlib import Path


def remove_cached(source: Path) -> None:
    """Delete the cached bytecode of a Python file that was just changed.

    Python trusts the cache while the source has the same size and second of change, as it may after two quick edits.
    """
    cache = source.with_name("__pycache__")
    if source.suffix == ".py" and not cache.is_symlink():
        with suppress(OSError):
            for name in os.listdir(cache):
                if name.startswith(f"{source.stem}.") and name.endswith(".pyc"):
                    (cache / name).unlink()
            cache.rmdir()
