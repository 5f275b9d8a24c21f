"""The layer that keeps what a private view's commands have installed, until the view's changes land."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from lca_core.disk import files_in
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

    def changed_folders(self, root: Path) -> list[str]:
        """Name those in which it holds more than the caches that running a package leaves."""
        return sorted(name_of(root, self._layer.top / unit) for unit in self.units if any(self._files(unit)))

    def rewritten_folders(self, root: Path) -> list[str]:
        """Name those in which it replaces or deletes a file that the project has."""
        top = self._layer.top
        units = (unit for unit in self.units if any(os.path.lexists(top / file) for file in self._files(unit)))
        return sorted(name_of(root, top / unit) for unit in units)

    def find(self, path: Path) -> Path | None:
        """Return the file, or the mark of a deletion, that stands for a path of the project. No link is followed."""
        for folder in reversed(self.folders):
            own = folder / path.relative_to(self._layer.top)
            if os.path.realpath(own) == str(own) and os.path.lexists(own) and not own.is_dir():
                return own
        return None

    def _files(self, unit: Path) -> Iterator[Path]:
        folder = self._layer.folder
        paths = files_in(folder / unit) if (folder / unit).is_dir() else [folder / unit]
        return (path.relative_to(folder) for path in paths if not is_cache(name_of(folder, path)))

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
