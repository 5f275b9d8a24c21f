"""Finding the files that mention a name. A server may know only the files that are open, so these get opened."""

import asyncio
import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import plain_text
from lca_core.environment.files.walk import walk
from lca_core.environment.files.workspace import Workspace

IDENTIFIER = re.compile(r"[^\W\d]\w*")
_MAX_BYTES = 1024 * 1024
_FAMILIES = (
    {".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"},
    {".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"},
    {".py", ".pyi"},
    {".java", ".kt"},
    {".ex", ".exs"},
)


def whole_word(words: Collection[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")


def related_suffixes(path: Path) -> set[str]:
    """Return the suffixes of the files that can use this one's names."""
    return next((family for family in _FAMILIES if path.suffix in family), {path.suffix})


async def files_mentioning(
    workspace: Workspace, words: Collection[str], suffixes: Collection[str], seconds: float
) -> list[Path]:
    """Return those that are found in that time, with unsaved text, and without ignored or private files."""
    unsaved = await workspace.unsaved()
    return await asyncio.to_thread(_search, workspace.guard, words, suffixes, unsaved, time.monotonic() + seconds)


def _search(
    guard: PathGuard, words: Collection[str], suffixes: Collection[str], unsaved: dict[Path, bytes], deadline: float
) -> list[Path]:
    pattern = whole_word(words)
    found = []
    for entry in walk(guard, guard.root, recursive=True):
        if time.monotonic() > deadline:
            break
        path = Path(entry.path)
        if entry.is_link or path.suffix not in suffixes or not path.is_file():
            continue
        with suppress(OSError):
            if path.stat().st_size <= _MAX_BYTES:
                text = plain_text(path, unsaved[path] if path in unsaved else path.read_bytes())
                if any(word in text for word in words) and pattern.search(text):
                    found.append(path)
    return found
