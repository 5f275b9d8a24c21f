"""What is kept under `~/.lca/local`: the model that is set up, and where its server listens."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

from lca_core.config.home import lca_home, private_folder, read_table, write_table
from lca_core.protocol.errors import StorageError

HOST = "127.0.0.1"
_INSTALLED = "model.json"
_RUNNING = "server.json"
_ACCEPTED_TYPES: dict[object, tuple[type, ...]] = {str: (str,), int: (int,), float: (int, float)}
_Record = TypeVar("_Record", "InstalledModel", "RunningServer")


@dataclass(frozen=True, slots=True)
class InstalledModel:
    name: str
    source: str
    """What to give `lca local` to get this model again."""
    file: str
    program: str
    context: int
    template: str = ""
    """A chat template in this package to use instead of the file's own."""
    idle_seconds: float = 300


@dataclass(frozen=True, slots=True)
class RunningServer:
    port: int
    key: str = field(repr=False)
    command: list[str]


def folder() -> Path:
    return lca_home() / "local"


def log_path() -> Path:
    return folder() / "server.log"


def installed() -> InstalledModel | None:
    return _load(_INSTALLED, InstalledModel)


def running() -> RunningServer | None:
    """Load the record of the server. A daemon that was killed leaves it behind, so check the lock too."""
    return _load(_RUNNING, RunningServer)


def set_installed(record: InstalledModel | None) -> None:
    _save(_INSTALLED, record)


def set_running(record: RunningServer | None) -> None:
    _save(_RUNNING, record)


def _load(name: str, kind: type[_Record]) -> _Record | None:
    table = read_table(f"local/{name}")
    if not table:
        return None
    try:
        record = kind(**table)
        for key, wanted in kind.__annotations__.items():
            if not isinstance(getattr(record, key), _ACCEPTED_TYPES.get(wanted, object)):
                raise TypeError(key)
    except TypeError:
        raise StorageError(
            f"{folder() / name} has a missing, unknown or wrong entry.", "Delete it, and run `lca local`."
        ) from None
    return record


def _save(name: str, record: InstalledModel | RunningServer | None) -> None:
    if record:
        private_folder("local")
        write_table(f"local/{name}", asdict(record))
    else:
        (folder() / name).unlink(missing_ok=True)
