"""The parts of a project's git repository that lie outside it, which `git add` and `git commit` must write to."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lca_core.disk import try_lock

_PLACEHOLDER_TEXT = b"./\n"
_TEMPORARY_PREFIX = "commondir.lca-"


def outside_folders(root: Path) -> list[Path]:
    """Return the git folders outside `root`, if it is a worktree, a submodule or a folder inside a repository.

    A repository that holds the home folder does not count.
    """
    for top in (root, *root.parents):
        dot_git = top / ".git"
        if Path.home().is_relative_to(top) or os.path.islink(dot_git):
            break
        if os.path.isdir(dot_git):
            return [] if top == root else [dot_git]
        if os.path.isfile(dot_git):
            return [folder for folder in _linked_git_folders(top) if not folder.is_relative_to(root)]
    return []


def enclosing_top(root: Path) -> Path:
    """Return the top of the work tree that the project is in, or else the project's root."""
    if not outside_folders(root):
        return root
    return next(top for top in (root, *root.parents) if os.path.lexists(top / ".git"))


def git_folders(root: Path) -> list[Path]:
    """Return the folders that hold the project's index and its branches, which differ for a worktree."""
    dot_git = enclosing_top(root) / ".git"
    folders = [dot_git, *outside_folders(root)]
    with suppress(OSError, ValueError):
        folders.append(_resolve(dot_git.parent, _read_start(dot_git).removeprefix("gitdir:")))
    return list(dict.fromkeys(folders))


def _linked_git_folders(top: Path) -> list[Path]:
    """Follow a .git file. It could name any folder, so the repository must name the project in return."""
    with suppress(OSError, ValueError):
        git_folder = _resolve(top, _read_start(top / ".git").removeprefix("gitdir:"))
        is_worktree = (git_folder / "gitdir").is_file()
        if is_worktree:
            common = _resolve(git_folder, _read_start(git_folder / "commondir"))
            links_back = _resolve(git_folder, _read_start(git_folder / "gitdir")) == top / ".git"
            if links_back and git_folder.parent == common / "worktrees":
                return [common]
        else:
            setting = re.search(r"^[ \t]*worktree\s*=(.*)", _read_start(git_folder / "config"), re.MULTILINE)
            if setting and _resolve(git_folder, setting[1]) == top:
                return [git_folder]
    return []


def _read_start(path: Path) -> str:
    if not path.is_file():
        raise ValueError(path)
    with path.open(errors="surrogateescape") as file:
        return file.read(65536)


def _resolve(base: Path, name: str) -> Path:
    return Path(os.path.realpath(base / name.strip()))


def remove_stale_placeholders(root: Path) -> None:
    """Remove what `commondir_placeholder` left when LCA was killed."""
    for folder in (root / ".git", *outside_folders(root)):
        with suppress(OSError):
            for temporary in folder.glob(f"{_TEMPORARY_PREFIX}*"):
                temporary.unlink()
            if os.path.lexists(folder / "commondir"):
                with commondir_placeholder(folder):
                    pass


@contextmanager
def commondir_placeholder(git_folder: Path) -> Iterator[None]:
    """Keep a `commondir` file that changes nothing in the git folder, so that the sandbox can lock it.

    Through a `commondir` file of its own, a command could point git at another config while the editor is running
    git. Only a file that exists can be locked.
    """
    path = git_folder / "commondir"
    with suppress(OSError):
        if not git_folder.is_symlink() and not os.path.lexists(path) and (git_folder / "HEAD").exists():
            _write_placeholder(path)
    with ExitStack() as stack:
        descriptor = None
        with suppress(OSError):
            if _is_placeholder(path):
                descriptor = stack.enter_context(path.open("rb")).fileno()
                try_lock(descriptor, shared=True)
        try:
            yield
        finally:
            # Only its last user removes it: another command, or an MCP server, may be relying on it.
            with suppress(OSError):
                if descriptor is not None and try_lock(descriptor) and path.read_bytes() == _PLACEHOLDER_TEXT:
                    path.unlink()


def _write_placeholder(path: Path) -> None:
    """Write the file atomically, since git would fail on an empty one."""
    temporary = path.with_name(f"{_TEMPORARY_PREFIX}{os.urandom(4).hex()}")
    try:
        with temporary.open("xb") as file:
            file.write(_PLACEHOLDER_TEXT)
        temporary.rename(path)
    finally:
        temporary.unlink(missing_ok=True)


def _is_placeholder(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == len(_PLACEHOLDER_TEXT) and path.read_bytes() == _PLACEHOLDER_TEXT
