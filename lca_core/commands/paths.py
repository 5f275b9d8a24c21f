"""The files that a message names."""

import os
import re
from pathlib import Path

from lca_core.config.unicode_form import form_on_disk
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import UsageError

_QUOTED = re.compile(r"""(["'`])(.+?)\1(?!\S)""")
_LINE_RANGE = re.compile(r":\d+(-\d*)?$")
_MAX_WORDS_IN_PATH = 12
_MAX_NAME_LENGTH = 255
_MAX_PATH_LENGTH = 4096


def is_existing_file(guard: PathGuard, text: str, lines: bool = False) -> bool:
    """Check whether `text` is the path of an existing file. With `lines`, it may end in `:from-to`."""
    if os.path.isfile(form_on_disk(guard.root / text)):
        return True
    return lines and os.path.isfile(form_on_disk(guard.root / _LINE_RANGE.sub("", text)))


def split_leading_path(guard: PathGuard, text: str, lines: bool = False) -> tuple[str, str]:
    """Split `text` into the path at its start and the rest. With `lines`, the path may end in `:from-to`.

    A path with spaces needs quotes only if the file does not exist yet.
    """
    text = text.strip()
    if text.startswith("@") and not os.path.lexists(guard.root / text.split()[0][:_MAX_NAME_LENGTH]):
        text = text[1:]
    quoted = _QUOTED.match(text)
    if quoted:
        return quoted[2], text[quoted.end() :].strip()
    word_ends = [word.end() for word in re.finditer(r"\S+", text[:_MAX_PATH_LENGTH])][:_MAX_WORDS_IN_PATH] or [0]
    # Take the most words that name a file, or else the first word.
    path_end = next((end for end in reversed(word_ends) if is_existing_file(guard, text[:end], lines)), word_ends[0])
    return text[:path_end], text[path_end:].strip()


def check_not_hidden(guard: PathGuard, path: Path, title: str) -> None:
    """Raise UsageError if a file whose content a front end supplies is hidden. It may lie outside the project."""
    if guard.is_private(path):
        raise UsageError(f"{title} is hidden by the settings, or lies among credentials, so nothing was sent.")
