"""Decide which files may be searched."""

import os
import re
import stat
from dataclasses import dataclass
from typing import NamedTuple

from lca_core.disk import O_BINARY, decode_document
from lca_core.environment.files.ignore import IgnoreRules, project_rules, read_ignore_file, split_entries
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.patterns import IgnoreFile, parse_ignore_file
from lca_core.environment.files.secret_files import is_secret_file, is_secret_folder
from lca_core.environment.files.text import plain_text
from lca_core.index.generated import is_minified
from lca_core.index.roles import LANGUAGES, extension_of

IGNORE_FILE = ".lcaignore"
IGNORE_FILES = (".gitignore", IGNORE_FILE)
VENV_MARKER = "pyvenv.cfg"
"""Every virtual environment has it, whatever it is called."""
MAX_FILE_BYTES = 1024 * 1024
_SKIPPED_EXTENSIONS = frozenset(
    (
        *("png", "jpg", "jpeg", "gif", "webp", "ico", "svg", "pdf", "eps", "mp3", "mp4", "wav", "ttf", "woff", "woff2"),
        *("zip", "gz", "xz", "bz2", "tar", "jar", "whl", "o", "a", "so", "dll", "exe", "class", "pyc", "wasm"),
        *("lock", "lockb", "sum", "map", "snap", "po", "pot", "mo", "log", "swp", "swo", "orig", "rej"),
    )
)
_SKIPPED_NAME = re.compile(r".*(?:-lock\.(?:json|yaml)|~)|npm-shrinkwrap\.json|tags|TAGS|\.lca-\w+\.tmp")
# Neither a terminal nor SQLite takes these in a name.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_OPEN_FLAGS = os.O_RDONLY | O_BINARY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class FolderRules(NamedTuple):
    """The ignore rules that apply in one folder. None of the three can bring back what another leaves out."""

    git: IgnoreRules
    lcaignore: tuple[tuple[int, IgnoreFile], ...]
    """The innermost first, each after the length of its folder's path."""
    settings: IgnoreFile

    def ignores(self, path: str) -> bool:
        if self.git.ignores(_last_entry(path)) or self.settings.match(path):
            return True
        for start, file in self.lcaignore:
            is_ignored = file.match(path[start:])
            if is_ignored is not None:
                return is_ignored
        return False


@dataclass(frozen=True, slots=True)
class FileFilter:
    """Paths are relative to the root, and a folder's ends in a slash."""

    guard: PathGuard
    ignore: tuple[str, ...] = ()

    def root_rules(self) -> FolderRules:
        settings = parse_ignore_file("\n".join(self.ignore).encode(errors="replace"))
        return FolderRules(project_rules(self.guard.root), self._read_lcaignore(""), settings)

    def rules_in(self, folder: str, parent: FolderRules) -> FolderRules:
        """Add a subfolder's own ignore files to the rules of its parent."""
        git = parent.git.within(_last_entry(folder))
        return FolderRules(git, self._read_lcaignore(folder) + parent.lcaignore, parent.settings)

    def includes_entry(self, path: str, rules: FolderRules) -> bool:
        """Tell whether to index an entry of a folder that is itself included, and has these rules."""
        name = path.rstrip("/").rpartition("/")[2]
        absolute = f"{self.guard.root}/{path}"
        if path.endswith("/"):
            if is_secret_folder(name) or os.access(absolute + VENV_MARKER, os.F_OK):
                return False
        elif _is_skipped_file(name):
            return False
        if _UNPRINTABLE.search(name) or (self.guard.contains_home and name.startswith(".")):
            return False
        return not rules.ignores(path) and not self.guard.is_private(absolute)

    def includes_path(self, path: str) -> bool:
        """Tell whether to index a file, checking each folder on the way to it too."""
        folder = ""
        rules = self.root_rules()
        for entry in split_entries(path)[:-1]:
            folder += entry
            if not self.includes_entry(folder, rules):
                return False
            rules = self.rules_in(folder, rules)
        return self.includes_entry(path, rules)

    def read(self, path: str) -> tuple[bytes, os.stat_result]:
        """Read a file. One that is too large counts as empty. Raises OSError, also if the path has a link in it."""
        absolute = os.path.join(self.guard.root, path)
        if os.path.realpath(absolute) != os.path.normpath(absolute):
            raise FileNotFoundError(path)
        with open(os.open(absolute, _OPEN_FLAGS), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
                return b"", status
            return file.read(MAX_FILE_BYTES), status

    def searchable_text(self, path: str, data: bytes) -> str:
        """Decode a file. Return "" if it is binary, or data in very long lines."""
        text = plain_text(self.guard.root / path, data)
        if is_minified(text) and extension_of(path) not in (*LANGUAGES, "css"):
            return ""
        return text

    def _read_lcaignore(self, folder: str) -> tuple[tuple[int, IgnoreFile], ...]:
        content = read_ignore_file(f"{self.guard.root}/{folder}{IGNORE_FILE}")
        if not content:
            return ()
        return ((len(folder), parse_ignore_file(decode_document(content).encode(errors="replace"))),)


def _last_entry(path: str) -> str:
    return path[path.rfind("/", 0, -1) + 1 :]


def _is_skipped_file(name: str) -> bool:
    return (
        extension_of(name) in _SKIPPED_EXTENSIONS
        or bool(_SKIPPED_NAME.fullmatch(name))
        or is_secret_file(name)
        or name in IGNORE_FILES
    )
