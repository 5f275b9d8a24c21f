"""Folders that a command failed to read, and that the user can allow for one project."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from lca_core.config.home import read_table, write_table
from lca_core.environment.files.paths import KEY_FOLDERS
from lca_core.environment.sandbox.home import HomeRequest
from lca_core.environment.sandbox.linked_packages import linked_packages
from lca_core.environment.sandbox.rules import HomeView
from lca_core.environment.sandbox.visible_paths import VisiblePaths, is_within, outermost
from lca_core.protocol.errors import StorageError

_TABLE = "readable-folders.json"
_WORD = re.compile(r"""[^\s'"`\u2018\u2019\u201c\u201d()<>\[\],:;=]+""")
_MAX_WORDS_IN_PATH = 5
_MAX_OUTPUT_CHARACTERS = 8_000
_MAX_OFFERED = 3


def allowed_folders(root: Path) -> tuple[Path, ...]:
    """Return what the user has allowed for this project. Raises StorageError."""
    names = read_table(_TABLE).get(str(root), [])
    if not isinstance(names, list) or not all(isinstance(name, str) and os.path.isabs(name) for name in names):
        raise StorageError(f"The entry for {root} in {_TABLE} is not a list of absolute paths.", "Fix it or delete it.")
    return tuple(map(Path, names))


def allow_folder(root: Path, folder: Path) -> None:
    """Let this project's commands read the folder from now on. Raises StorageError."""
    names = sorted({str(path) for path in (*allowed_folders(root), folder)})
    write_table(_TABLE, read_table(_TABLE) | {str(root): names})


def hidden_folders_in(output: str, request: HomeRequest, view: HomeView, variables: Mapping[str, str]) -> list[Path]:
    """Return the folders that the end of a command's output names, and that exist but are not in its view.

    A command chooses its output, so credentials and folders as wide as a home or `Documents` are never returned.
    For a file that lies directly in such a wide folder, the file itself is returned.
    """
    home = view.folder or Path.home()
    paths = VisiblePaths(home, {}, view.emptied, untrusted=())
    writable = [Path(os.path.realpath(path)) for path in request.writable]
    shown = (request.root, request.cache_folder, *request.git_folders, *writable, *view.readable)
    never = [Path(os.path.realpath(path)) for path in (*request.hidden, *request.credentials)]
    shown_links = dict(view.links)

    def is_hidden(path: Path) -> bool:
        return paths.is_private(path) and not is_within(path, shown)

    def is_wide(path: Path) -> bool:
        real_path = Path(os.path.realpath(path))
        return paths.is_shared(real_path) or is_within(request.root, [real_path])

    found = []
    end = output[-_MAX_OUTPUT_CHARACTERS:]
    for path in (*_existing_paths(end, request.root, home), *linked_packages(end, request.root, variables)):
        real_path, links = paths.resolve(path) or (request.root, {})
        has_hidden_link = any(is_hidden(link) and link not in shown_links for link in links)
        is_credential = is_within(real_path, never) or not KEY_FOLDERS.isdisjoint(real_path.parts)
        if is_credential or not (is_hidden(real_path) or has_hidden_link):
            continue
        # A link of the user's must be allowed with its target. One that a command can change must not be stored.
        keeps_links = has_hidden_link and not any(is_within(link, shown) for link in links)
        named = Path(os.path.normpath(path)) if keeps_links else real_path
        if not named.is_dir() and not named.is_symlink() and not is_wide(named.parent):
            named = named.parent
        if not is_wide(named):
            found.append(named)
    return list(outermost(found))[:_MAX_OFFERED]


def _existing_paths(text: str, root: Path, home: Path) -> Iterator[Path]:
    """Yield each path in the text that exists outside the sandbox. One with spaces is tried at its longest first."""
    for line in dict.fromkeys(text.splitlines()):
        words = list(_WORD.finditer(line))
        for index, first in enumerate(words):
            for last in reversed(words[index : index + _MAX_WORDS_IN_PATH]):
                name = line[first.start() : last.end()].rstrip(".")
                path = f"{home}{name[1:]}" if name.startswith("~/") else os.path.join(root, name)
                if os.path.exists(path):
                    yield Path(path)
                    break
