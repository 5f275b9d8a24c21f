"""The project's files as git would list them, with or without a repository."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from lca_core.config.unicode_form import to_nfc
from lca_core.environment.files.ignore import requested_folder_rules, split_entries
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.patterns import PatternList
from lca_core.protocol.errors import ToolError

_MAX_BRACE_EXPANSIONS = 64


class ProjectEntry(NamedTuple):
    name: str
    """Relative to the root."""
    path: str
    is_folder: bool
    is_link: bool


def walk(guard: PathGuard, top: Path, recursive: bool) -> Iterator[ProjectEntry]:
    """Yield the entries under `top`, level by level and in name order.

    Links are listed but never followed. Ignored and private paths are left out, though `top` itself may be ignored.
    """
    return (entry for entry, is_left_out in _scan(guard, top, recursive) if not is_left_out)


def left_out_names(guard: PathGuard, seconds: float) -> Iterator[str]:
    """Yield the names that a walk of the project leaves out, those nearest the top first, for at most `seconds`."""
    deadline = time.monotonic() + seconds
    for entry, is_left_out in _scan(guard, guard.root, recursive=True):
        if time.monotonic() > deadline:
            return
        if is_left_out:
            yield entry.name


def _scan(guard: PathGuard, top: Path, recursive: bool) -> Iterator[tuple[ProjectEntry, bool]]:
    """Yield each entry, and whether it is left out."""
    top_prefix = "" if top == guard.root else guard.relative(top) + "/"
    level = [(str(top), top_prefix, requested_folder_rules(guard.root, top_prefix))]
    while level:
        next_level = []
        for folder, prefix, rules in level:
            for entry in _list_folder(folder):
                is_folder = entry.is_dir(follow_symlinks=False)
                is_ignored = rules.ignores(entry.name + "/" if is_folder else entry.name)
                is_left_out = is_ignored or guard.is_private(entry.path)
                name = prefix + entry.name
                yield ProjectEntry(name, entry.path, is_folder, entry.is_symlink()), is_left_out
                if is_folder and recursive and not is_left_out:
                    next_level.append((entry.path, name + "/", rules.within(entry.name + "/")))
        level = next_level


def glob_matcher(glob: str, folder: str) -> Callable[[str], bool]:
    """Return a test for names relative to the root. Raises ToolError for an invalid glob.

    The glob has .gitignore syntax, plus {a,b}. It may be relative to the root or to `folder`.
    """
    try:
        patterns = PatternList(_expand_braces(to_nfc(glob).removeprefix("./")), strict=True)
    except ValueError:
        raise ToolError(f"{glob} is not a valid glob. Use one such as *.py or src/**/*.ts.") from None

    def matches(name: str) -> bool:
        # A glob that matches a folder matches all that is in it.
        return any(map(patterns.match, accumulate(split_entries(to_nfc(name)))))

    inside = folder + "/"
    return lambda name: matches(name) or (name.startswith(inside) and matches(name.removeprefix(inside)))


def any_glob_matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Return a test for whether a name relative to the root matches any of the globs."""
    matchers = [glob_matcher(glob, "") for glob in globs]
    return lambda name: any(matches(name) for matches in matchers)


def _expand_braces(glob: str) -> list[str]:
    globs = [glob]
    index = 0
    while index < len(globs) < _MAX_BRACE_EXPANSIONS:
        before, _, rest = globs[index].partition("{")
        choices, closing_brace, after = rest.partition("}")
        if closing_brace:
            del globs[index]
            globs += [before + choice + after for choice in choices.split(",")]
        else:
            index += 1
    return globs


def _list_folder(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []
