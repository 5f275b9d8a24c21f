"""What git ignores, with or without a repository."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from lca_core.disk import decode_document
from lca_core.environment.files import patterns

CACHE_FOLDERS = frozenset(("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"))
ALWAYS_IGNORED = CACHE_FOLDERS | {".git", ".hg", ".svn", "node_modules", ".venv", ".tox"}
_MAX_BYTES = 1024 * 1024
_MAX_PATTERNS = 10_000
_MAX_PATTERN_LENGTH = 1_000
_EXCLUDES_FILE = re.compile(r'^[ \t]*excludesfile[ \t]*=[ \t]*"?([^"#;\n\0]+)', re.IGNORECASE | re.MULTILINE)

_Matcher = Callable[[str], bool | None]
"""Tells whether an ignore file ignores a name; None if none of its patterns matches."""


@dataclass(frozen=True, slots=True)
class IgnoreRules:
    """The ignore files that apply in one folder."""

    files: tuple[tuple[int, bytes], ...] = ()
    """Those inside the project, outermost first: the length of the folder's prefix, and the file's content."""
    outer_files: tuple[tuple[str, bytes], ...] = ()
    """Those from above the root: the path from the file's folder down to the root, and the file's content."""

    def within(self, folder: str, prefix: str, file: str = ".gitignore") -> "IgnoreRules":
        """Return the rules for a subfolder. `prefix` is its name relative to the root, with a final slash."""
        names = (".git/info/exclude", file) if file == ".gitignore" and not prefix else (file,)
        rules = self
        for name in names:
            path = f"{folder}/{name}"
            # Git does not read an ignore file that is a link.
            if not os.access(path, os.R_OK) or os.path.islink(path):
                continue
            data = _read_or_empty(path)
            if data:
                rules = IgnoreRules((*rules.files, (len(prefix), data)), self.outer_files)
        return rules

    def ignores(self, name: str) -> bool:
        """Return whether `name` is ignored. It is relative to the root, and a folder's name ends in a slash."""
        if name.rstrip("/").rpartition("/")[2] in ALWAYS_IGNORED:
            return True
        for prefix_length, data in reversed(self.files):
            is_ignored = _compile_matcher(data)(name[prefix_length:])
            if is_ignored is not None:
                return is_ignored
        for path_to_root, data in reversed(self.outer_files):
            is_ignored = _compile_matcher(data)(path_to_root + name)
            if is_ignored is not None:
                return is_ignored
        return False


def outer_rules(root: Path) -> IgnoreRules:
    """Load the user's global ignore file, and the ignore files of a repository that begins above `root`."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    git_folder = _find_git_folder(top)
    sources = [(top, _find_global_ignore_file(git_folder)), (top, git_folder / "info" / "exclude")]
    sources += [(folder, folder / ".gitignore") for folder in reversed(root.parents) if folder.is_relative_to(top)]
    outer_files = []
    for base, path in sources:
        data = _read_or_empty(path)
        if not data:
            continue
        path_to_root = "".join(f"{part}/" for part in root.relative_to(base).parts)
        # A project inside a repository that ignores it, such as one of dotfiles, was opened on purpose.
        ignores_project = path_to_root and _compile_matcher(data)(path_to_root)
        if not ignores_project:
            outer_files.append((path_to_root, data))
    return IgnoreRules(outer_files=tuple(outer_files))


def _find_git_folder(top: Path) -> Path:
    """Return the repository's shared git folder. In a work tree or a submodule, `.git` is a file that points to it."""
    pointer = os.fsdecode(_read_or_empty(top / ".git")).removeprefix("gitdir:").strip()
    git_folder = top / (pointer or ".git")
    return git_folder / os.fsdecode(_read_or_empty(git_folder / "commondir")).strip()


def _find_global_ignore_file(git_folder: Path) -> Path:
    config_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    for path in (git_folder / "config", Path.home() / ".gitconfig", config_folder / "config"):
        values = _EXCLUDES_FILE.findall(decode_document(_read_or_empty(path)))
        if values:
            return Path(os.path.expanduser(values[-1].strip()))
    return config_folder / "ignore"


def _read_or_empty(path: Path | str) -> bytes:
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MAX_BYTES:
            return Path(path).read_bytes()
    return b""


@lru_cache(maxsize=512)
def _compile_matcher(data: bytes) -> _Matcher:
    lines = [line for line in decode_document(data).split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return lambda name: None
    short_lines = [line for line in lines if len(line) <= _MAX_PATTERN_LENGTH]
    spec = patterns.compile_patterns(short_lines[:_MAX_PATTERNS], strict=False)
    return lambda name: spec.check_file(name).include
