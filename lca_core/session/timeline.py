"""Going back in a project or a chat, and letting the model and the audit log know."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lca_core.config import layers
from lca_core.environment.checkpoints.history import CheckpointHistory, RestoreReport
from lca_core.environment.checkpoints.store import CheckpointEntry
from lca_core.environment.checkpoints.uncovered import format_paths
from lca_core.environment.files.diffs import hunks, shown_lines
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.workspace import check_root
from lca_core.environment.sandbox import repository
from lca_core.guards.audit import AuditLog
from lca_core.guards.secrets import Redactor
from lca_core.protocol.editor import Diff, Editor
from lca_core.protocol.errors import LcaError, StorageError, UsageError
from lca_core.protocol.events import Notice
from lca_core.storage import records, sessions

_MOST_FILES, _MOST_CHARACTERS = 200, 20_000_000


@dataclass(slots=True)
class Changes:
    diffs: list[Diff] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    """By path."""
    left_out: list[str] = field(default_factory=list)
    """Files that are not text, or that there is no room for."""


class Timeline:
    """Each method gives lines for the user. `skip` goes on past files in conflict."""

    def __init__(self, root: Path, editor: Editor) -> None:
        self._guard = PathGuard(root)
        self._editor = editor
        # Undo must work while the settings are broken.
        with suppress(LcaError):
            self._guard.hide(layers.load(self._guard.root).settings.sandbox.hidden)

    async def undo(self, skip: bool = False) -> list[str]:
        with self._history() as history:
            return await self._told("undo", await history.undo(skip))

    async def redo(self, skip: bool = False) -> list[str]:
        with self._history() as history:
            return await self._told("redo", await history.redo(skip))

    async def rewind_files(self, session: str, turn: int, skip: bool = False) -> list[str]:
        """Take back all that a chat has changed from that turn on."""
        with self._history() as history:
            later = [e for e in history.entries() if e.session == session and e.turn >= turn and not e.undone]
            return await self._told("rewind", await history.take_back(later, "Rewound the files.", skip))

    async def checkpoint(self, action: str, name: str = "", skip: bool = False) -> list[str]:
        with self._history() as history:
            match action:
                case "save":
                    return [f'Saved the checkpoint "{await history.save(name)}".']
                case "restore":
                    return await self._told("restore", await history.restore(name, skip))
                case "delete" if name:
                    history.forget(name)
                    return [f'Deleted the checkpoint "{name}".']
                case "list":
                    stamped = ((time.strftime("%Y-%m-%d %H:%M", time.localtime(at)), n) for n, at in history.named())
                    return [f"{at}  {saved}" for at, saved in stamped] or ["No checkpoint has been saved here."]
        raise UsageError("Say: checkpoint save [NAME], restore [NAME], delete NAME or list.")

    async def changes(self, session: str, whole: bool) -> Changes:
        """Those of the whole chat, or of its last turn that changed a file."""
        shown, size = Changes(), 0
        with self._history() as history:
            entries = _entries(history, session, whole)
            for file in await history.changed(entries) if entries else ():
                fits = len(shown.diffs) < _MOST_FILES and size < _MOST_CHARACTERS
                if not fits or not (sides := history.texts(file)):
                    shown.left_out.append(file.name)
                    continue
                size += sum(len(side.text) for side in sides)
                shown.diffs.append(Diff(file.name, sides[0].plain if file.without else None, sides[1].plain))
                if file.mixed or not file.now:
                    shown.notes[file.name] = "Includes later edits." if file.now else "Deleted."
        return shown

    async def revert(self, session: str, whole: bool, name: str, shown: str, wanted: str) -> list[str]:
        """Make a file that `changes` gave as `shown` read `wanted`, which lacks some of them."""
        with self._history() as history:
            found = await history.changed(_entries(history, session, whole), name)
            sides = history.texts(found[0]) if found else None
            if not sides or _lines(sides[1].plain) != _lines(shown):
                raise UsageError(f"Nothing was reverted: {name} has changed since.", "Open the changes again.")
            old, now = sides
            all_of_it = _lines(wanted) == _lines(old.plain)
            data = None if all_of_it else now.encode(with_line_endings(now.text, old.text, wanted))
            report = await history.revert(found[0], data, session)
        # No text of the file is quoted, since the model takes a note for the user's own word.
        places = ", ".join(str(hunk.new_start + 1) for hunk in hunks(_lines(shown), _lines(wanted)))
        what = f"all that is left of your change to {name}" if all_of_it else f"your change at line {places} of {name}"
        return await self._told("revert", report, f"The user reverted {what}. Do not put it back. Read it again.")

    def recover(self) -> Notice | None:
        """Roll back a change of several files that a crash left half made, if there is one."""
        with self._history() as history:
            if (left := history.recover()) is None:
                return None
        hint = f"These were changed again since, and may still hold a part of it: {format_paths(left)}." if left else ""
        return Notice("warning", "A change of several files was cut short, and has been rolled back.", hint)

    def _history(self) -> closing[CheckpointHistory]:
        check_root(self._guard.root)
        repository.tidy(self._guard.root)
        return closing(CheckpointHistory(self._guard, self._editor))

    async def _told(self, action: str, report: RestoreReport, note: str = "") -> list[str]:
        facts = {"root": str(self._guard.root), "session": report.session, "files": report.files[:200]}
        lines = [report.headline, *report.details]
        try:
            AuditLog(Redactor().redact).record(action, by="user", what=report.headline, **facts)
        except StorageError as error:  # It has been done. Shown as a failure, it would be done a second time.
            lines.append(error.message)
        if report.session and report.files:
            # Its chat may have been deleted, or be in a turn.
            with suppress(LcaError):
                journal = sessions.open_journal(report.session, self._guard.root)
                if await journal.lock(patience=0):
                    try:
                        told = (
                            note
                            or f"The user ran {action}, which changed {format_paths(report.files)}. Read them again."
                        )
                        journal.append(records.of_note(f"[{told}]"))
                    finally:
                        journal.unlock()
        return lines


def _entries(history: CheckpointHistory, session: str, whole: bool) -> list[CheckpointEntry]:
    entries = [entry for entry in history.entries() if entry.session == session and not entry.undone]
    last = max((entry.turn for entry in entries), default=0)
    return [entry for entry in entries if whole or entry.turn == last]


def _lines(text: str) -> list[str]:
    """As an editor has them, where a single empty line is the same as none."""
    return shown_lines(text) if text != "\n" else []
