"""The private folder that holds all of LCA's state."""

import hashlib
import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lca_core.config.letter_case import name_on_disk
from lca_core.config.nesting import MAX_STORED_DEPTH, load_json
from lca_core.disk import BINARY, write_atomically
from lca_core.protocol.errors import StorageError, describe_error, is_disk_full, storage_hint
from lca_core.protocol.messages import Json

_TABLE_VERSION = 1


def lca_home() -> Path:
    return _resolved(os.environ.get("LCA_HOME") or "~/.lca", os.environ.get("HOME"))


@lru_cache(maxsize=1)
def _resolved(name: str, _home: str | None) -> Path:
    return Path(name).expanduser().absolute()


def folders_of(kind: str, root: Path, built_in: Path) -> list[tuple[str, Path]]:
    """Where skills or teams are kept, each with whose they are. The first to have a name wins."""
    project, user = (top / name_on_disk(top, kind) for top in (root / ".lca", lca_home()))
    # In the home folder, the project's .lca is the user's.
    return [("project", project)] * (project != user) + [("user", user), ("built-in", built_in)]


def token_path() -> Path:
    """Of the HTTP API."""
    return lca_home() / "server-token.txt"


def private_folder(*names: str) -> Path:
    """A folder under the LCA folder, or that folder itself: made if missing, and owner-only."""
    folder = lca_home()
    try:
        for name in ("", *names):
            folder /= name
            folder.mkdir(0o700, parents=True, exist_ok=True)
            restrict(folder, 0o700)
    except OSError as error:
        hint = storage_hint(error) if is_disk_full(error) else "Set LCA_HOME to a folder that you can write to."
        raise StorageError(f"Cannot create {folder}: {describe_error(error)}.", hint) from error
    return folder


def project_key(root: Path) -> str:
    """A file name for what is kept about one project."""
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:20]


def write_private(path: Path, text: str) -> None:
    try:
        write_atomically(path, text.encode(), 0o600)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {describe_error(error)}.", storage_hint(error)) from error


def append_private(path: Path, data: bytes) -> int:
    """Gives the file's new size. Raises OSError."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | BINARY, 0o600)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    finally:
        os.close(descriptor)


def read_table(name: str) -> Json:
    """One of LCA's own small JSON files, without its version. Empty if it is missing."""
    path = lca_home() / name
    try:
        table = dict(load_json(path.read_bytes(), MAX_STORED_DEPTH))
        version = int(table.pop("version"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError, KeyError, OverflowError) as error:
        raise StorageError(
            f"Cannot read {path}: {describe_error(error)}.", "Mend it, or delete it to start afresh."
        ) from error
    if version > _TABLE_VERSION:
        raise StorageError(f"{path} was saved by a newer LCA.", "Update LCA. The file has been left as it is.")
    return table


def write_table(name: str, table: Json) -> None:
    write_private(private_folder() / name, json.dumps({"version": _TABLE_VERSION, **table}, indent=2) + "\n")


def restrict(path: Path, mode: int) -> None:
    # Some file systems have no modes, and a file from a dotfile manager may be read-only.
    with suppress(OSError):
        path.chmod(mode)
