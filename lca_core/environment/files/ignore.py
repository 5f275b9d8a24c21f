"""What git ignores, with or without a repository. Everything here blocks.

The patterns are matched here, and git is asked for the tracked files and its settings. `git check-ignore` would not do:
it reads each name as a glob, searches the whole index for each, and stops at a name in a submodule or behind a link.

A name is relative to the project's root, and a folder's ends in a slash.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.environment.files.git_repository import (
    Repository,
    find_repository,
    is_work_tree,
    open_repository,
    read_or_empty,
)
from lca_core.environment.files.patterns import IgnoreFile, parse_ignore_file

CACHE_FOLDERS = frozenset(("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"))
SKIPPED_FOLDERS = CACHE_FOLDERS | {".git", ".hg", ".svn", "node_modules", ".venv", ".tox"}
"""LCA leaves these out even if git does not, except for the files in them that git tracks."""


@dataclass(frozen=True, slots=True)
class IgnoreRules:
    """The rules for the entries of one folder. An entry is a file's name, or a folder's with a slash."""

    repository: Repository
    skipped: frozenset[str]
    """Entries that count as ignored whatever the patterns say, without the slash."""
    prefix: str = ""
    """The folder's path from the top of the repository."""
    files: tuple[tuple[int, IgnoreFile], ...] = ()
    """The ignore files, the strongest first, each after the length of its own folder's prefix."""
    is_excluded: bool = False
    """Whether the folder, or one above it, is excluded. No pattern can bring back what is in such a folder."""

    def ignores(self, entry: str) -> bool:
        return self._excludes(entry) and not self.tracks(entry)

    def tracks(self, entry: str) -> bool:
        return self.repository.tracks(self.prefix + entry)

    def within(self, entry: str) -> "IgnoreRules":
        """Return the rules for a subfolder. No rule reaches into a repository that begins there."""
        prefix = self.prefix + entry
        folder = f"{self.repository.top}/{prefix}"
        if is_work_tree(folder):
            return _rules_at_top(open_repository(self.repository.project, Path(folder)), self.skipped)
        if self._excludes(entry):
            return IgnoreRules(self.repository, self.skipped, prefix, is_excluded=True)
        return IgnoreRules(self.repository, self.skipped, prefix, _own_file(self.repository, prefix) + self.files)

    def within_requested(self, entry: str) -> "IgnoreRules":
        """Return the rules for a subfolder that was asked for by name, whose files count even if it is ignored."""
        rules = self.within(entry)
        if rules.is_excluded and not self.tracks(entry):
            return replace(rules, files=_own_file(self.repository, rules.prefix), is_excluded=False)
        return rules

    def without_files_excluding(self, entry: str) -> "IgnoreRules":
        """Return these rules without the ignore files that exclude the entry."""
        path = self.repository.normalize(self.prefix + entry)
        if not self._excludes(entry):
            return self
        return replace(self, files=tuple((start, file) for start, file in self.files if not file.match(path[start:])))

    def _excludes(self, entry: str) -> bool:
        if self.is_excluded or entry.removesuffix("/") in self.skipped:
            return True
        path = self.repository.normalize(self.prefix + entry)
        for start, file in self.files:
            is_excluded = file.match(path[start:])
            if is_excluded is not None:
                return is_excluded
        return False


def git_rules(root: Path, skipped: frozenset[str] = frozenset()) -> IgnoreRules:
    """Load git's rules for the root. A repository that begins above it may ignore all of it."""
    repository = find_repository(Path(os.path.realpath(root)))
    rules = _rules_at_top(repository, frozenset())
    for name in repository.project.relative_to(repository.top).parts:
        rules = rules.within(f"{name}/")
    return replace(rules, skipped=skipped)


def project_rules(root: Path) -> IgnoreRules:
    """Load the rules by which a project is listed and searched: git's, and `SKIPPED_FOLDERS`."""
    repository = find_repository(Path(os.path.realpath(root)))
    rules = _rules_at_top(repository, frozenset())
    for name in repository.project.relative_to(repository.top).parts:
        # A project inside a repository that ignores it, such as one of dotfiles, was opened on purpose.
        rules = rules.without_files_excluding(f"{name}/").within(f"{name}/")
    return replace(rules, skipped=SKIPPED_FOLDERS)


def requested_folder_rules(root: Path, folder: str) -> IgnoreRules:
    """Load the project's rules for a folder that was asked for by name. The root's name is empty."""
    rules = project_rules(root)
    for entry in split_entries(folder):
        rules = rules.within_requested(entry)
    return rules


def split_entries(name: str) -> list[str]:
    """Split `a/b/c` into `a/`, `b/` and `c`."""
    *folders, file = name.split("/")
    entries = [f"{folder}/" for folder in folders]
    return [*entries, file] if file else entries


def read_ignore_file(path: str) -> bytes:
    """Read an ignore file of the work tree. Git does not read one that is a link."""
    if not os.access(path, os.R_OK) or os.path.islink(path):
        return b""
    return read_or_empty(path)


class RulesTree:
    """The rules for any folder below one folder, each loaded once. A name that is asked about need not exist.

    The innermost repository decides. A tracked file, or a folder that holds one, is never ignored.
    """

    def __init__(self, rules: IgnoreRules) -> None:
        self._by_folder = {"": rules}

    def ignores(self, name: str) -> bool:
        rules, entry = self._locate(name)
        return rules.ignores(entry) and not self.tracks(name)

    def tracks(self, name: str) -> bool:
        rules, entry = self._locate(name)
        # The folder may be the top of another repository.
        return rules.tracks(entry) or (name.endswith("/") and self._rules_in(name).tracks(""))

    def _locate(self, name: str) -> tuple[IgnoreRules, str]:
        start = name.rfind("/", 0, -1) + 1
        return self._rules_in(name[:start]), name[start:]

    def _rules_in(self, folder: str) -> IgnoreRules:
        if folder not in self._by_folder:
            parent = ""
            for entry in split_entries(folder):
                if parent + entry not in self._by_folder:
                    self._by_folder[parent + entry] = self._by_folder[parent].within(entry)
                parent += entry
        return self._by_folder[folder]


def _rules_at_top(repository: Repository, skipped: frozenset[str]) -> IgnoreRules:
    files = _own_file(repository, "")
    for path in (repository.exclude_file, repository.config.excludes_file):
        content = read_or_empty(path)
        if content:
            files += ((0, parse_ignore_file(content, repository.config.ignore_case)),)
    return IgnoreRules(repository, skipped, files=files)


def _own_file(repository: Repository, prefix: str) -> tuple[tuple[int, IgnoreFile], ...]:
    """Return the folder's .gitignore as an item of `IgnoreRules.files`, if it has one."""
    content = read_ignore_file(f"{repository.top}/{prefix}.gitignore")
    if not content:
        return ()
    return ((len(repository.normalize(prefix)), parse_ignore_file(content, repository.config.ignore_case)),)
