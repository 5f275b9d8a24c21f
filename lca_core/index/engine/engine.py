"""One project's index: what can be asked of it, and the work that keeps it fresh."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lca_core.config.home import private_folder, project_key
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.walk import any_glob
from lca_core.index.engine import repo_map
from lca_core.index.engine.refresh import Refresher
from lca_core.index.engine.store import Store
from lca_core.index.protocol import Hit, Status, Terms
from lca_core.index.selection import Selection
from lca_core.index.words import WORD, Splitter

if TYPE_CHECKING:
    from lca_core.index.engine.bm25 import Catalogue
    from lca_core.index.engine.meanings import Meanings
    from lca_core.index.engine.watcher import Watcher

_UNUSED_DAYS = 60
_MOST_SYMBOLS = 500


class Engine:
    """numpy is loaded for the first search, since building needs none."""

    def __init__(self, terms: Terms) -> None:
        guard = PathGuard(Path(terms.root))
        guard.hide(tuple(terms.hidden))
        self._selection = Selection(guard, tuple(terms.ignore))
        self._folder = private_folder("index", project_key(guard.root))
        _drop_unused(self._folder)
        self._store = Store(self._folder)
        self._refresher = Refresher(self._store, self._selection, terms.most_files, terms.assisting)
        self._splitter = Splitter()
        self._catalogue: tuple[tuple[int, int], Catalogue] | None = None
        self._meanings: Meanings | None = None
        self._watcher: Watcher | None = None
        if terms.watch:
            from lca_core.index.engine import watcher

            self._watcher = watcher.Watcher(guard.root)
        self.check_all()

    @property
    def fresh(self) -> bool:
        return not self._refresher.busy

    @property
    def watching(self) -> bool:
        return bool(self._watcher and not self._watcher.problem)

    def status(self) -> Status:
        refresher, problem = self._refresher, self._watcher.problem if self._watcher else ""
        total = 0 if refresher.listing else refresher.total
        return Status(
            self._store.whole, refresher.busy, refresher.done, total, refresher.cut, problem, self._store.edition
        )

    def work(self, seconds: float) -> bool:
        """Says whether there is more to do."""
        self._take_changes()
        if self._refresher.busy and self._store.replaced:
            self.start_afresh()
        if self._refresher.busy:
            self._refresher.work(seconds)
        if self._watcher and not self._refresher.listing:
            self._refresher.check(self._watcher.follow(self._refresher.folders))
        return self._refresher.busy or bool(self._meanings and self._meanings.work(seconds))

    def wait_for_changes(self) -> None:
        """In any thread: until there may be `work` to do."""
        if self._watcher:
            self._watcher.wait()

    def notice_changes(self) -> None:
        """From here on, it is `fresh` only once it has all that has changed until now."""
        if self._store.replaced:
            self.start_afresh()
        # Another process may have other settings.
        elif self.fresh and (
            not self.watching or self._store.foreign_edition != self._foreign or self._refresher.outdated
        ):
            self.check_all()
        elif not (self.watching or self._refresher.listing):
            self._refresher.check(self._refresher.folders)
        else:
            self._take_changes()

    def check_all(self) -> None:
        self._foreign = self._store.foreign_edition
        self._refresher.check_all()

    def start_afresh(self) -> None:
        """The vectors stay: they cost requests, and depend on nothing but their text."""
        self._store.start_afresh()
        self.check_all()

    def mend(self) -> None:
        """After a sign of damage."""
        if self._meanings and not self._meanings.vectors.sound:
            self._meanings.vectors.start_afresh()
            self._meanings = None
        else:
            self.start_afresh()

    def counts(self) -> tuple[int, int]:
        return self._store.counts()

    def search(self, text: str, most: int, model: str = "", digest: int = 0) -> list[Hit]:
        """With a model, the query's vector is the one that is kept under `digest`."""
        from lca_core.index.engine import bm25, query, ranking

        with self._store.reading():
            if not self._catalogue or self._catalogue[0] != self._edition:
                self._catalogue = self._edition, bm25.Catalogue(self._store)
            near = self.meanings(model).nearest(digest) if model else {}
            hits = ranking.rank(self._store, self._catalogue[1], query.understand(text, self._splitter), near, most)
        return [hit for hit in hits if self._still_there(hit.path)]

    def symbols(self, word: str) -> list[tuple[str, str, int, int]]:
        """The definitions whose names hold `word` in any case, shortest first: symbol, path, first and last line."""
        rows = self._store.db.execute(
            "SELECT ltrim(owner || '.' || own.name, '.'), folder || files.name, first, last FROM definitions AS own "
            "JOIN files ON id = file WHERE instr(lower(own.name), lower(?)) ORDER BY length(own.name) LIMIT ?",
            (word, _MOST_SYMBOLS),
        )
        return [row for row in rows.fetchall() if self._still_there(row[1])]

    def holding(self, name: str) -> list[str] | None:
        """The files that have every part of `name`. None if it has no part that is indexed."""
        parts = [term for word in WORD.findall(name) for term in self._splitter[word][:-1] or self._splitter[word]]
        return sorted(filter(self._still_there, self._store.holding(parts))) if parts else None

    def repo_map(self, room: int, withheld: Sequence[str]) -> tuple[list[str], list[str]]:
        """The project's languages, and the lines of its map."""
        is_withheld = any_glob(withheld)
        with self._store.reading():
            lines = repo_map.lines(self._store, room, lambda path: not is_withheld(path) and self._still_there(path))
            return repo_map.languages(self._store), lines

    def unembedded(self, model: str, most: int, withheld: Sequence[str]) -> tuple[list[tuple[int, str, str]], int]:
        return self.meanings(model).take(most, withheld)

    def embedded(self, model: str, vectors: Mapping[str, Sequence[float]], batch: bool) -> None:
        self.meanings(model).add({int(digest): vector for digest, vector in vectors.items()}, batch)

    def has_vector(self, model: str, digest: int) -> bool:
        return not self.meanings(model).vectors.missing([digest])

    def meanings(self, model: str) -> "Meanings":
        from lca_core.index.engine.meanings import Meanings

        if not self._meanings or self._meanings.vectors.model != model or self._meanings.vectors.replaced:
            self._meanings = Meanings(self._store, self._selection, model, lambda: self._edition)
        return self._meanings

    @property
    def _edition(self) -> tuple[int, int]:
        return self._store.edition, self._store.foreign_edition

    def _take_changes(self) -> None:
        if (changed := self._watcher.changed() if self._watcher else ()) is None:
            self.check_all()
        elif changed:
            self._refresher.changed(changed)

    def _still_there(self, path: str) -> bool:
        """While it is not fresh, the store may have a file that has since been deleted or left out."""
        return self.fresh or (os.path.isfile(self._selection.guard.root / path) and self._selection.admits(path))


def _drop_unused(own: Path) -> None:
    os.utime(own)
    for folder in own.parent.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _UNUSED_DAYS * 86_400:
                shutil.rmtree(folder)
