"""Which files a reference may show, when a list of the editor's names them and the user has not."""

import os
import re
from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.secret_files import is_secret_file, is_secret_folder
from lca_core.protocol.errors import ToolError

_WORD = re.compile(r"""[^\s"'`()\[\]<>,:;|=\0]+""")
_LINE_NUMBER = re.compile(r"[:-](?=\d+[:-])")
"""What follows the file's name in grep's `file:3:match` and `file-2-context`."""
_MAX_NAME_LENGTH = 500


def shareable_name(guard: PathGuard, path: str) -> str | None:
    """Return a file's name in the project. Return None if it is outside, hidden, or named like a file of secrets."""
    if not os.path.isabs(path):
        return None
    try:
        real_path = guard.resolve(path)
    except ToolError:
        return None
    return None if _is_confidential(guard, Path(os.path.normpath(path))) else guard.relative(real_path)


def quoted_files(guard: PathGuard, line: str) -> list[Path]:
    """Return the existing files that a line of output begins with, in the way that grep quotes a file."""
    start = line.lstrip()[:_MAX_NAME_LENGTH]
    paths = (_to_path(guard, start[: separator.start()]) for separator in _LINE_NUMBER.finditer(start))
    return [path for path in paths if os.path.isfile(path)]


def names_confidential_file(guard: PathGuard, line: str) -> bool:
    """Return whether a line of output names a hidden or a secret file, and so may quote it."""
    named = (_to_path(guard, word.rstrip(".")) for word in set(_WORD.findall(line)))
    paths = [*filter(os.path.isfile, named), *quoted_files(guard, line)]
    return any(_is_confidential(guard, path) for path in paths)


def _to_path(guard: PathGuard, name: str) -> Path:
    return Path(os.path.normpath(guard.root / (os.path.expanduser(name) if name.startswith("~/") else name)))


def _is_confidential(guard: PathGuard, path: Path) -> bool:
    """Judge a link by its own name, and by that of its target."""
    for candidate in (path, Path(os.path.realpath(path))):
        folders = candidate.relative_to(guard.root).parts if candidate.is_relative_to(guard.root) else ()
        if guard.is_private(candidate) or is_secret_file(candidate.name) or any(map(is_secret_folder, folders)):
            return True
    return False
