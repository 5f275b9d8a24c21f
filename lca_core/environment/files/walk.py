"""The project's files as git would list them, with or without a repository."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lca_core.environment.files import patterns
from lca_core.environment.files.ignore import IgnoreRules
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import ToolError


class Entry(NamedTuple):
    name: str
    """Relative to the root."""
    path: str
    is_folder: bool
    is_link: bool


def walk(guard: PathGuard, top: Path, recursive: bool) -> Iterator[Entry]:
    """Level by level, in name order. Links are listed and never followed; ignored and private places are left out."""
    rules = IgnoreRules()
    for parent in reversed(top.parents):
        if parent.is_relative_to(guard.root):
            rules = rules.within(str(parent), _prefix(guard, parent))
    if top != guard.root and rules.ignores(_prefix(guard, top)):
        rules = IgnoreRules()  # It was asked for by name.
    level = [(str(top), _prefix(guard, top), rules)]
    while level:
        deeper = []
        for folder, prefix, inherited in level:
            rules = inherited.within(folder, prefix)
            for found in _entries(folder):
                name, is_folder = prefix + found.name, found.is_dir(follow_symlinks=False)
                if rules.ignores(name + "/" * is_folder) or guard.is_private(found.path):
                    continue
                yield Entry(name, found.path, is_folder, found.is_symlink())
                if is_folder and recursive:
                    deeper.append((found.path, name + "/", rules))
        level = deeper


def glob_matcher(glob: str, folder: str) -> Callable[[str], bool]:
    """Tests a name relative to the root. The glob, in .gitignore syntax with {a,b}, may start there or at `folder`."""
    globs = [glob.removeprefix("./")]
    while len(globs) < 64 and (index := next((n for n, g in enumerate(globs) if "}" in g.partition("{")[2]), -1)) >= 0:
        before, _, rest = globs.pop(index).partition("{")
        choices, _, after = rest.partition("}")
        globs += [before + choice + after for choice in choices.split(",")]
    try:
        spec = patterns.compiled(globs, strict=True)
    except ValueError:
        raise ToolError(f"{glob} is not a valid glob. Use one such as *.py or src/**/*.ts.") from None
    return lambda name: spec.match_file(name) or spec.match_file(name.removeprefix(folder + "/"))


def any_glob(globs: Sequence[str]) -> Callable[[str], bool]:
    matchers = [glob_matcher(glob, "") for glob in globs]
    return lambda name: any(matches(name) for matches in matchers)


def _prefix(guard: PathGuard, folder: Path) -> str:
    return "" if folder == guard.root else guard.relative(folder) + "/"


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []
