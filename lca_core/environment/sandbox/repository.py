"""The parts of a project's git repository that lie outside it, which `git add` and `git commit` must write to."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lca_core.disk import try_lock

_HERE = b"./\n"
_DRAFT = "commondir.lca-"


def outside_folders(root: Path) -> list[Path]:
    """For a worktree, a submodule, or a folder inside a repository. Not for a repository of the home folder."""
    for top in (root, *root.parents):
        if Path.home().is_relative_to(top) or os.path.islink(marker := top / ".git"):
            break
        if os.path.isdir(marker):
            return [] if top == root else [marker]
        if os.path.isfile(marker):
            return [folder for folder in _linked(top) if not folder.is_relative_to(root)]
    return []


def _linked(top: Path) -> list[Path]:
    """The project could name any folder in its .git file, so the repository must name the project in return."""
    with suppress(OSError, ValueError):
        own = _target(top, _text(top / ".git").removeprefix("gitdir:"))
        if (own / "gitdir").is_file():
            common = _target(own, _text(own / "commondir"))
            mutual = _target(own, _text(own / "gitdir")) == top / ".git" and own.parent == common / "worktrees"
            return [common] if mutual else []
        back = re.search(r"^[ \t]*worktree\s*=(.*)", _text(own / "config"), re.MULTILINE)
        return [own] if back and _target(own, back[1]) == top else []
    return []


def _text(path: Path) -> str:
    if not path.is_file():
        raise ValueError(path)
    with path.open(errors="surrogateescape") as file:
        return file.read(65536)


def _target(base: Path, name: str) -> Path:
    return Path(os.path.realpath(base / name.strip()))


def tidy(root: Path) -> None:
    """Remove what `common_folder_fixed` left when LCA was killed."""
    for folder in (root / ".git", *outside_folders(root)):
        with suppress(OSError):
            for draft in folder.glob(f"{_DRAFT}*"):
                draft.unlink()
            if os.path.lexists(folder / "commondir"):
                with common_folder_fixed(folder):
                    pass


@contextmanager
def common_folder_fixed(git_folder: Path) -> Iterator[None]:
    """Through a `commondir` file, a command could point git at a config of its own while the editor is running git.

    Only a file that exists can be locked, so for the length of the command there is one that changes nothing.
    """
    path = git_folder / "commondir"
    with suppress(OSError):
        if not git_folder.is_symlink() and not os.path.lexists(path) and (git_folder / "HEAD").exists():
            # Git would fail on an empty one, so it appears whole.
            draft = git_folder / f"{_DRAFT}{os.urandom(4).hex()}"
            try:
                with draft.open("xb") as file:
                    file.write(_HERE)
                draft.rename(path)
            finally:
                draft.unlink(missing_ok=True)
    with ExitStack() as stack:
        descriptor = -1
        with suppress(OSError):
            if path.is_file() and path.stat().st_size == len(_HERE) and path.read_bytes() == _HERE:
                descriptor = stack.enter_context(path.open("rb")).fileno()
                try_lock(descriptor, shared=True)
        try:
            yield
        finally:
            # The last one out removes it: another command, or an MCP server, may be relying on it.
            with suppress(OSError):
                if descriptor >= 0 and try_lock(descriptor) and path.read_bytes() == _HERE:
                    path.unlink()
