"""Undo, redo and named checkpoints."""

import asyncio
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.checkpoints import changes as recorded
from lca_core.environment.checkpoints import planning, transaction
from lca_core.environment.checkpoints.recorder import Edit, Recorder
from lca_core.environment.checkpoints.store import Change, CheckpointEntry, CheckpointStore, pack, unpack
from lca_core.environment.checkpoints.tree import MAX_FILES, Folder, Scanner, TooLargeError, Tree, compare
from lca_core.environment.checkpoints.uncovered import format_paths
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import TextFile
from lca_core.protocol.editor import Buffer, Editor
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.text import fix_surrogates


@dataclass(frozen=True, slots=True)
class RestoreReport:
    headline: str
    files: list[str]
    conflicts: list[str]
    gaps: list[str]
    session: str = ""

    @property
    def details(self) -> list[str]:
        lines = [f"Changed: {format_paths(self.files)}"] if self.files else ["No file had to change."]
        lines += [f"Left as they are, in conflict: {format_paths(self.conflicts)}"] * bool(self.conflicts)
        return lines + [f"Not covered: {gap}" for gap in self.gaps]


class CheckpointHistory:
    """A project's, across all its chats. `skip` goes on past files in conflict, and leaves them as they are."""

    def __init__(self, guard: PathGuard, editor: Editor, store: CheckpointStore | None = None) -> None:
        self._guard = guard
        self._editor = editor
        self._store = store or CheckpointStore(guard.root)

    def close(self) -> None:
        self._store.close()

    def recover(self) -> list[str] | None:
        """Roll back a change that a crash left half made. If there was one, gives the files that had to stay."""
        if not self._store.path.exists():
            return None
        with transaction.exclusive(self._store) as recovered:
            return recovered

    def entries(self) -> list[CheckpointEntry]:
        if not self._store.path.exists():
            return []
        with transaction.exclusive(self._store):
            return self._store.entries()

    async def undo(self, skip: bool) -> RestoreReport:
        if not (done := [entry for entry in self.entries() if not entry.undone]):
            raise LcaError(
                f"There is nothing to undo in {self._guard.root}.", "Undo works in the folder where the chat did."
            )
        return await self.take_back(done[-1:], f'Undid "{done[-1].title}".', skip)

    async def redo(self, skip: bool) -> RestoreReport:
        if not (undone := [entry for entry in self.entries() if entry.undone]):
            raise LcaError("There is nothing to redo in this project.")
        entry = max(undone, key=lambda entry: entry.undone)
        with self._store.transaction() as db:
            changes, _ = self._store.steps(entry.id)
        plan = await self._apply(
            changes, skip, lambda: db.execute("UPDATE entries SET undone = 0 WHERE id = ?", (entry.id,))
        )
        return _report(f'Redid "{entry.title}".', plan, [], entry.session)

    async def take_back(self, entries: list[CheckpointEntry], headline: str, skip: bool) -> RestoreReport:
        """Undo these, given oldest first, as one change."""
        with self._store.transaction() as db:
            steps = [self._store.steps(entry.id) for entry in entries]

        def finish() -> None:
            for entry in reversed(entries):
                db.execute(
                    "UPDATE entries SET undone = (SELECT max(undone) + 1 FROM entries) WHERE id = ?", (entry.id,)
                )

        wanted = [change.inverse() for changes, _ in steps for change in changes][::-1]
        gaps = list(dict.fromkeys(gap for _, gaps in steps for gap in gaps))
        return _report(headline, await self._apply(wanted, skip, finish), gaps, entries[-1].session if entries else "")

    async def add(self, edits: list[Edit], recorder: Recorder) -> None:
        """Make all of these or none, around what the user has done since. The store must be the recorder's."""
        with self._store.transaction():
            changes = recorder.changes(edits)
        await self._apply(changes, False, lambda: recorder.record(changes))

    async def changed(self, entries: list[CheckpointEntry], only: str = "") -> list[recorded.Changed]:
        unsaved = {name: buffer.unsaved or b"" for name, buffer in (await self._unsaved()).items()}
        with self._store.transaction():
            found = await asyncio.to_thread(recorded.changed, self._store, entries, unsaved, only)
        return [file for file in found if not self._guard.is_private(self._guard.root / file.name)]

    def texts(self, file: recorded.Changed) -> tuple[TextFile, TextFile] | None:
        with self._store.transaction():
            return recorded.texts(self._store, file)

    async def revert(self, file: recorded.Changed, data: bytes | None, session: str) -> RestoreReport:
        """Give the file this content, or with None take back all of its change. That can itself be undone."""
        with self._store.transaction():
            change = Change(file.name, file.now, file.without) if data is None else recorded.to(self._store, file, data)

        def finish() -> None:
            self._store.add_step(self._store.add_entry(session, file.turn, f"revert in {file.name}"), [change])

        return _report(f"Reverted a change to {file.name}.", await self._apply([change], False, finish), [], session)

    def named(self) -> list[tuple[str, float]]:
        """Each with its time, newest first."""
        with self._store.transaction() as db:
            return db.execute("SELECT name, at FROM named ORDER BY at DESC").fetchall()

    async def save(self, name: str) -> str:
        """Gives the name, which is the time if none is given."""
        name = fix_surrogates(name).strip() or time.strftime("%Y-%m-%d-%H%M%S")
        if name in dict(self.named()):
            raise UsageError(f'There is a checkpoint "{name}" already.', "Choose another name, or delete that one.")
        self.recover()
        tree = await asyncio.to_thread(self._scan)
        with self._store.transaction() as db:
            db.execute("REPLACE INTO named VALUES (?, ?, ?)", (name, time.time(), zlib.compress(pack(tree), 1)))
        return name

    async def restore(self, name: str, skip: bool) -> RestoreReport:
        """Make the project as it was, by a change that can itself be undone. No name means the newest."""
        name = self._existing(name)
        self.recover()
        with self._store.transaction() as db:
            (packed,) = db.execute("SELECT tree FROM named WHERE name = ?", (name,)).fetchone()
            saved = {prefix: Folder(*listing) for prefix, listing in unpack(zlib.decompress(packed)).items()}
        changes, unkept = compare(await asyncio.to_thread(self._scan), saved)

        def finish() -> None:
            if changes:
                self._store.add_step(self._store.add_entry("", 0, f"restore {name}"), changes)

        gaps = [f"ignored or very large files: {format_paths(unkept)}"] if unkept else []
        return _report(f'Restored "{name}"; undo takes that back.', await self._apply(changes, skip, finish), gaps)

    def forget(self, name: str) -> None:
        with self._store.transaction() as db:
            db.execute("DELETE FROM named WHERE name = ?", (self._existing(name),))

    def _existing(self, name: str) -> str:
        names = [known for known, _ in self.named()]
        if not names or (name and name not in names):
            known = f"There are: {format_paths(names)}." if names else "None has been saved in this project."
            raise UsageError(f'There is no checkpoint "{name}".' if name else "There is no checkpoint.", known)
        return name or names[0]

    def _scan(self) -> Tree:
        try:
            return Scanner(self._store, self._guard).scan()
        except TooLargeError:
            raise LcaError(f"The project has over {MAX_FILES:,} files or 2 GiB that git does not ignore.") from None

    async def _apply(self, wanted: list[Change], skip: bool, finish: Callable[[], object]) -> planning.Plan:
        buffers = await self._unsaved({change.name for change in wanted})
        unsaved = {name: buffer.unsaved or b"" for name, buffer in buffers.items()}
        begun: list[Path] = []
        written = False
        try:
            with transaction.exclusive(self._store):
                plan = await asyncio.to_thread(planning.plan, self._store, wanted, unsaved)
                if plan.conflicts and not skip:
                    raise LcaError(
                        "Nothing was changed, because of a conflict with later edits to "
                        f"{format_paths(plan.conflicts)}.",
                        "To leave those as they are and do the rest, add --skip-conflicts.",
                    )
                for name, _, after in plan.changes:
                    if name in buffers and after and after.is_file:
                        path, data = self._guard.root / name, self._store.get(after.hash)
                        if buffers[name].conflicted or not await self._editor.begin_write(
                            path, buffers[name].version, data
                        ):
                            raise LcaError(f"Nothing was changed: {name} is being edited.", "Save it, and try again.")
                        begun.append(path)
                await asyncio.to_thread(transaction.apply, self._store, plan.changes, finish)
                written = True
                return plan
        finally:
            for path in begun:
                await self._editor.end_write(path, written)
            await self._editor.files_changed()

    async def _unsaved(self, names: set[str] | None = None) -> dict[str, Buffer]:
        found = {}
        for path in await self._editor.unsaved_paths():
            wanted = path.is_relative_to(self._guard.root) and (names is None or self._guard.relative(path) in names)
            if wanted and (buffer := await self._editor.buffer(path)) and buffer.unsaved is not None:
                found[self._guard.relative(path)] = buffer
        return found


def _report(headline: str, plan: planning.Plan, gaps: list[str], session: str = "") -> RestoreReport:
    files = sorted(name for name, *sides in plan.changes if any(side and not side.is_folder for side in sides))
    return RestoreReport(headline, files, plan.conflicts, gaps, session)
