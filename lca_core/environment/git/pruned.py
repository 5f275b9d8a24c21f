"""Finding the changes of a repository that would point at objects which git has pruned since."""

from contextlib import suppress

from lca_core.environment.changes.change_set import Change, ChangeSet, enclosing, replaced_git_folders
from lca_core.environment.changes.project_state import ConflictError, ProjectState
from lca_core.environment.files.git_plumbing import ask_git
from lca_core.environment.git import effects, index, layout
from lca_core.environment.git.layout import GitName, GitPart

_SUBMODULE_MODE = b"160000"


def find_pruned(state: ProjectState, step: ChangeSet) -> list[str]:
    """Return the names of the refs, indexes and lists of stashes that cannot be put back."""
    replaced = replaced_git_folders(step)
    written = {change.name for change in step if change.after}
    written.update(name for name, version in state.planned.items() if version and not state.on_disk[name])
    packed = {name.partition("/objects/pack/")[0] for name in written if name.endswith(".pack")}
    needed: dict[str, dict[str, set[bytes]]] = {}
    for git_name, change in effects.git_changes(step):
        folder = layout.common_folder(git_name.folder)
        # What comes back with a whole pack or repository cannot be looked up yet.
        if change.after and folder not in packed and not enclosing(change.name, replaced):
            ids = {each for each in _object_ids(state, git_name, change) if _loose_name(folder, each) not in written}
            if ids:
                needed.setdefault(folder, {})[change.name] = ids
    names = []
    for folder, ids_by_name in needed.items():
        missing = _find_missing(state, folder, set().union(*ids_by_name.values()))
        names += [name for name, ids in ids_by_name.items() if ids & missing]
    return names


def _object_ids(state: ProjectState, git_name: GitName, change: Change) -> set[bytes]:
    store = state.store
    if git_name.rest == effects.STASH_LOG:
        return set(effects.logged_commits(effects.log_lines(store, change)[1]))
    if git_name.part not in (GitPart.REF, GitPart.HEAD, GitPart.INDEX):
        return set()
    with suppress(ConflictError):
        content = state.read(change.name, change.after) or b""
        if git_name.part is not GitPart.INDEX:
            return set(filter(layout.OBJECT_ID.fullmatch, [content.strip()]))
        old = index.read_entries(store.root / git_name.folder, store.blobs.find(change.before)) or {}
        new = index.read_entries(store.root / git_name.folder, content) or {}
        entries = (line.split() for path in index.changed_paths(old, new) for line in new.get(path, ()))
        return {object_id for _, mode, object_id, _ in entries if mode != _SUBMODULE_MODE}
    return set()


def _loose_name(folder: str, object_id: bytes) -> str:
    text = object_id.decode(errors="replace")
    return f"{folder}/objects/{text[:2]}/{text[2:]}"


def _find_missing(state: ProjectState, folder: str, ids: set[bytes]) -> set[bytes]:
    root = state.store.root
    answers = ask_git(
        root, "cat-file", "--batch-check", stdin=b"\n".join(ids), variables={"GIT_DIR": str(root / folder)}
    )
    return {line.split()[0] for line in (answers or b"").splitlines() if line.endswith(b" missing")}
