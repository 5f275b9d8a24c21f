"""The layer that keeps what a private view's commands have installed, until the view's changes land."""

import os
from collections.abc import Sequence
from pathlib import Path

from lca_core.environment.changes.change_set import ChangeSet, name_of
from lca_core.environment.changes.generated import Classifier, is_cache
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.layers.base import Base
from lca_core.environment.layers.reading import LayerReader
from lca_core.environment.layers.warm import WarmLayer


class PackageLayer:
    """Its units are dependency folders. Its methods block."""

    def __init__(self, home: Path, top: Path, below: Sequence[Path]) -> None:
        """`below` are the folders of the enclosing views' packages, the lowest first."""
        home.mkdir(exist_ok=True)
        self._layer = WarmLayer(home, top)
        self.folders = (*below, self._layer.folder)

    def __contains__(self, unit: Path) -> bool:
        return unit in self._layer

    @property
    def units(self) -> list[Path]:
        return [unit for unit in self._layer.units_under(Path()) if os.path.lexists(self._layer.folder / unit)]

    def has_changes(self) -> bool:
        """Tell whether it holds more than the caches that running a package leaves."""
        folder = self._layer.folder
        files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
        return any(not is_cache(name_of(folder, path)) for path in files)

    def absorb(self, source: Path, unit: Path) -> bool:
        """Move a dependency folder here from a command's layer. Return False if its place cannot be made."""
        is_absorbed = self._layer.absorb(source, unit)
        self._layer.save()
        return is_absorbed

    def take_from(self, inner: "PackageLayer") -> None:
        for unit in inner.units:
            self.absorb(inner._layer.folder / unit, unit)

    def clear(self) -> None:
        self._layer.clear()

    def read(self, store: CheckpointStore, guard: PathGuard, since_ns: int) -> ChangeSet:
        """Return its changes of the project as that was at `since_ns`. Call it inside a transaction."""
        top = self._layer.top
        base = Base(store, {}, Classifier(guard.root, top))
        base.begin((), ())
        base.started_ns = since_ns
        reader = LayerReader(store, guard, base, {name_of(guard.root, top / unit) for unit in self.units})
        for unit in self.units:
            reader.read(self._layer.folder / unit, top / unit)
        return reader.changes.select(lambda change: not (is_cache(change.name) and change.after))
