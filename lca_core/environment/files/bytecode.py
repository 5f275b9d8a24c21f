"""Removing stale Python bytecode."""

import glob
from contextlib import suppress
from pathlib import Path


def remove_cached(source: Path) -> None:
    """Delete the cached bytecode of a Python file that was just changed.

    Python trusts the cache while the source has the same size and second of change, as it may after two quick edits.
    """
    cache = source.with_name("__pycache__")
    if source.suffix == ".py" and not cache.is_symlink():
        with suppress(OSError):
            for compiled in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
                compiled.unlink()
            cache.rmdir()
