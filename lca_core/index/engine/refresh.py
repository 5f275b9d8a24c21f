"""Bringing the store into line with the disk, a little at a time, so that requests are answered in between."""

import os
import time
from collections import OrderedDict, deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from lca_core.disk import has_reliable_timestamps
from lca_core.index.engine.document import Document, analyse
from lca_core.index.engine.store import Store, Update
from lca_core.index.protocol import MOST_BYTES, digest
from lca_core.index.selection import IGNORE_FILES, MAX_BYTES, VENV_MARK, Filter, Selection, searchable
from lca_core.index.words import Splitter

_EMPTY = digest(b"")
_ROOMY = 0.99


class _Folder(NamedTuple):
    filter: Filter
    children: frozenset[str]
    entries: int
    size: int


class Refresher:
    """Folders are named as in the store. Those nearest the root come first, and so are within any limit."""

    def __init__(self, store: Store, selection: Selection, most_entries: int, backwards: bool = False) -> None:
        """One that goes `backwards` reads the files in the opposite order, and so shares the work with another."""
        self._backwards = backwards
        self.folders: dict[str, _Folder] = {}
        self.cut = False
        """The project is past a limit."""
        self.done = 0
        """Of the files that have had to be read since it was last idle."""
        self._store = store
        self._selection = selection
        self._most_entries = most_entries
        self._entries = self._size = 0
        self._unlisted: deque[str] = deque()
        self._unread = OrderedDict[tuple[str, str], str]()
        """Folders and names, with the stamps that were listed."""
        self._folder_lost = False
        self._outside = selection.outside()
        self._splitter = Splitter()

    @property
    def listing(self) -> bool:
        return bool(self._unlisted)

    @property
    def busy(self) -> bool:
        return bool(self._unlisted or self._unread)

    @property
    def total(self) -> int:
        return self.done + len(self._unread)

    @property
    def outdated(self) -> bool:
        """Whether it needs `check_all` for a reason that no watcher tells of."""
        has_room = self._entries < self._most_entries * _ROOMY and self._size < MOST_BYTES * _ROOMY
        return (self.cut and has_room) or self._outside != self._selection.outside()

    def check_all(self) -> None:
        self._outside = self._selection.outside()
        self.folders, self.cut, self._entries, self._size = {}, False, 0, 0
        self._unlisted, self._folder_lost = deque([""]), True
        self._unread.clear()

    def check(self, folders: Iterable[str]) -> None:
        """Their own files, and whatever below them is new."""
        self._unlisted += sorted(self.folders.keys() & set(folders).difference(self._unlisted))

    def changed(self, names: Iterable[str]) -> None:
        """A busy file that is left out, such as a log, costs no listing."""
        folders = set()
        for name in names:
            folder, base = name[: name.rfind("/") + 1], name.rpartition("/")[2]
            if base == VENV_MARK:
                folders |= {_above(folder)}
            elif folder not in folders and (listed := self.folders.get(folder)):
                is_folder = f"{name}/" in listed.children or os.path.isdir(self._selection.guard.root / name)
                if is_folder or base in IGNORE_FILES or self._selection.takes(listed.filter, name):
                    folders.add(folder)
        self.check(folders)

    def work(self, seconds: float) -> None:
        deadline, updates = time.monotonic() + seconds, list[Update]()
        while self._unlisted and time.monotonic() < deadline:
            self._list(self._unlisted.popleft())
        if self._folder_lost:
            if self._unlisted:
                return
            self._folder_lost = False
            lost = (folder for folder in self._store.folders() if folder not in self.folders)
            self._store.remove([(folder, name) for folder in lost for name in self._store.stamps(folder)])
        # Reading has its share, however often large folders have to be listed again.
        deadline = max(deadline, time.monotonic() + seconds / 2)
        while self._unread and time.monotonic() < deadline:
            # The latest first: a file that has just been saved does not wait for a backlog.
            (folder, name), stamp = self._unread.popitem(last=not self._backwards)
            if folder in self.folders and (update := self._read(folder, name, stamp)):
                updates.append(update)
            self.done += 1
        self._store.save(updates)
        if not self.busy:
            self._store.mark_whole()
            self.done = 0

    def _list(self, folder: str) -> None:
        parent = self.folders.get(_above(folder)) if folder else None
        if folder and not (parent and folder in parent.children):
            return
        here = self._selection.within(parent.filter if parent else self._outside, folder)
        earlier = self._forget(folder)
        stamps, children, size = self._entries_of(folder, here)
        self.folders[folder] = listed = _Folder(here, frozenset(children), len(stamps) + len(children), size)
        self._entries, self._size = self._entries + listed.entries, self._size + size
        self._drop(earlier.children - listed.children if earlier else ())
        self._unlisted += sorted(listed.children - earlier.children if earlier and earlier.filter == here else children)
        stored = self._store.stamps(folder)
        self._store.remove([(folder, name) for name in stored.keys() - stamps.keys()])
        self._unread |= {(folder, name): stamps[name] for name in sorted(stamps) if stored.get(name) != stamps[name]}
        if earlier and earlier.filter != here:
            for left_out in [(at, name) for at, name in self._unread if at == folder and name not in stamps]:
                del self._unread[left_out]

    def _entries_of(self, folder: str, here: Filter) -> tuple[dict[str, str], list[str], int]:
        """The stamps of its files, its folders, and the size of the files. No more than are within the limits."""
        stamps, children, size = dict[str, str](), list[str](), 0
        with suppress(OSError), os.scandir(f"{self._selection.guard.root}/{folder}") as entries:
            for entry in entries:
                with suppress(OSError):
                    is_folder = entry.is_dir(follow_symlinks=False)
                    name = folder + entry.name + "/" * is_folder
                    if not (is_folder or entry.is_file(follow_symlinks=False)) or not self._selection.takes(here, name):
                        continue
                    if (
                        self._entries + len(stamps) + len(children) >= self._most_entries
                        or self._size > MOST_BYTES - size
                    ):
                        self.cut = True
                        break
                    if is_folder:
                        children.append(name)
                    elif (status := entry.stat(follow_symlinks=False)).st_size <= MAX_BYTES:
                        stamps[entry.name], size = _stamp(status), size + status.st_size
        return stamps, children, size

    def _forget(self, folder: str) -> _Folder | None:
        if earlier := self.folders.pop(folder, None):
            self._entries, self._size = self._entries - earlier.entries, self._size - earlier.size
        return earlier

    def _drop(self, folders: Iterable[str]) -> None:
        waiting = list(folders)
        while waiting:
            self._folder_lost = True
            waiting += earlier.children if (earlier := self._forget(waiting.pop())) else ()

    def _read(self, folder: str, name: str, stamp: str) -> Update | None:
        if (known := self._store.state(folder, name))[0] == stamp:
            return None  # Another process has read it meanwhile.
        try:
            data, status = self._selection.read(folder + name)
        except OSError:
            return Update(folder, name, "", _EMPTY, Document()) if known[1] not in (-1, _EMPTY) else None
        update = Update(folder, name, _stamp(status) if has_reliable_timestamps(status) else "", digest(data))
        if update.digest == known[1]:
            return update if update.stamp != known[0] else None
        return update._replace(document=analyse(folder + name, searchable(data), self._splitter))


def _above(folder: str) -> str:
    return folder[: folder.rfind("/", 0, -1) + 1]


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns:x} {status.st_ctime_ns:x} {status.st_size:x}"
