"""The files that a message names."""

import os
import re
from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import UsageError

_QUOTED = re.compile(r"""(["'`])(.+?)\1(?!\S)""")
_LINES = re.compile(r":\d+(-\d*)?$")
_MOST_SPACES = 12


def names_file(guard: PathGuard, words: str, lines: bool = False) -> bool:
    """With `lines`, they may end in `:from-to`."""
    return os.path.isfile(guard.root / words) or (lines and os.path.isfile(guard.root / _LINES.sub("", words)))


def leading_path(guard: PathGuard, words: str, lines: bool = False) -> tuple[str, str]:
    """It and the rest. A path with spaces needs quotes only if the file does not exist yet."""
    words = words.strip()
    words = words[1:] if words[:1] == "@" and not os.path.lexists(guard.root / words.split()[0][:255]) else words
    if quoted := _QUOTED.match(words):
        return quoted[2], words[quoted.end() :].strip()
    ends = [found.end() for found in re.finditer(r"\S+", words[:4096])][:_MOST_SPACES] or [0]
    end = next((end for end in reversed(ends) if names_file(guard, words[:end], lines)), ends[0])
    return words[:end], words[end:].strip()


def check_not_hidden(guard: PathGuard, path: Path, title: str) -> None:
    """For a file whose content a front end supplies, and which may lie outside the project. Raises UsageError."""
    if guard.is_private(path):
        raise UsageError(f"{title} is hidden by the settings, or lies among credentials, so nothing was sent.")
