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

CACHES = frozenset(("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"))
ALWAYS_IGNORED = CACHES | {".git", ".hg", ".svn", "node_modules", ".venv", ".tox"}
_MAX_BYTES = 1024 * 1024
_MOST_PATTERNS = 10_000
_LONGEST_PATTERN = 1_000
_EXCLUDES_FILE = re.compile(r'^[ \t]*excludesfile[ \t]*=[ \t]*"?([^"#;\n\0]+)', re.IGNORECASE | re.MULTILINE)

_Verdict = Callable[[str], bool | None]


@dataclass(frozen=True, slots=True)
class IgnoreRules:
    """The ignore files that apply in one folder, outermost first, each with the length of its folder's name."""

    files: tuple[tuple[int, bytes], ...] = ()
    outer: tuple[tuple[str, bytes], ...] = ()
    """Those from above the root, each with the way from its folder down to the root."""

    def within(self, folder: str, prefix: str, file: str = ".gitignore") -> "IgnoreRules":
        """Those of a folder below. `prefix` is its name relative to the root, with a final slash."""
        rules = self
        for name in (".git/info/exclude", file) if file == ".gitignore" and not prefix else (file,):
            # Git does not follow a link to one.
            if os.access(path := f"{folder}/{name}", os.R_OK) and not os.path.islink(path) and (data := _read(path)):
                rules = IgnoreRules((*rules.files, (len(prefix), data)), self.outer)
        return rules

    def ignores(self, name: str) -> bool:
        """`name` is relative to the root, and a folder's ends in a slash."""
        if name.rstrip("/").rpartition("/")[2] in ALWAYS_IGNORED:
            return True
        for start, data in reversed(self.files):
            if (verdict := _compiled(data)(name[start:])) is not None:
                return verdict
        for way, data in reversed(self.outer):
            if (verdict := _compiled(data)(way + name)) is not None:
                return verdict
        return False


def outer_rules(root: Path) -> IgnoreRules:
    """The user's own ignore file, and those of a repository that begins above `root`."""
    top = next((above for above in (root, *root.parents) if os.path.exists(above / ".git")), root)
    shared = _git_folder(top)
    files = [(top, _users_file(shared)), (top, shared / "info" / "exclude")]
    files += [(above, above / ".gitignore") for above in reversed(root.parents) if above.is_relative_to(top)]
    found = [("".join(f"{part}/" for part in root.relative_to(base).parts), _read(path)) for base, path in files]
    # A project inside a repository that ignores it, such as one of dotfiles, was opened on purpose.
    return IgnoreRules(outer=tuple((way, data) for way, data in found if data and not (way and _compiled(data)(way))))


def _git_folder(top: Path) -> Path:
    """A work tree or a submodule has a file that says where it is."""
    own = top / (os.fsdecode(_read(top / ".git")).removeprefix("gitdir:").strip() or ".git")
    return own / os.fsdecode(_read(own / "commondir")).strip()


def _users_file(git_folder: Path) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    for path in (git_folder / "config", Path.home() / ".gitconfig", config / "config"):
        if named := _EXCLUDES_FILE.findall(decode_document(_read(path))):
            return Path(os.path.expanduser(named[-1].strip()))
    return config / "ignore"


def _read(path: Path | str) -> bytes:
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MAX_BYTES:
            return Path(path).read_bytes()
    return b""


@lru_cache(maxsize=512)
def _compiled(data: bytes) -> _Verdict:
    lines = [line for line in decode_document(data).split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return lambda name: None
    spec = patterns.compiled([line for line in lines if len(line) <= _LONGEST_PATTERN][:_MOST_PATTERNS], strict=False)
    return lambda name: spec.check_file(name).include
