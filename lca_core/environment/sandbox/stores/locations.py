"""Where the user's own tools keep their stores."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lca_core.environment.sandbox.stores.catalog import Store
from lca_core.environment.sandbox.variables import command_home

_LOCATION = re.compile(r"(?:~|\$(?P<variable>\w+)|<(?P<key>\S+) in (?P<source>[^>]+)>)(?P<rest>.*)")
_HOME = re.compile(r"^(~|\$HOME|\$\{(HOME|env\.HOME|user\.home)\})(?=/|$)")
_XML_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_LIST_SEPARATORS = {"GOPATH": os.pathsep, "CONDA_PKGS_DIRS": ","}
_MAX_TEXT_CHARACTERS = 1 << 20
# The folders that have another name on macOS.
_ON_MACOS = {"~/.local/share/pnpm": "~/Library/pnpm", "~/.cache/pypoetry": "~/Library/Caches/pypoetry"}


class Locator:
    def __init__(self, variables: Mapping[str, str], settings_files: Mapping[str, Path]) -> None:
        """`settings_files` has the user's files, by their usual names in the home folder."""
        self.home = command_home(variables)
        self._variables = variables
        self._settings_files = settings_files

    def locate(self, store: Store) -> Path | None:
        """Return the path by which the user's tool knows its store, which may not exist yet."""
        for location in store.locations:
            if sys.platform == "darwin":
                location = _ON_MACOS.get(location, location)
            parts = _LOCATION.fullmatch(location)
            assert parts, location
            if parts["variable"]:
                start = self._variable(parts["variable"])
            elif parts["key"]:
                start = setting_in(self._source(parts["source"]), parts["key"])
            else:
                start = "~"
            path = self.expand(start)
            if os.path.isabs(path):
                return Path(os.path.normpath(path + parts["rest"]))
        return None

    def expand(self, value: str) -> str:
        return _HOME.sub(lambda _: str(self.home), value)

    def _variable(self, name: str) -> str:
        value = self._variables.get(name, "")
        if name == "CONDA_ROOT" and not value:
            return self._conda_root()
        return value.partition(_LIST_SEPARATORS[name])[0] if name in _LIST_SEPARATORS else value

    def _source(self, name: str) -> str:
        if name.startswith("$"):
            return "\n".join(self._variables.get(name[1:], "").split())
        return read_text(self._settings_files[name]) if name in self._settings_files else ""

    def _conda_root(self) -> str:
        """Return the installation of the conda that a command would run."""
        folders = self._variables.get("PATH", "").split(os.pathsep)
        for program in (self._variables.get("CONDA_EXE", ""), *(f"{folder}/conda" for folder in folders)):
            if os.path.isabs(program) and os.access(program, os.X_OK):
                root = Path(os.path.realpath(program)).parent.parent
                return str(root) if (root / "conda-meta").is_dir() else ""
        return self._variables.get("MAMBA_ROOT_PREFIX", "")


def setting_in(text: str, key: str) -> str:
    """Return the last value of a setting in INI, TOML, YAML, JSON or XML, or "". Of a YAML list, the first item."""
    if key not in text:
        return ""
    pattern = rf"""(?:^[ \t]*"?|<){re.escape(key)}"?(?:[ \t]*[=:>](?:\s*-\s)?|[ \t])[ \t]*["']?([^"'<\r\n]+)"""
    values = re.findall(pattern, _XML_COMMENT.sub("", text), re.MULTILINE)
    return str(values[-1]).strip() if values else ""


def read_text(path: Path, max_characters: int = _MAX_TEXT_CHARACTERS) -> str:
    """Return the start of a file, or "" if it is missing or no plain file."""
    with suppress(OSError):
        if path.is_file():
            with path.open(errors="surrogateescape") as file:
                return file.read(max_characters)
    return ""
