"""A chat's layers: where they are kept, and whether they work here."""

import asyncio
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from lca_core.config.home import lca_home, private_folder, project_key
from lca_core.disk import open_lock_file, remove_tree, try_lock
from lca_core.environment.changes.change_set import Content
from lca_core.environment.changes.generated import Classifier
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.layers import overlay_format
from lca_core.environment.layers.layer import Layer, make_overlay
from lca_core.environment.layers.shown import ShownFiles
from lca_core.environment.layers.warm import WarmLayer
from lca_core.environment.sandbox import repository
from lca_core.environment.sandbox.rules import Backend, Bind, Overlay, SandboxRules
from lca_core.protocol.errors import describe_error

OLD_BUBBLEWRAP = "bubblewrap is older than 0.11"
_KEEP_UNUSED_SECONDS = 7 * 24 * 3600
_PROBE_SECONDS = 20


class Layers:
    """What lasts from one of a chat's commands to the next. Its methods block."""

    def __init__(self, guard: PathGuard) -> None:
        self.output_decisions: dict[str, bool] = {}
        """For each folder whose build output the user has been asked about: whether it lands."""
        self.turn = asyncio.Lock()
        """Held from `open` until the layer is closed, since the warm layer must not change while it is mounted."""
        self._guard = guard
        self._shown = ShownFiles()
        self._warm: WarmLayer | None = None
        self._probe_lock = threading.Lock()
        self._problems: dict[Backend, str] = {}
        self._home: Path | None = None
        self._home_lock: int | None = None

    @cached_property
    def top(self) -> Path:
        """A layer covers the whole repository, so that a checkout in a part of one can finish."""
        return repository.enclosing_top(self._guard.root)

    def find_problem(self, backend: Backend) -> str:
        """Return why no layer can be mounted on this project, or "" if one can. It is tried once."""
        if not backend.can_mount:
            return f"{backend.name} has none"
        with self._probe_lock:
            try:
                if backend not in self._problems:
                    self._problems[backend] = self._probe(backend)
            except (OSError, subprocess.TimeoutExpired) as error:  # It may pass, as a full disk does.
                return f"one cannot be made in {lca_home()}: {describe_error(error)}"
        return self._problems[backend]

    def open(self, store: CheckpointStore, shown: Mapping[str, Content | None], open_paths: Iterable[Path]) -> Layer:
        """Make a layer for one command, which sees `shown` in place of the files on disk. The caller must close it."""
        if self._warm is None:
            self._warm = WarmLayer(self._claim_home(), self.top)
        layer = Layer(self._guard, store, self._new_folder(), self._warm, self._shown, shown)
        try:
            layer.set_up(self._places(), open_paths)
        except BaseException:
            layer.close()
            raise
        return layer

    @contextmanager
    def around_root(self, backend: Backend | None) -> Iterator[tuple[Overlay | Bind, ...]]:
        """Yield mounts under which a job can write build output above the project, as Cargo does in a workspace.

        That output is thrown away. The project is the real one, and the other sources are real but read-only.
        """
        root = self._guard.root
        if self.top == root or not backend or self.find_problem(backend):
            yield ()
            return
        classifier = Classifier(self.top)
        sources = []
        for path in self.top.iterdir():
            is_folder = path != root and path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK)
            if is_folder and not classifier.folder_kind(path, set(os.listdir(path)).__contains__):
                sources.append(Bind(path, path, is_writable=False))
        folder = self._new_folder()
        try:
            yield make_overlay(folder, self.top, ()), *sources, Bind(root, root, is_writable=True)
        finally:
            remove_tree(folder)

    def close(self) -> None:
        if self._home_lock is not None:
            os.close(self._home_lock)
            self._home_lock = None
            self._home = None
            self._warm = None

    def _places(self) -> list[Path]:
        """Return the folders that a layer covers: the top, and any git folder outside that."""
        outside = repository.outside_folders(self._guard.root)
        return [self.top, *(folder for folder in outside if not folder.is_relative_to(self.top))]

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="command-", dir=self._claim_home()))

    def _claim_home(self) -> Path:
        """Take the project's first folder that no other chat is using, so that its caches outlast the chat."""
        if self._home is None:
            project = Path(os.path.realpath(private_folder("layers", project_key(self._guard.root))))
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
            mounts = tuple(make_overlay(folder / str(number), place, ()) for number, place in enumerate(self._places()))
            with backend.launch(["/bin/sh", "-c", ":"], SandboxRules(self._guard.root, {}, mounts=mounts)) as launch:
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


def _try_to_lock(home: Path) -> int | None:
    """Return the descriptor that holds a folder's lock, or None if another chat holds it."""
    descriptor = open_lock_file(home / "lock")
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
