"""Read which files `.gitattributes` declares to be generated or vendored, as GitHub's Linguist does."""

import re
from collections.abc import Mapping

from lca_core.environment.files.patterns import IgnoreFile, parse_ignore_file
from lca_core.index.roles import Role

ATTRIBUTES_FILE = ".gitattributes"
DECLARED_ROLES: tuple[Role, ...] = ("vendored", "generated")
_LINE = re.compile(rb'^[ \t]*(?:"([^"\n]+)"|([^\s"#!]\S*))[ \t]+(.*linguist-.*)', re.MULTILINE)


class Declarations:
    """The patterns for one role. `contents` has each `.gitattributes` by its folder."""

    def __init__(self, role: Role, contents: Mapping[str, bytes]) -> None:
        self._by_folder: list[tuple[str, IgnoreFile]] = []
        for folder in sorted(contents, key=len, reverse=True):
            patterns = _as_ignore_patterns(contents[folder], f"linguist-{role}".encode())
            if patterns:
                self._by_folder.append((folder, parse_ignore_file(patterns)))

    def __bool__(self) -> bool:
        return bool(self._by_folder)

    def match(self, path: str) -> bool | None:
        """Return whether the file is declared to have the role, or None if nothing is declared for it."""
        for folder, patterns in self._by_folder:
            is_set = patterns.match(path.removeprefix(folder)) if path.startswith(folder) else None
            if is_set is not None:
                return is_set
        return None


def _as_ignore_patterns(content: bytes, attribute: bytes) -> bytes:
    """Return a line for each pattern that sets the attribute, and one with `!` for each that unsets it."""
    lines = []
    for quoted, plain, attributes in _LINE.findall(content):
        pattern = quoted or plain
        for word in attributes.split():
            if word in (attribute, attribute + b"=true"):
                lines.append(pattern)
            elif word in (b"-" + attribute, b"!" + attribute, attribute + b"=false"):
                lines.append(b"!" + pattern)
    return b"\n".join(lines)
