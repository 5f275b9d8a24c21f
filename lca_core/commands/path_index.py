"""The project's paths, kept in memory so that each keystroke can search them."""

import asyncio
import re
import threading
import time
from itertools import islice

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.walk import walk

_MOST = 200_000
_FRESH_SECONDS = 1.0
_PATIENCE = 0.1


class PathIndex:
    def __init__(self, guard: PathGuard) -> None:
        self._guard = guard
        self._names: list[str] = []
        """Those nearest the top come first. A folder's ends in a slash."""
        self._stale_at = 0.0
        self._idle = threading.Event()
        self._idle.set()

    @property
    def listing(self) -> bool:
        """Whether a search may find more in a moment."""
        return not self._idle.is_set()

    async def search(self, query: str, most: int, only_folders: bool = False) -> list[str]:
        """The best first. In a large project it answers from what has been listed so far."""
        begin = not self.listing and time.monotonic() >= self._stale_at
        if begin:
            self._idle.clear()
            threading.Thread(target=self._list, daemon=True).start()
        return await asyncio.to_thread(self._search, query.lower().removeprefix("./"), most, only_folders, begin)

    def _list(self) -> None:
        began, names = time.monotonic(), list[str]()
        self._names = self._names or names
        try:
            for entry in islice(walk(self._guard, self._guard.root, recursive=True), _MOST):
                if entry.name.isprintable():
                    names.append(entry.name + "/" * entry.is_folder)
            self._names = names
        finally:
            # So that listing never takes more than a twentieth of the time.
            self._stale_at = time.monotonic() + max(_FRESH_SECONDS, 20 * (time.monotonic() - began))
            self._idle.set()

    def _search(self, query: str, most: int, only_folders: bool, patient: bool) -> list[str]:
        self._idle.wait(_PATIENCE * patient)
        scattered = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query)))
        ranks: tuple[list[str], ...] = ([], [], [], [])
        for name in self._names[:]:
            if only_folders and not name.endswith("/"):
                continue
            if query in (lower := name.lower()):
                base = lower[lower.rfind("/", 0, -1) + 1 :]
                ranks[0 if base.startswith(query) or lower.startswith(query) else 1 if query in base else 2].append(
                    name
                )
                if len(ranks[0]) == most:
                    break
            elif len(ranks[3]) < most and scattered.match(lower):
                ranks[3].append(name)
        best = islice((name for rank in ranks for name in rank), most)
        return [name for name in best if not self._guard.is_private(self._guard.root / name)]
