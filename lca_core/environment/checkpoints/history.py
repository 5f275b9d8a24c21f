"""Undo, redo and named checkpoints."""

import asyncio
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.checkpoints import planning, transaction
from lca_core.environment.checkpoints.changes import NetChange, change_content, find_net_changes, read_texts
from lca_core.environment.checkpoints.recorder import FileEdit, UndoRecorder
from lca_core.environment.checkpoints.store import (
    COMPRESSION_LEVEL,
    Change,
    CheckpointEntry,
    CheckpointStore,
    pack,
    unpack,
)
from lca_core.environment.checkpoints.tree import (
    MAX_FILES,
    FolderListing,
    TooLargeError,
    Tree,
    TreeScanner,
    compare_trees,
)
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
        if self.conflicts:
            lines.append(f"Left as they are, in conflict: {format_paths(self.conflicts)}")
        return lines + [f"Not covered: {gap}" for gap in self.gaps]


class CheckpointHistory:
    """The checkpoints of one project, across all its chats.

    A conflict with later edits raises LcaError and changes nothing. With `skip_conflicts`, the files in conflict are
    left as they are and the rest are changed.
    """

    def __init__(self, guard: PathGuard, editor: Editor, store: CheckpointStore | None = None) -> None:
        self._guard = guard
        self._editor = editor
        self._store = store or CheckpointStore(guard.root)

    def close(self) -> None:
        self._store.close()

    def recover(self) -> list[str] | None:
        """Roll back a change that a crash left half made. Return the files not restored, or None if there was none."""
        if not self._store.path.exists():
            return None
        with transaction.exclusive(self._store) as not_restored:
            return not_restored

    def entries(self) -> list[CheckpointEntry]:
        """Return all entries, oldest first."""
        if not self._store.path.exists():
            return []
        with transaction.exclusive(self._store):
            return self._store.entries()

    async def undo(self, skip_conflicts: bool) -> RestoreReport:
        in_effect = [entry for entry in self.entries() if not entry.undone]
        if not in_effect:
            raise LcaError(
                f"There is nothing to undo in {self._guard.root}.", "Undo works in the folder where the chat did."
            )
        latest = in_effect[-1]
        return await self.undo_entries([latest], f'Undid "{latest.title}".', skip_conflicts)

    async def redo(self, skip_conflicts: bool) -> RestoreReport:
        undone = [entry for entry in self.entries() if entry.undone]
        if not undone:
            raise LcaError("There is nothing to redo in this project.")
        entry = max(undone, key=lambda entry: entry.undone)
        with self._store.transaction() as db:
            changes, _ = self._store.steps(entry.id)

        def mark_redone() -> None:
            db.execute("UPDATE entries SET undone = 0 WHERE id = ?", (entry.id,))

        plan = await self._apply(changes, mark_redone, skip_conflicts)
        return _build_report(f'Redid "{entry.title}".', plan, gaps=[], session=entry.session)

    async def undo_entries(self, entries: list[CheckpointEntry], headline: str, skip_conflicts: bool) -> RestoreReport:
        """Undo the entries, which are oldest first, as one change."""
        changes = []
        gaps = []
        with self._store.transaction() as db:
            for entry in entries:
                entry_changes, entry_gaps = self._store.steps(entry.id)
                changes += entry_changes
                gaps += entry_gaps

        def mark_undone() -> None:
            for entry in reversed(entries):
                db.execute(
                    "UPDATE entries SET undone = (SELECT max(undone) + 1 FROM entries) WHERE id = ?", (entry.id,)
                )

        plan = await self._apply([change.inverse() for change in reversed(changes)], mark_undone, skip_conflicts)
        session = entries[-1].session if entries else ""
        return _build_report(headline, plan, list(dict.fromkeys(gaps)), session)

    async def add(self, edits: list[FileEdit], recorder: UndoRecorder) -> None:
        """Apply all of the edits or none, merged with the user's later ones. The store must be the recorder's."""
        with self._store.transaction():
            changes = recorder.to_changes(edits)
        await self._apply(changes, lambda: recorder.record(changes))

    async def net_changes(self, entries: list[CheckpointEntry], only_name: str = "") -> list[NetChange]:
        """List the files that still differ because of the entries, except for private ones."""
        unsaved = _unsaved_texts(await self._unsaved_buffers())
        with self._store.transaction():
            files = await asyncio.to_thread(find_net_changes, self._store, entries, unsaved, only_name)
        return [file for file in files if not self._guard.is_private(self._guard.root / file.name)]

    async def read_texts(self, file: NetChange) -> tuple[TextFile, TextFile] | None:
        """Return the reverted and the current text, or None unless both are text."""
        path = self._guard.root / file.name
        encodings = await self._editor.encodings()
        with self._store.transaction():
            return read_texts(self._store, file, path, encodings.get(path, ""))

    async def revert(self, file: NetChange, data: bytes | None, session: str) -> RestoreReport:
        """Give the file this content, or with None revert all of its change. This can itself be undone."""
        with self._store.transaction():
            if data is None:
                change = Change(file.name, file.current, file.reverted)
            else:
                change = change_content(self._store, file, data)

        def record() -> None:
            entry_id = self._store.add_entry(session, file.turn, f"revert in {file.name}")
            self._store.add_step(entry_id, [change])

        plan = await self._apply([change], record)
        return _build_report(f"Reverted a change to {file.name}.", plan, gaps=[], session=session)

    def list_named(self) -> list[tuple[str, float]]:
        """Return the name and time of each named checkpoint, newest first."""
        with self._store.transaction() as db:
            return db.execute("SELECT name, at FROM named ORDER BY at DESC").fetchall()

    async def save_named(self, name: str) -> str:
        """Save the project as a named checkpoint, and return its name. An empty name becomes the current time."""
        name = fix_surrogates(name).strip() or time.strftime("%Y-%m-%d-%H%M%S")
        if name in dict(self.list_named()):
            raise UsageError(f'There is a checkpoint "{name}" already.', "Choose another name, or delete that one.")
        self.recover()
        tree = await asyncio.to_thread(self._scan)
        packed = zlib.compress(pack(tree), COMPRESSION_LEVEL)
        with self._store.transaction() as db:
            db.execute("REPLACE INTO named VALUES (?, ?, ?)", (name, time.time(), packed))
        return name

    async def restore_named(self, name: str, skip_conflicts: bool) -> RestoreReport:
        """Restore a named checkpoint, or the newest if `name` is empty. This can itself be undone."""
        name = self._resolve_name(name)
        self.recover()
        with self._store.transaction() as db:
            (packed,) = db.execute("SELECT tree FROM named WHERE name = ?", (name,)).fetchone()
            listings = unpack(zlib.decompress(packed))
            saved_tree = {prefix: FolderListing(*listing) for prefix, listing in listings.items()}
        current_tree = await asyncio.to_thread(self._scan)
        changes, not_stored = compare_trees(current_tree, saved_tree)

        def record() -> None:
            if changes:
                entry_id = self._store.add_entry(session="", turn=0, title=f"restore {name}")
                self._store.add_step(entry_id, changes)

        plan = await self._apply(changes, record, skip_conflicts)
        gaps = [f"ignored or very large files: {format_paths(not_stored)}"] if not_stored else []
        return _build_report(f'Restored "{name}"; undo takes that back.', plan, gaps)

    def delete_named(self, name: str) -> None:
        with self._store.transaction() as db:
            db.execute("DELETE FROM named WHERE name = ?", (self._resolve_name(name),))

    def _resolve_name(self, name: str) -> str:
        """Return the name of an existing checkpoint: `name`, or the newest if it is empty. Raises UsageError."""
        names = [saved_name for saved_name, _ in self.list_named()]
        if name in names:
            return name
        if names and not name:
            return names[0]
        message = f'There is no checkpoint "{name}".' if name else "There is no checkpoint."
        hint = f"There are: {format_paths(names)}." if names else "None has been saved in this project."
        raise UsageError(message, hint)

    def _scan(self) -> Tree:
        try:
            return TreeScanner(self._store, self._guard).scan()
        except TooLargeError:
            raise LcaError(f"The project has over {MAX_FILES:,} files or 2 GiB that git does not ignore.") from None

    async def _apply(
        self, changes: list[Change], before_commit: Callable[[], object], skip_conflicts: bool = False
    ) -> planning.ChangePlan:
        """Apply the changes to the disk and to the buffers with unsaved text, all or none."""
        buffers = await self._unsaved_buffers({change.name for change in changes})
        begun_writes: list[Path] = []
        written = False
        try:
            with transaction.exclusive(self._store):
                plan = await asyncio.to_thread(planning.plan_changes, self._store, changes, _unsaved_texts(buffers))
                if plan.conflicts and not skip_conflicts:
                    raise LcaError(
                        "Nothing was changed, because of a conflict with later edits to "
                        f"{format_paths(plan.conflicts)}.",
                        "To leave those as they are and do the rest, add --skip-conflicts.",
                    )
                for name, _, after in plan.changes:
                    if name in buffers and after and after.is_file:
                        await self._begin_buffer_write(name, buffers[name], self._store.get(after.hash))
                        begun_writes.append(self._guard.root / name)
                await asyncio.to_thread(transaction.apply, self._store, plan.changes, before_commit)
                written = True
                return plan
        finally:
            for path in begun_writes:
                await self._editor.end_write(path, written)
            await self._editor.files_changed()

    async def _begin_buffer_write(self, name: str, buffer: Buffer, data: bytes) -> None:
        if buffer.conflicted or not await self._editor.begin_write(self._guard.root / name, buffer.version, data):
            raise LcaError(f"Nothing was changed: {name} is being edited.", "Save it, and try again.")

    async def _unsaved_buffers(self, names: set[str] | None = None) -> dict[str, Buffer]:
        """Return the project's buffers with unsaved text, by name: those among `names`, or all."""
        buffers = {}
        for path in await self._editor.unsaved_paths():
            if not path.is_relative_to(self._guard.root):
                continue
            name = self._guard.relative(path)
            if names is not None and name not in names:
                continue
            buffer = await self._editor.buffer(path)
            if buffer and buffer.unsaved is not None:
                buffers[name] = buffer
        return buffers


def _unsaved_texts(buffers: dict[str, Buffer]) -> dict[str, bytes]:
    return {name: buffer.unsaved or b"" for name, buffer in buffers.items()}


def _build_report(headline: str, plan: planning.ChangePlan, gaps: list[str], session: str = "") -> RestoreReport:
    files = sorted(change.name for change in plan.changes if _involves_file(change))
    return RestoreReport(headline, files, plan.conflicts, gaps, session)


def _involves_file(change: Change) -> bool:
    return any(version and not version.is_folder for version in (change.before, change.after))
