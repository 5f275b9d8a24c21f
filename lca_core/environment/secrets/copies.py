"""Where else a project has a secret, and which changes would remove its last copy. Everything here blocks."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lca_core.environment.changes.change_set import Change, ChangeSet, FileVersion, name_of
from lca_core.environment.changes.generated import may_be_generated
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.text import decode
from lca_core.environment.files.walk import walk
from lca_core.environment.secrets.scan import NOT_SEARCHED, ProjectSecrets
from lca_core.guards.file_kinds import file_kind
from lca_core.protocol.text import format_paths

_MAX_FILE_BYTES = 1024 * 1024
_SEARCH_SECONDS = 2
"""A copy that takes longer to find counts as missing."""


class TextEdit(NamedTuple):
    name: str
    before: str
    after: str
    """A side is empty if there is no such file."""


def last_copy_warning(names: Collection[str]) -> str:
    return f"It removes the last copy of a secret, from {format_paths(sorted(names))}." if names else ""


def new_copy_warning(name: str) -> str:
    return f"It writes a secret from elsewhere into {name}."


def removed_secrets(secrets: ProjectSecrets, edit: TextEdit) -> set[str]:
    """Return the secrets that a file has before an edit, and not after it."""
    held = secrets.redactor.secrets_in(edit.before, edit.name)
    # `sun` is not kept by `sunny`, nor by the word in a comment.
    ordinary = {value for value in held if not secrets.redactor.is_hidden_everywhere(value)}
    kept = secrets.redactor.secrets_in(edit.after, edit.name) if ordinary else set()
    return (ordinary - kept) | {value for value in held - ordinary if value not in edit.after}


def find_last_copies(
    secrets: ProjectSecrets,
    edits: Iterable[TextEdit],
    planned: Mapping[Path, str] | None = None,
    uncertain: Collection[str] = (),
) -> set[str]:
    """Return the files from which these edits, made together, remove a secret that the project then lacks.

    `planned` has the texts of other edits. Like the edits of the `uncertain` files, they may or may not be made.
    """
    removed = {}
    by_name = {}
    for edit in edits:
        by_name[edit.name] = edit
        if edit.before and _is_original(edit.name):
            removed[edit.name] = removed_secrets(secrets, edit)
    missing = set[str]().union(*removed.values())
    for name, before, after in by_name.values():
        if missing and _can_keep(name):
            kept = _held(secrets, missing, name, after)
            missing -= _held(secrets, kept, name, before) if name in uncertain else kept
    missing -= find_in_project(secrets, missing, except_for=by_name, planned=planned)
    return {name for name, values in removed.items() if values & missing}


def find_new_copies(secrets: ProjectSecrets, edits: Collection[TextEdit]) -> list[str]:
    """Return the files that gain a secret which they never had. A file that is only moved gains none."""
    redactor = secrets.redactor
    moved = {edit.before for edit in edits if not edit.after}
    held = {edit.name: redactor.secrets_in(edit.before, edit.name) for edit in edits}
    return [
        name
        for name, _, after in edits
        if after not in moved and redactor.secrets_in(after, name) - held[name] - secrets.former.get(name, set())
    ]


def find_in_project(
    secrets: ProjectSecrets,
    values: Collection[str],
    except_for: Collection[str] = (),
    planned: Mapping[Path, str] | None = None,
) -> set[str]:
    """Return those of the values that a file of the project has as a secret, and keeps in its `planned` text."""
    found: set[str] = set()
    if not values:
        return found
    root = secrets.guard.root
    deadline = time.monotonic() + _SEARCH_SECONDS
    likely = dict.fromkeys(path for value in values for path in secrets.files_with(value))
    others = (Path(entry.path) for entry in walk(secrets.guard, root, recursive=True) if not entry.is_folder)
    for path in chain(likely, others):
        name = name_of(root, path)
        if name not in except_for and _can_keep(name):
            held = _held(secrets, values, name, _read_text(path))
            found |= _held(secrets, held, name, planned[path]) if planned and path in planned else held
        if len(found) == len(values) or time.monotonic() > deadline:
            break
    return found


def edits_of_deletion(root: Path, names: Iterable[str]) -> Iterator[TextEdit]:
    for name in names:
        is_read = _can_keep(name) or (_is_original(name) and file_kind(name))
        yield TextEdit(name, _read_text(root / name) if is_read else "", "")


def edits_of_changes(store: CheckpointStore, changes: ChangeSet) -> Iterator[TextEdit]:
    """Call it inside a transaction of the store."""
    for change in changes.files:
        yield _edit_of_change(store, change, changes.sources.get(change.name))


def _edit_of_change(store: CheckpointStore, change: Change, source: Path | None) -> TextEdit:
    path = store.root / change.name

    def read(version: FileVersion | None, if_not_stored: Path) -> str:
        if not version or not version.is_file:
            return ""
        content = store.blobs.locate(version.hash) if store.blobs.has(version.hash) else if_not_stored
        if isinstance(content, Path):
            return _read_text(content)
        return _decode(content) if len(content) <= _MAX_FILE_BYTES else ""

    return TextEdit(change.name, read(change.before, path), read(change.after, source or path))


def _held(secrets: ProjectSecrets, values: Collection[str], name: str, text: str) -> set[str]:
    present = {value for value in values if value in text}
    ordinary = {value for value in present if not secrets.redactor.is_hidden_everywhere(value)}
    return present - (ordinary - secrets.redactor.secrets_in(text, name)) if ordinary else present


def _is_original(name: str) -> bool:
    """A secret in a dependency or a log is not the project's to lose."""
    return NOT_SEARCHED.isdisjoint(name.split("/")) and not name.endswith(".log")


def _can_keep(name: str) -> bool:
    return _is_original(name) and not may_be_generated(name)


def _read_text(path: Path) -> str:
    """Read a plain file. A link is no copy of its target."""
    with suppress(OSError):
        if not os.path.islink(path) and os.path.isfile(path) and os.path.getsize(path) <= _MAX_FILE_BYTES:
            return _decode(path.read_bytes())
    return ""


def _decode(data: bytes) -> str:
    file = decode(data)
    return file.plain if file else ""
