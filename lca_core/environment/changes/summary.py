"""A set of changes in a few lines, for a person or the model."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from lca_core.environment.changes.change_set import Change, ChangeSet, FileVersion, parent_name
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.git import layout, words
from lca_core.protocol.events import ChangedFile
from lca_core.protocol.text import counted

_MAX_NAMED_FILES = 30
_MAX_FOLDERS = 12
_MAX_REPORTED_FILES = 50


def describe(store: CheckpointStore, changes: ChangeSet, also: Iterable[str] = ()) -> list[str]:
    """Name each file, or sum many up by folder. Call it inside a transaction.

    `also` are other changed files, which are shown elsewhere.
    """
    lines = describe_files(changes.files)
    lines += _describe_empty_folders(changes, also)
    by_root: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        by_root[changes.generated_root(change.name)].append(change)
    by_root.pop("", None)
    single_files = [members[0] for members in by_root.values() if len(members) == 1 and not members[0].is_only_folder]
    lines += describe_files(single_files)
    named = {change.name for change in single_files}
    folders = [_count(root, members) for root, members in sorted(by_root.items()) if members[0].name not in named]
    return lines + _limit(folders) + words.describe(store, changes)


def describe_files(files: list[Change]) -> list[str]:
    moves = find_moves(files)
    if len(files) - len(moves) <= _MAX_NAMED_FILES:
        moved = {*moves, *moves.values()}
        others = sorted((change for change in files if change.name not in moved), key=lambda change: change.name)
        lines = [f"moved {old} to {new}" for old, new in moves.items()]
        return lines + [f"{_verb(change)} {change.name}" for change in others]
    by_folder: dict[str, list[Change]] = defaultdict(list)
    for change in files:
        by_folder["/".join(parent_name(change.name).split("/")[:2])].append(change)
    return _limit([_count(folder or ".", members) for folder, members in sorted(by_folder.items())])


def find_moves(files: list[Change]) -> dict[str, str]:
    """Return the new name of each deleted file whose content appears under one."""
    created: dict[FileVersion | None, list[str]] = defaultdict(list)
    for name, before, after in reversed(files):
        if not before:
            created[after].append(name)
    return {name: created[before].pop() for name, before, after in files if not after and created[before]}


def top_names(changes: ChangeSet) -> list[str]:
    """Return the names of what changes. A git folder or a generated one stands for all that is in it."""
    names = {change.name for change in changes.files}
    for change in changes:
        git_name = layout.parse(change.name)
        names.add(changes.generated_root(change.name) or (git_name.folder if git_name else ""))
    names.discard("")
    return sorted(names or {change.name for change in changes})


def changed_files(changes: ChangeSet) -> tuple[ChangedFile, ...]:
    """Return the first changed files, for the turn's closing card."""
    files = [change.as_changed_file() for change in changes.files]
    by_name = {change.name: change for change in changes}
    for root in sorted(changes.changed_roots):
        files.append(by_name[root].as_changed_file() if root in by_name else ChangedFile(path=root, change="edited"))
    return tuple(files[:_MAX_REPORTED_FILES])


def _verb(change: Change) -> str:
    _, before, after = change
    if before and after and before.hash == after.hash:
        return f"mode {after.mode & 0o777:o} for"
    if after and after.is_link:
        return "linked"
    return change.as_changed_file()["change"]


def _describe_empty_folders(changes: ChangeSet, also: Iterable[str]) -> list[str]:
    """Describe the changes of folders that no change of a file in them explains."""
    parents = {parent_name(name) for name in (*also, *(change.name for change in changes))}
    lines = []
    for name, before, after in changes.select(lambda change: change.is_only_folder):
        if layout.parse(name) or changes.generated_root(name):
            continue
        if before and after:
            lines.append(f"mode {after.mode & 0o777:o} for {name}/")
        elif name not in parents:
            lines.append(f"{'created' if after else 'deleted'} {name}/")
    return _limit(lines)


def _count(folder: str, members: Iterable[Change]) -> str:
    counts = Counter(change.as_changed_file()["change"] for change in members if not change.is_only_folder)
    text = f"{folder}: {counted(counts.total(), 'file')}"
    if counts["deleted"] and counts["deleted"] == counts.total():
        return f"{text} deleted"
    return f"{text}, {counts['deleted']:,} of them deleted" if counts["deleted"] else text


def _limit(lines: list[str]) -> list[str]:
    if len(lines) <= _MAX_FOLDERS:
        return lines
    return [*lines[:_MAX_FOLDERS], f"and {counted(len(lines) - _MAX_FOLDERS, 'more folder')}"]
