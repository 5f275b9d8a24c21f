"""A copy of the project, which shows staged edits to a command where no layer can be mounted."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from lca_core.disk import clone_file, remove_tree
from lca_core.environment.changes.change_set import Change, ChangeSet, Content, child_name
from lca_core.environment.changes.generated import Classifier, Generated
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.layers.base import Base, read_version
from lca_core.environment.layers.shown import write_content
from lca_core.environment.sandbox.rules import Bind
from lca_core.environment.sandbox.sandbox import ProjectView
from lca_core.protocol.errors import ToolError

MAX_BYTES = 2 * 1024**3

_Stamp = tuple[int, ...]


class ProjectCopy:
    """Dependency folders and git's are shared with the project. Build output is left out. Its methods block."""

    def __init__(self, guard: PathGuard, store: CheckpointStore, shown: Mapping[str, Content | None]) -> None:
        self._guard = guard
        self._store = store
        self._classifier = Classifier(guard.root)
        self._base = Base(store, shown, self._classifier)
        self._temporary = Path(os.path.realpath(tempfile.mkdtemp(prefix="lca-copy-")))
        self._folder = self._temporary / (guard.root.name or "project")
        self._shared: set[str] = set()
        self._stamps: dict[str, _Stamp] = {}

    def make(self, can_mount: bool) -> ProjectView:
        """Copy the project. With `can_mount`, the copy takes its place. Raises ToolError if it is too large."""
        root = self._guard.root
        self._base.begin((), ())
        self._copy_files()
        self._write_shown()
        for name in self._shared:
            if not can_mount:
                (self._folder / name).symlink_to(root / name)
            elif (root / name).is_dir():
                (self._folder / name).mkdir()
            else:
                (self._folder / name).touch()
        self._stamps = self._list()
        if can_mount:
            shared = (Bind(root / name, root / name, is_writable=False) for name in self._shared)
            return ProjectView(mounts=(Bind(root, self._folder, is_writable=True), *shared))
        # A package that is installed as editable would lead back to the project's own files.
        search_path = os.pathsep.join(str(folder) for folder in (self._folder / "src", self._folder))
        return ProjectView(copy=self._folder, variables={"PYTHONPATH": search_path})

    def read(self) -> ChangeSet:
        """Return what the command has changed, but for generated files. Call it inside a transaction of the store."""
        stamps = self._list()
        changes = []
        sources = {}
        for name in sorted({name for name, _ in self._stamps.items() ^ stamps.items()}):
            before = self._base.version(name, is_in_folder=name in self._stamps, keep=True)
            after = read_version(self._store.blobs, self._folder / name, keep=True) if name in stamps else None
            if before != after:
                changes.append(Change(name, before, after))
                sources[name] = self._folder / name
        return ChangeSet(tuple(changes), sources=sources)

    def close(self) -> None:
        remove_tree(self._temporary)

    def _copy_files(self) -> None:
        root = self._guard.root
        total_bytes = 0
        pending = [""]
        self._folder.mkdir()
        while pending:
            folder = pending.pop()
            for name in (child_name(folder, entry) for entry in os.listdir(root / folder)):
                self._store.blobs.check_cancelled()
                path = root / name
                status = path.lstat()
                kind = self._kind(name, path, status)
                if kind is Generated.DEPENDENCIES or path.name == ".git":
                    self._shared.add(name)
                elif kind or self._guard.is_private(path):
                    continue
                elif stat.S_ISLNK(status.st_mode):
                    (self._folder / name).symlink_to(os.readlink(path))
                elif stat.S_ISDIR(status.st_mode) and os.access(path, os.R_OK | os.X_OK):
                    (self._folder / name).mkdir()
                    pending.append(name)
                elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                    total_bytes += status.st_size
                    if total_bytes > MAX_BYTES:
                        raise ToolError(
                            f"The command was not run: it needs a copy of the project, which has over "
                            f"{MAX_BYTES // 1024**3} GiB. `lca doctor` says why there are no layers here."
                        )
                    clone_file(path, self._folder / name)
                    shutil.copystat(path, self._folder / name)

    def _write_shown(self) -> None:
        for name, content in sorted(self._base.shown.items(), key=lambda item: item[0]):
            path = self._folder / name
            if not Path(os.path.realpath(path.parent)).is_relative_to(self._folder):
                continue
            if not (content and stat.S_ISDIR(content.mode) and path.is_dir()):
                remove_tree(path)
            if content:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_content(path, content, time.time_ns())
        self._shared = {name for name in self._shared if not os.path.lexists(self._folder / name)}

    def _list(self) -> dict[str, _Stamp]:
        """Return a stamp for each entry of the copy that is not generated."""
        stamps: dict[str, _Stamp] = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            for name in (child_name(folder, entry) for entry in os.listdir(self._folder / folder)):
                path = self._folder / name
                status = path.lstat()
                is_new = bool(self._stamps) and name not in self._stamps
                if name in self._shared or self._guard.is_private(self._guard.root / name):
                    continue
                if is_new and self._kind(name, path, status, is_new):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    path.chmod(status.st_mode | stat.S_IRWXU)
                    stamps[name] = ()
                    pending.append(name)
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    stamps[name] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return stamps

    def _kind(self, name: str, actual: Path, status: os.stat_result, is_new: bool = False) -> Generated | None:
        path = self._guard.root / name
        if stat.S_ISDIR(status.st_mode):
            return self._classifier.folder_kind(path, lambda entry: os.path.lexists(actual / entry), is_new)
        return self._classifier.file_kind(path, actual) if is_new else None
