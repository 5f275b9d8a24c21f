"""Which files may be sent unasked: for ghost text, or as the user's location. A doubtful file is excluded."""

import os
from pathlib import Path

from lca_core.environment.files.ignore import SKIPPED_FOLDERS, git_rules, split_entries
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.secret_files import is_secret_file, is_secret_folder
from lca_core.protocol.errors import ToolError, UsageError, WrongPathError


class WithheldError(UsageError):
    """Nothing may be sent from this file."""


def admit(guard: PathGuard, path: str) -> list[str]:
    """Check that text from a file may be sent. Raises WithheldError if not.

    Return the file's real path in the project, followed by the path of the link to it, if `path` is one.
    """
    if not os.path.isabs(path):
        raise WithheldError("it is not a file")
    try:
        real_path = guard.resolve(path)
    except WrongPathError:
        raise WithheldError("it is outside the project") from None
    except ToolError:
        raise WithheldError("it is hidden, or holds credentials") from None
    paths = dict.fromkeys((real_path, Path(os.path.normpath(path))))
    project_paths = [candidate for candidate in paths if guard.root in candidate.parents]
    if not project_paths:
        raise WithheldError("it is not a file")
    if any(is_secret_file(candidate.name) for candidate in paths):
        raise WithheldError("its name suggests secrets")
    for project_path in project_paths:
        parts = guard.relative(project_path).split("/")
        if guard.is_private(project_path) or any(is_secret_folder(part) for part in parts):
            raise WithheldError("it is hidden, or holds credentials")
        if _is_ignored(guard.root, guard.relative(project_path)):
            raise WithheldError("it is ignored")
    return [guard.relative(project_path) for project_path in project_paths]


def _is_ignored(root: Path, name: str) -> bool:
    # Unlike the tools, this makes no exception for a project that a repository above it ignores.
    rules = git_rules(root, SKIPPED_FOLDERS)
    *folders, file = split_entries(name)
    for folder in folders:
        if rules.ignores(folder):
            return True
        rules = rules.within(folder)
    return rules.ignores(file)
