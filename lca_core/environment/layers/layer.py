"""A chat's layers, and one command's."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path

from lca_core.config.home import lca_home, private_folder, project_key
from lca_core.disk import remove_tree, try_lock
from lca_core.environment.changes.change_set import ChangeSet, Content, enclosing, name_of
from lca_core.environment.changes.generated import Classifier
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.git import effects, refs
from lca_core.environment.layers import overlay_format
from lca_core.environment.layers.base import Base
from lca_core.environment.layers.reading import LayerReader
from lca_core.environment.layers.shown import ShownFiles
from lca_core.environment.layers.sorting import Output, Sorted, Sorter
from lca_core.environment.layers.warm import WarmLayer
from lca_core.environment.sandbox import repository
from lca_core.environment.sandbox.rules import Backend, Overlay, SandboxRules
from lca_core.environment.sandbox.sandbox import ProjectView
from lca_core.protocol.errors import describe_error

OLD_BUBBLEWRAP = "bubblewrap is older than 0.11"
_KEEP_UNUSED_SECONDS = 7 * 24 * 3600
_PROBE_SECONDS = 20
_NOTHING_SORTED = Sorted()


@dataclass(frozen=True, slots=True)
class LayerChanges:
    changes: ChangeSet = field(default_factory=ChangeSet)
    """All but caches and build output."""
    outputs: Mapping[str, Output] = field(default_factory=dict)
    """The build output that the command wrote to, by name."""
    private: Collection[str] = ()
    only_deletes_caches: bool = False


class Layers:
    """What lasts from one of a chat's commands to the next. Its methods block."""

    def __init__(self, guard: PathGuard) -> None:
        self.output_decisions: dict[str, bool] = {}
        """For each folder whose build output the user has been asked about: whether it lands."""
        self.guard = guard
        self.shown = ShownFiles()
        self.known_builds: set[Path] = set()
        self.lock = threading.Lock()
        """For the warm layer, since the agents of a team run commands at the same time."""
        self._problems: dict[Backend, str] = {}
        self._home: Path | None = None
        self._home_lock: int | None = None

    @cached_property
    def top(self) -> Path:
        """A layer covers the whole repository, so that a checkout in a part of one can finish."""
        return repository.enclosing_top(self.guard.root)

    @cached_property
    def warm(self) -> WarmLayer:
        return WarmLayer(self._claim_home(), self.top)

    def find_problem(self, backend: Backend) -> str:
        """Return why no layer can be mounted on this project, or "" if one can. It is tried once."""
        if not backend.can_mount:
            return f"{backend.name} has none"
        with self.lock:
            try:
                if backend not in self._problems:
                    self._problems[backend] = self._probe(backend)
            except (OSError, subprocess.TimeoutExpired) as error:  # It may pass, as a full disk does.
                return f"one cannot be made in {lca_home()}: {describe_error(error)}"
        return self._problems[backend]

    def open(self, store: CheckpointStore, shown: Mapping[str, Content | None], open_paths: Iterable[Path]) -> "Layer":
        """Make a layer for one command, which sees `shown` in place of the files on disk. The caller must close it."""
        with self.lock:
            layer = Layer(self, store, self._new_folder(), Base(store, shown))
            try:
                layer.set_up(open_paths)
            except BaseException:
                layer.close()
                raise
        return layer

    def close(self) -> None:
        if self._home_lock is not None:
            os.close(self._home_lock)
            self._home_lock = None
            self._home = None
            self.__dict__.pop("warm", None)

    def places(self) -> list[Path]:
        """Return the folders that a layer covers: the top, and any git folder outside that."""
        outside = repository.outside_folders(self.guard.root)
        return [self.top, *(folder for folder in outside if not folder.is_relative_to(self.top))]

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="command-", dir=self._claim_home()))

    def _claim_home(self) -> Path:
        """Take the project's first folder that no other chat is using, so that its caches outlast the chat."""
        if self._home is None:
            project = Path(os.path.realpath(private_folder("layers", project_key(self.guard.root))))
            for number in count():
                (project / str(number)).mkdir(exist_ok=True)
                self._home_lock = _try_to_lock(project / str(number))
                if self._home_lock is not None:
                    self._home = project / str(number)
                    break
            assert self._home
            os.utime(self._home)
            for leftover in self._home.glob("command-*"):
                remove_tree(leftover)
            _remove_unused_homes(project.parent)
        return self._home

    def _probe(self, backend: Backend) -> str:
        folder = self._new_folder()
        try:
            overlay_format.make_opaque(folder)
            overlay_format.make_whiteout(folder / "whiteout")
            mounts = tuple(_make_overlay(folder / str(number), place, ()) for number, place in enumerate(self.places()))
            with backend.launch(["/bin/sh", "-c", ":"], SandboxRules(self.guard.root, {}, mounts=mounts)) as launch:
                done = subprocess.run(
                    launch.argv,
                    pass_fds=launch.descriptors,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_PROBE_SECONDS,
                    check=False,
                )
        finally:
            remove_tree(folder)
        if b"Unknown option" in done.stderr:
            return OLD_BUBBLEWRAP
        return (done.stderr.decode(errors="replace").strip()[-300:] or "it failed to mount") if done.returncode else ""


class Layer:
    """One command's layer. Its methods block."""

    def __init__(self, layers: Layers, store: CheckpointStore, folder: Path, base: Base) -> None:
        self.view = ProjectView()
        self._layers = layers
        self._store = store
        self._folder = folder
        self._base = base
        self._overlays: list[Overlay] = []
        self._sorted = _NOTHING_SORTED
        self._unwanted: Collection[str] | None = None

    def set_up(self, open_paths: Iterable[Path]) -> None:
        layers = self._layers
        root = layers.guard.root
        lower = []
        shown_folder = self._folder / "shown"
        times = layers.shown.write(shown_folder, layers.top, root, self._base.shown)
        layers.warm.refresh(times)
        if layers.warm:
            lower.append(layers.warm.folder)
        if shown_folder.exists():
            lower.append(shown_folder)
        for number, place in enumerate(layers.places()):
            self._overlays.append(_make_overlay(self._folder / str(number), place, () if number else tuple(lower)))
        self.view = ProjectView(mounts=tuple(self._overlays))
        self._base.begin(open_paths, repository.git_folders(root))

    def is_empty(self) -> bool:
        """Tell whether the command has written nothing at all, which is quick to find out."""
        for overlay in self._overlays:
            overlay.upper.chmod(0o700)
        return not any(os.listdir(overlay.upper) for overlay in self._overlays)

    def read(self, ran_git: bool) -> LayerChanges:
        """Return what the command has changed. Call it once, inside a transaction of the store."""
        layers = self._layers
        root = layers.guard.root
        with layers.lock:
            classifier = Classifier(root, layers.top)
            sorter = Sorter(self._overlays[0].upper, layers.top, layers.warm, classifier, layers.known_builds)
            self._sorted = sorter.sorted
            sorter.sort()
        reader = LayerReader(self._store, layers.guard, self._base, self._names(self._sorted.generated))
        for overlay in self._overlays:
            reader.read_top(overlay.upper, overlay.place)
        changes = refs.normalize(reader.changes, root, self._store.blobs)
        changes = effects.drop_traces(self._store, changes, ran_git)
        outputs = {name_of(root, layers.top / output.unit): output for output in self._sorted.outputs}
        layers.known_builds.update(output.unit for output in outputs.values() if output.is_certain)
        deleted_caches = self._names(self._sorted.deleted_caches)
        only_deletes_caches = all(enclosing(change.name, deleted_caches) for change in changes)
        return LayerChanges(changes, outputs, reader.private, bool(changes) and only_deletes_caches)

    def read_outputs(self, outputs: Mapping[str, Output]) -> ChangeSet:
        """Return all that landing this build output would change. Call it inside a transaction of the store."""
        layers = self._layers
        reader = LayerReader(self._store, layers.guard, self._base, outputs)
        for output in outputs.values():
            if output.unit in layers.warm:
                reader.read(layers.warm.folder / output.unit, layers.top / output.unit)
        return reader.changes

    def keep_outputs(self, except_for: Collection[str]) -> None:
        """Let later commands see the caches and the build output, other than what has landed or is unwanted."""
        self._unwanted = except_for

    def close(self) -> None:
        """Remove the layer. Unless `keep_outputs` was called, what the command generated goes too."""
        self._base.close()
        units = [*self._sorted.caches, *(output.unit for output in self._sorted.outputs)]
        if self._sorted is not _NOTHING_SORTED:
            with self._layers.lock, suppress(OSError):  # Without its manifest, the warm layer is only made anew.
                warm = self._layers.warm
                unwanted = units if self._unwanted is None else [unit for unit in units if self._is_unwanted(unit)]
                warm.drop(unwanted)
                warm.restamp(units)
                warm.save()
        remove_tree(self._folder)

    def _is_unwanted(self, unit: Path) -> bool:
        return name_of(self._layers.guard.root, self._layers.top / unit) in (self._unwanted or ())

    def _names(self, units: Iterable[Path]) -> set[str]:
        return {name_of(self._layers.guard.root, self._layers.top / unit) for unit in units}


def _make_overlay(folder: Path, place: Path, lower: tuple[Path, ...]) -> Overlay:
    overlay = Overlay(place, lower, folder / "upper", folder / "work")
    overlay.work.mkdir(parents=True)
    overlay_format.mirror_folders(overlay.upper, place, Path())
    return overlay


def _try_to_lock(home: Path) -> int | None:
    """Return the descriptor that holds a folder's lock, or None if another chat holds it."""
    descriptor = os.open(home / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    if try_lock(descriptor):
        return descriptor
    os.close(descriptor)
    return None


def _remove_unused_homes(parent: Path) -> None:
    for home in list(parent.glob("*/*")):
        with suppress(OSError):
            if home.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                descriptor = _try_to_lock(home)
                if descriptor is not None:
                    remove_tree(home)
                    os.close(descriptor)
                    home.parent.rmdir()
