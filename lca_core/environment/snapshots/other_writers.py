"""Taking out of what changed during a command that which others did. Call these inside a transaction."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from lca_core.environment.changes.change_set import (
    Change,
    ChangeSet,
    base_name,
    enclosing,
    is_same_content,
    name_of,
    parent_name,
    replaced_git_folders,
)
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.environment.files.git_plumbing import ask_git
from lca_core.environment.git import effects, layout


def without_applied(changes: ChangeSet, applied: Sequence[Change]) -> ChangeSet:
    """Take out the changes that LCA has made for other agents and chats, which are oldest first."""
    by_name = {change.name: change for change in changes}
    for name, before, after in applied:
        if name in by_name and is_same_content(by_name[name].before, before):
            by_name[name] = by_name[name]._replace(before=after)
    for name, before, after in reversed(applied):
        if name in by_name and is_same_content(by_name[name].after, after) and by_name[name].before != after:
            by_name[name] = by_name[name]._replace(after=before)
    return replace(changes, changes=tuple(change for change in by_name.values() if change.before != change.after))


def without_users_git(store: CheckpointStore, changes: ChangeSet) -> ChangeSet:
    """Take out git's state, and the files that changed with it, for a command that did not run git."""
    folders = {change.name for change in changes if change.is_only_folder}
    repositories = {folder for folder in replaced_git_folders(changes) & folders if base_name(folder) == ".git"}
    in_git = ChangeSet(tuple(change for _, change in effects.git_changes(changes))).without(repositories)
    adds_objects = bool(effects.new_object_ids(in_git))
    removed = {git_name.part for git_name, change in effects.git_changes(in_git) if not change.after}
    # Git itself removes objects only when it packs them anew.
    if not in_git or (layout.GitPart.OBJECT in removed and not adds_objects):
        return changes
    explained = {change.name for change in in_git}
    if effects.rewrites_work_tree(store, in_git):
        explained |= effects.restaged_names(store, in_git) | _stashed_names(store, in_git)
    worktrees = {parent_name(change.name) for change in in_git if base_name(change.name) == ".git"}
    rest = changes.select(lambda change: change.name not in explained and not enclosing(change.name, worktrees))
    return rest.without_folders_above(explained)


def without_locked(store: CheckpointStore, changes: ChangeSet, locked: Collection[str]) -> ChangeSet:
    """Take out the changes to what was read-only for the program. If that was git's folder, also what git wrote."""
    if any(layout.parse(f"{name}/HEAD") for name in locked):
        changes = without_users_git(store, changes)
    return changes.select(lambda change: not enclosing(change.name, locked))


def _stashed_names(store: CheckpointStore, changes: ChangeSet) -> set[str]:
    """Return the names of the files in the stashes that were made or dropped."""
    names = set()
    for git_name, change in effects.git_changes(changes):
        if git_name.rest != effects.STASH_LOG:
            continue
        lost, gained = effects.log_lines(store, change)
        stashes = effects.logged_commits((*lost, *gained))
        top = store.root / effects.work_tree_of(store, git_name.folder)
        # A stash's third parent holds the untracked files.
        commits = b"".join(b"%s\n%s^3\n" % (stash, stash) for stash in stashes)
        options = ("--name-only", "-z", "--no-renames", "--format=", "-m", "--root", "--no-walk", "--ignore-missing")
        listing = ask_git(store.root, "-C", str(top), "log", *options, "--stdin", stdin=commits) if stashes else None
        names |= {name_of(store.root, top / os.fsdecode(path.strip(b"\n"))) for path in (listing or b"").split(b"\0")}
    return names
