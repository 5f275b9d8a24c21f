"""Python trusts its cached bytecode while a source file's size and second are the same, as after two quick edits."""

import glob
from contextlib import suppress
from pathlib import Path


def forget(source: Path) -> None:
    cache = source.with_name("__pycache__")
    if source.suffix == ".py" and not cache.is_symlink():
        with suppress(OSError):
            for compiled in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
                compiled.unlink()
            cache.rmdir()
