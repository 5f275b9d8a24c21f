"""The layer that keeps a chat's caches and private build output from one command to the next.

It holds units: whole folders or single files, each named by its path from the top of the layer.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lca_core.disk import has_changed_since, remove_tree, write_atomically
from lca_core.environment.checkpoints.schema import pack, unpack
from lca_core.environment.layers import overlay_format

_VERSION = 1
_NO_PLACE = 0
"""The stamp of a unit whose folder is not in the project."""


class WarmLayer:
    """Its methods block. Only the process that has locked `home` may use it."""

    def __init__(self, home: Path, top: Path) -> None:
        self.folder = home / "warm"
        self._manifest = home / "warm.msgpack"
        self.top = top
        self.known_builds: set[Path] = set()
        """The folders that this chat's commands have made as build output, and that may have landed since."""
        self._stamps: dict[Path, int] = {}
        """For each unit, the state of what it hides in the project."""
        self._shown: dict[str, int] = {}
        """The times of the unsaved texts from which the units may have been built, by path."""
        with suppress(OSError, ValueError):
            version, saved_top, stamps, shown = unpack(self._manifest.read_bytes())
            if version == _VERSION and saved_top == str(top):
                self._stamps = {Path(unit): stamp for unit, stamp in stamps.items()}
                self._shown = shown
        if not self._stamps:
            remove_tree(self.folder)

    def __contains__(self, unit: Path) -> bool:
        return unit in self._stamps

    def refresh(self, shown: Mapping[str, int]) -> None:
        """Drop the units that no longer fit the project. `shown` has the times of the next command's unsaved texts."""
        if any((shown.get(path) or _time_on_disk(path)) < time for path, time in self._shown.items()):
            # A file has gone back to an older text, which a build tool would take for built.
            stale = list(self._stamps)
        else:
            stale = [unit for unit, stamp in self._stamps.items() if stamp == _NO_PLACE or self._stamp(unit) != stamp]
        needs_saving = bool(stale or (self._stamps and self._shown != shown))
        self._shown = dict(shown)
        self.drop(stale)
        if needs_saving:
            self.save()
        for parent in {unit.parent for unit in self._stamps}:
            overlay_format.mirror_folders(self.folder, self.top, parent)

    def absorb(self, source: Path, unit: Path) -> bool:
        """Move a unit here from a command's layer. Return False if its place cannot be made."""
        self._manifest.unlink(missing_ok=True)  # Until `save`, a kill leaves nothing that would be trusted.
        self.folder.mkdir(exist_ok=True)
        try:
            if not overlay_format.mirror_folders(self.folder, self.top, unit.parent):
                return False
            _merge(source, self.folder / unit, self.top / unit)
        except PermissionError:  # A folder on the way is read-only.
            return False
        self._stamps = {other: stamp for other, stamp in self._stamps.items() if unit not in other.parents}
        self._stamps[unit] = self._stamp(unit)
        return True

    def units_under(self, folder: Path) -> list[Path]:
        return [unit for unit in self._stamps if unit == folder or folder in unit.parents]

    def drop(self, units: Iterable[Path]) -> None:
        for unit in units:
            self._manifest.unlink(missing_ok=True)
            self._stamps.pop(unit, None)
            for parent in unit.parents:
                with suppress(OSError):
                    (self.folder / parent).chmod(stat.S_IRWXU)
            remove_tree(self.folder / unit)
            for parent in unit.parents:
                with suppress(OSError):
                    (self.folder / parent).rmdir()

    def clear(self) -> None:
        self.drop(list(self._stamps))

    def accept(self, units: Iterable[Path], started_ns: int) -> None:
        """Take these units as fitting the project, now that their command's changes have landed.

        One that hides something which has changed since that command began is dropped instead.
        """
        for unit in [unit for unit in units if unit in self._stamps]:
            if any(has_changed_since(status, started_ns) for status in self._hidden_by(unit)):
                self.drop([unit])
            else:
                self._stamps[unit] = self._stamp(unit)

    def save(self) -> None:
        stamps = {str(unit): stamp for unit, stamp in self._stamps.items()}
        write_atomically(self._manifest, pack((_VERSION, str(self.top), stamps, self._shown)), 0o600)

    def _stamp(self, unit: Path) -> int:
        """Return a number that changes when anything does that the unit hides, or its folder goes."""
        try:
            parent = (self.top / unit.parent).lstat()
        except OSError:
            return _NO_PLACE
        # Python trusts its cache while a file has the same size and second of change.
        fields = [parent.st_ino, parent.st_ctime_ns if unit.name == "__pycache__" else 0]
        for status in self._hidden_by(unit):
            fields += (status.st_ino, status.st_ctime_ns)
        return hash(tuple(fields))

    def _hidden_by(self, unit: Path) -> Iterator[os.stat_result]:
        """Yield the status of each entry of the project that the unit replaces or deletes."""
        pending = [(str(unit), False)]
        while pending:
            name, is_deleted = pending.pop()
            with suppress(OSError):
                status = os.lstat(f"{self.top}/{name}")
                yield status
                if stat.S_ISDIR(status.st_mode):
                    own = self.folder / name
                    is_deleted = is_deleted or not own.is_dir() or overlay_format.is_opaque(own)
                    entries = os.listdir(f"{self.top}/{name}" if is_deleted else own)
                    pending += ((f"{name}/{entry}", is_deleted) for entry in sorted(entries))


def _merge(source: Path, target: Path, counterpart: Path | None) -> None:
    """Move an entry of a newer layer onto an older one. `counterpart` is what shows through from the project."""
    status = source.lstat()
    overlay_format.open_to_owner(source, status)
    is_folder = stat.S_ISDIR(status.st_mode)
    has_folder = target.is_dir() and not target.is_symlink()
    if is_folder and has_folder and not overlay_format.is_opaque(source):
        overlay_format.open_to_owner(target, target.lstat())
        below = None if overlay_format.is_opaque(target) else counterpart
        for entry in os.listdir(source):
            _merge(source / entry, target / entry, below and below / entry)
        target.chmod(stat.S_IMODE(status.st_mode))
        source.rmdir()
        return
    if is_folder and os.path.lexists(target):
        overlay_format.make_opaque(source)
    remove_tree(target)
    # A whiteout that hides nothing would show up in listings.
    if overlay_format.is_whiteout(status) and not (counterpart and os.path.lexists(counterpart)):
        source.unlink()
    else:
        source.rename(target)


def _time_on_disk(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0
