"""What git has done to the unsaved text that a command saw in place of the files. Call it inside a transaction."""

from collections.abc import Mapping

from lca_core.environment.changes.change_set import Change, ChangeSet, Content, FileVersion
from lca_core.environment.changes.project_state import merge_lines
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.git_repository import read_or_empty
from lca_core.environment.git import committed, effects


def find_unsaved_in_git(
    store: CheckpointStore, changes: ChangeSet, unsaved: Mapping[str, Content | None], ran_git: bool
) -> list[str]:
    """Return the files whose unsaved text git has staged, committed, stashed or discarded."""
    if not unsaved or not (ran_git or effects.has_git_state(changes)):
        return []
    touched = effects.restaged_names(store, changes)
    touched |= {change.name for change in changes if change.name in unsaved and not _keeps_typing(store, change)}
    object_ids = effects.new_object_ids(changes)

    def is_stored(content: Content | None) -> bool:
        blobs = committed.as_blobs(FileVersion(content.mode), content.data) if content else ()
        return any(object_id in object_ids for _, object_id in blobs)

    return [name for name, content in unsaved.items() if name in touched or is_stored(content)]


def _keeps_typing(store: CheckpointStore, change: Change) -> bool:
    """Tell whether a change of a buffer's unsaved text leaves in it all that the user has typed."""
    saved = read_or_empty(store.root / change.name)
    typed = store.blobs.find(change.before)
    result = store.blobs.find(change.after)
    if typed is None or result is None:
        return False
    return merge_lines(saved, typed, result) == result
