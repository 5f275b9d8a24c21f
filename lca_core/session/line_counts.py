"""The lines that a turn has added and removed, whether by edits, patches or commands."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from lca_core.environment.changes.change_set import Change, is_same_content
from lca_core.environment.checkpoints.net_changes import read_texts
from lca_core.environment.checkpoints.recorder import UndoRecorder
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.diffs import diff_lines, hunks
from lca_core.protocol.events import LineCount, TurnEnded

# The end of the turn waits for the counting.
_MAX_FILES = 500
_MAX_CHARACTERS = 4_000_000


@dataclass(frozen=True, slots=True)
class CountedChanges:
    names: set[str] = field(default_factory=set)
    counts: list[LineCount] = field(default_factory=list)
    """Of the text files among them."""
    is_complete: bool = False

    def add_to(self, ended: TurnEnded) -> TurnEnded:
        listed = {file["path"] for file in ended.files}
        totalled = self.counts if self.is_complete else []
        return replace(
            ended,
            line_counts=[count for count in self.counts if count["path"] in listed],
            file_count=len(listed | self.names),
            lines_added=sum(count["added"] for count in totalled),
            lines_removed=sum(count["removed"] for count in totalled),
        )


def count_changes(recorder: UndoRecorder, first: Collection[str]) -> CountedChanges:
    """Count from what undo has kept, beginning with the files `first`. Call it inside a transaction of the store."""
    changes = _net_changes(recorder)
    changes.sort(key=lambda change: change.name not in first)
    counts, is_complete = _count_lines(recorder.store, changes)
    return CountedChanges({change.name for change in changes}, counts, is_complete)


def _net_changes(recorder: UndoRecorder) -> list[Change]:
    """Return each file as it was before the turn's first change of it, and after the last."""
    store = recorder.store
    entries = [entry for entry in store.entries() if entry.id == recorder.turn.entry_id and not entry.undone]
    steps, _ = store.steps(entries)
    by_name: dict[str, Change] = {}
    for step in steps:
        for change in step.files:
            first = by_name.get(change.name, change)
            by_name[change.name] = Change(change.name, first.before, change.after)
    return [change for change in by_name.values() if not is_same_content(change.before, change.after)]


def _count_lines(store: CheckpointStore, changes: list[Change]) -> tuple[list[LineCount], bool]:
    """Count the lines of the text files, and tell whether the limits left room for all."""
    counts: list[LineCount] = []
    characters = 0
    for change in changes[:_MAX_FILES]:
        texts = read_texts(store, change, "")
        if not texts:
            continue
        before, after = texts
        characters += len(before.text) + len(after.text)
        if characters > _MAX_CHARACTERS:
            return counts, False
        changed = hunks(diff_lines(before.plain), diff_lines(after.plain))
        added = sum(hunk.new_end - hunk.new_start for hunk in changed)
        removed = sum(hunk.end - hunk.start for hunk in changed)
        counts.append(LineCount(path=change.name, added=added, removed=removed))
    return counts, len(changes) <= _MAX_FILES
