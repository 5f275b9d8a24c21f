"""Look for markers in one folder of an untrusted project."""

import fnmatch
import json
import os
import re
import stat
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from lca_core.disk import O_BINARY, decode_document
from lca_core.environment.files.ignore import requested_folder_rules, split_entries
from lca_core.environment.files.paths import PathGuard
from lca_core.index.manifests import markers, setup_script
from lca_core.index.manifests.markers import Marker
from lca_core.protocol.errors import ToolError

_MAX_BYTES = 512 * 1024
_MAX_ENTRIES = 5_000
_MAX_MATCHES = 24
_OPEN_FLAGS = os.O_RDONLY | O_BINARY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
# tomllib takes quadratic time and memory in the parts of a dotted key.
_ENDLESS_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}"""


@dataclass(frozen=True, slots=True)
class ManifestFolder:
    """A folder of the project, read through the path guard. What cannot be read or parsed counts as empty."""

    guard: PathGuard
    name: str = "."
    documents: dict[str, object] = field(default_factory=dict)

    def resolve(self, name: str) -> str:
        """Return the absolute path, or "" if nothing is there or the guard refuses it."""
        with suppress(ToolError, OSError, RecursionError):
            if os.path.lexists(f"{self.guard.root}/{self.name}/{name}"):  # Much faster than the guard.
                return str(self.guard.resolve(f"./{self.name}/{name}"))
        return ""

    def glob(self, pattern: str) -> list[str]:
        """Expand a star in the last part of the pattern. A pattern without one is returned as it is."""
        parent, slash, name = pattern.rpartition("/")
        if "*" in name:
            with suppress(OSError), os.scandir(self.resolve(parent)) as entries:
                names = sorted(entry.name for entry in islice(entries, _MAX_ENTRIES))
                return [parent + slash + match for match in fnmatch.filter(names, name)]
        return [pattern]

    def files(self, globs: str) -> list[str]:
        """Return the names that match `Marker.globs` and exist."""
        found = []
        for pattern in globs.split():
            for name in self.glob(pattern)[:_MAX_MATCHES]:
                path = self.resolve(name)
                exists = bool(path) if name.endswith("/") else os.path.isfile(path)
                if exists and name not in found:
                    found.append(name)
        return found

    def subfolders(self, globs: list[str]) -> list["ManifestFolder"]:
        """Return the first few that match and are not ignored. A star skips those that are not about the project."""
        names = []
        for pattern in globs[:_MAX_MATCHES]:
            for name in self.glob(pattern.replace("\\", "/")):
                base = os.path.basename(name).lower()
                if "*" not in pattern or not re.fullmatch(markers.SKIPPED_FOLDER, base):
                    names.append(name)
        folders = islice(filter(self._is_listed_folder, names), _MAX_MATCHES)
        return [replace(self, name=os.path.normpath(f"{self.name}/{name}")) for name in folders]

    def _is_listed_folder(self, name: str) -> bool:
        path = self.resolve(name)
        if not os.path.isdir(path):
            return False
        *parents, entry = split_entries(f"{self.guard.relative(Path(path))}/")
        return not requested_folder_rules(self.guard.root, "".join(parents)).ignores(entry)

    def read(self, name: str) -> str:
        # It may have become a FIFO or a link since it was listed.
        with suppress(OSError), open(os.open(self.resolve(name), _OPEN_FLAGS), "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_BYTES:
                return decode_document(file.read(_MAX_BYTES)).replace("\r\n", "\n")
        return ""

    def parse(self, name: str) -> object:
        """Parse a JSON or TOML file, once for all the markers that look into it."""
        path = self.resolve(name)
        if path not in self.documents:
            self.documents[path] = None
            text = self.read(name)
            with suppress(ValueError, RecursionError):
                if name.endswith(".json"):
                    self.documents[path] = json.loads(text)
                elif not re.search(_ENDLESS_KEY, text):
                    self.documents[path] = tomllib.loads(text)
        return self.documents[path]

    def find(self, marker: Marker) -> list[str]:
        """Return what the marker selects in this folder's files."""
        values = []
        for name in self.files(marker.globs):
            if marker.keys:
                for path in marker.keys.split():
                    values += _select(self.parse(name), path)
            elif marker.setup_argument:
                values += setup_script.read_argument(self.read(name), marker.setup_argument)
            else:
                values += _search(self.read(name), marker)
        return values

    def first_label(self, table: Iterable[Marker]) -> str:
        """Return the label of the first marker that matches, or an empty string."""
        return next((marker.label for marker in table if self.find(marker)), "")


def _search(text: str, marker: Marker) -> Iterator[str]:
    """Yield what the marker's regex selects outside comments."""
    ignored = markers.IGNORED_XML if text.lstrip().startswith("<") else markers.COMMENT_LINE
    for section in re.findall(marker.within, re.sub(ignored, "", text), re.MULTILINE):
        for match in re.finditer(marker.regex, section, re.MULTILINE):
            yield ":".join(group for group in match.groups() if group)


def _select(value: object, path: str) -> list[str]:
    """Return the strings at a path of `Marker.keys`. A value of the wrong type gives nothing."""
    key, _, rest = path.partition(".")
    match key, value:
        case "", str(text):
            return [text]
        case "[]", list(items):
            return [item for item in items if isinstance(item, str)]
        case "{}", dict(table):
            # Cargo can give a dependency another name, and then has the real one in `package`.
            names = []
            for name, entry in table.items():
                names += _select(entry, "package") or [name]
            return names
        case _, dict(table) if key:
            children = table.values() if key == "*" else [table.get(key)]
            return [text for child in children for text in _select(child, rest)]
    return []
