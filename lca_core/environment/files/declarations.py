"""What a project declares about its files' encodings and line endings: .editorconfig and .gitattributes."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from editorconfig.exceptions import ParsingError
from editorconfig.ini import EditorConfigParser

from lca_core.config.layer import read_bounded
from lca_core.disk import decode_document
from lca_core.environment.files.git_plumbing import ask_git
from lca_core.protocol.errors import SettingsError

_LINE_ENDINGS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}


class _SectionMatcher(EditorConfigParser):
    """The library's parser, given text.

    Its own reading waits forever on a named pipe, fails on one byte that is not UTF-8, and takes a folder's name, such
    as `[id]`, for a pattern.
    """

    def read_text(self, text: str) -> None:
        stream: Any = io.StringIO(text)
        # It reports bad lines at the end, when it has taken in all the good ones. The rest come from a bad pattern.
        with suppress(ParsingError, re.error, RecursionError, TypeError, ValueError):
            self._read(stream, "/.editorconfig")


def editorconfig(path: Path) -> Mapping[str, str]:
    """Return the EditorConfig properties of a file, which need not exist, with their values in lower case."""
    properties: dict[str, str] = {}
    for folder in path.parents:
        try:
            data = read_bounded(folder / ".editorconfig")
        except SettingsError:
            continue
        if not data:
            continue
        matcher = _SectionMatcher(f"/{path.relative_to(folder).as_posix()}")
        matcher.read_text(decode_document(data))
        properties = {name: value.lower() for name, value in matcher.options.items()} | properties
        if matcher.root_file:
            break
    return properties


def line_ending(path: Path) -> str | None:
    """Return the line ending that is declared for a file. Git's comes first, since a checkout would impose it."""
    return _git_line_ending(path) or _LINE_ENDINGS.get(editorconfig(path).get("end_of_line", ""))


def _git_line_ending(path: Path) -> str | None:
    if not any(os.path.lexists(folder / ".git") for folder in path.parents):
        return None
    # The nearest folder may be in a nested repository.
    folder = next(folder for folder in path.parents if os.path.isdir(folder))
    name = os.fsencode(path.relative_to(folder))
    output = ask_git(folder, "check-attr", "-z", "--stdin", "text", "eol", stdin=name + b"\0")
    fields = os.fsdecode(output or b"").split("\0")
    attributes = dict(zip(fields[1::3], fields[2::3], strict=True))
    if attributes.get("text") == "unset":
        return None
    return _LINE_ENDINGS.get(attributes.get("eol", ""))
