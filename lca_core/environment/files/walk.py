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

_MAX_BRACE_EXPANSIONS = 64


class ProjectEntry(NamedTuple):
    name: str
    """Relative to the root."""
    path: str
    is_folder: bool
    is_link: bool


def walk(guard: PathGuard, top: Path, recursive: bool) -> Iterator[ProjectEntry]:
    """Yield the entries under `top`, level by level and in name order.

    Links are listed but never followed. Ignored and private paths are left out.
    """
    level = [(str(top), _folder_prefix(guard, top), _rules_above(guard, top))]
    while level:
        next_level = []
        for folder, prefix, inherited_rules in level:
            rules = inherited_rules.within(folder, prefix)
            for entry in _list_folder(folder):
                name = prefix + entry.name
                is_folder = entry.is_dir(follow_symlinks=False)
                if rules.ignores(name + "/" if is_folder else name) or guard.is_private(entry.path):
                    continue
                yield ProjectEntry(name, entry.path, is_folder, entry.is_symlink())
                if is_folder and recursive:
                    next_level.append((entry.path, name + "/", rules))
        level = next_level


def glob_matcher(glob: str, folder: str) -> Callable[[str], bool]:
    """Return a test for names relative to the root. Raises ToolError for an invalid glob.

    The glob has .gitignore syntax, plus {a,b}. It may be relative to the root or to `folder`.
    """
    try:
        spec = patterns.compile_patterns(_expand_braces(glob.removeprefix("./")), strict=True)
    except ValueError:
        raise ToolError(f"{glob} is not a valid glob. Use one such as *.py or src/**/*.ts.") from None
    return lambda name: spec.match_file(name) or spec.match_file(name.removeprefix(folder + "/"))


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


def _rules_above(guard: PathGuard, top: Path) -> IgnoreRules:
    rules = IgnoreRules()
    for parent in reversed(top.parents):
        if parent.is_relative_to(guard.root):
            rules = rules.within(str(parent), _folder_prefix(guard, parent))
    if top != guard.root and rules.ignores(_folder_prefix(guard, top)):
        return IgnoreRules()  # An ignored folder is listed when it is asked for by name.
    return rules


def _folder_prefix(guard: PathGuard, folder: Path) -> str:
    return "" if folder == guard.root else guard.relative(folder) + "/"


def _list_folder(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []
