"""The projects that one LCA process has open. All the chats in a project share its index."""

from collections.abc import Callable, Mapping
from pathlib import Path

from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.index.codebase import Codebase

_MAX_RUNNING = 4


class Indexes:
    """With a `listener`, each index watches its project and reports its progress, which suits a long-lived process.

    `variables` is the environment of the indexing processes and of ripgrep. It is read each time that one starts.
    """

    def __init__(self, listener: Callable[[Codebase], None] | None = None, *, variables: Mapping[str, str]) -> None:
        self._listener = listener
        self._variables = variables
        self._open: dict[Path, Codebase] = {}
        """The least recently used first."""

    def get(self, root: Path, providers: Providers) -> Codebase:
        """Return the project's index, with the given settings. `root` must be a real path, without links."""
        codebase = self._open.pop(root, None)
        if not codebase:
            guard = PathGuard(root)
            guard.hide(providers.settings.sandbox.hidden)
            codebase = Codebase(guard, providers, self._listener, self._variables)
        self._open[root] = codebase
        codebase.configure(providers)
        for unused in list(self._open.values())[:-_MAX_RUNNING]:
            unused.stop()
        return codebase

    async def close(self) -> None:
        while self._open:
            _, codebase = self._open.popitem()
            await codebase.close()
