"""The projects that one process of LCA has open. All the chats in a project share its index."""

from collections.abc import Callable
from pathlib import Path

from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.index.codebase import Codebase

_MOST_RUNNING = 4


class Indexes:
    def __init__(self, listener: Callable[[Codebase], None] | None = None) -> None:
        """A listener makes them watch their projects, which suits a process that lasts."""
        self._listener = listener
        self._open: dict[Path, Codebase] = {}

    def of(self, root: Path, providers: Providers) -> Codebase:
        """`root` has no link in it."""
        if not (codebase := self._open.pop(root, None)):
            (guard := PathGuard(root)).hide(providers.settings.sandbox.hidden)
            codebase = Codebase(guard, providers, self._listener)
        self._open[root] = codebase
        codebase.configure(providers)
        for unused in list(self._open.values())[:-_MOST_RUNNING]:
            unused.rest()
        return codebase

    async def close(self) -> None:
        while self._open:
            await self._open.popitem()[1].close()
