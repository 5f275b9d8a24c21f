"""The private folder that holds all of LCA's state."""

import hashlib
import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lca_core.config.letter_case import name_on_disk
from lca_core.config.nesting import MAX_STORED_DEPTH, load_json
from lca_core.disk import O_BINARY, write_atomically
from lca_core.protocol.errors import StorageError, describe_error, is_disk_full, storage_hint
from lca_core.protocol.messages import Json

_TABLE_VERSION = 1
_PROJECT_KEY_LENGTH = 20


def lca_home() -> Path:
    return _resolve_home(os.environ.get("LCA_HOME") or "~/.lca", os.environ.get("HOME"))


@lru_cache(maxsize=1)
def _resolve_home(name: str, _user_home: str | None) -> Path:
    """Make the path absolute. `_user_home` is only a key for the cache."""
    return Path(name).expanduser().absolute()


def team_folders(root: Path, built_in: Path) -> list[tuple[str, Path]]:
    """List the folders of teams, each with its owner. For any name, the first folder that has it wins."""
    project = root / ".lca" / name_on_disk(root / ".lca", "teams")
    user = lca_home() / name_on_disk(lca_home(), "teams")
    folders = [("user", user), ("built-in", built_in)]
    if project != user:  # In the home folder, the project's .lca is the user's.
        folders.insert(0, ("project", project))
    return folders


def token_path() -> Path:
    """Return the file that holds the HTTP API's token."""
    return lca_home() / "server-token.txt"


def private_folder(*names: str) -> Path:
    """Return LCA's folder or one under it. It is created if missing, and made owner-only. Raises StorageError."""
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
    """Return a file name for what is stored about one project."""
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:_PROJECT_KEY_LENGTH]


def write_private(path: Path, text: str) -> None:
    """Replace an owner-only file atomically. Raises StorageError."""
    try:
        write_atomically(path, text.encode(), 0o600)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {describe_error(error)}.", storage_hint(error)) from error


def append_private(path: Path, data: bytes) -> int:
    """Append to an owner-only file, and return its new size. Raises OSError."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | O_BINARY, 0o600)
    try:
        while data:
            written = os.write(descriptor, data)
            data = data[written:]
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    finally:
        os.close(descriptor)


def read_table(name: str, newest_version: int = _TABLE_VERSION) -> Json:
    """Read one of LCA's small JSON files, without its version. A missing file is empty. Raises StorageError."""
    path = lca_home() / name
    try:
        table = dict(load_json(path.read_bytes(), MAX_STORED_DEPTH))
        version = int(table.pop("version"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError, KeyError, OverflowError) as error:
        raise StorageError(
            f"Cannot read {path}: {describe_error(error)}.", "Fix it, or delete it to start again."
        ) from error
    if version > newest_version:
        raise StorageError(f"{path} was saved by a newer LCA.", "Update LCA. The file has been left as it is.")
    return table


def write_table(name: str, table: Json, version: int = _TABLE_VERSION) -> None:
    write_private(private_folder() / name, json.dumps({"version": version, **table}, indent=2) + "\n")


def table_modified_time(name: str) -> int:
    """Return when a table last changed, in nanoseconds, or 0 if there is none."""
    try:
        return (lca_home() / name).stat().st_mtime_ns
    except OSError:
        return 0


def restrict(path: Path, mode: int) -> None:
    """Set a mode if possible. Some file systems have none, and a file from a dotfile manager may be read-only."""
    with suppress(OSError):
        path.chmod(mode)
