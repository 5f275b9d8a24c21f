"""What is kept under `~/.lca/local`: the model that is set up, and where its server listens."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from lca_core.config.home import lca_home, private_folder, read_table, write_table
from lca_core.protocol.errors import StorageError

HOST = "127.0.0.1"
_INSTALLED = "model.json"
_RUNNING = "server.json"
_VERSIONS = {_INSTALLED: 2, _RUNNING: 1}
_ACCEPTED_TYPES: dict[object, tuple[type, ...]] = {str: (str,), int: (int,), float: (int, float), bool: (bool,)}
_Record = TypeVar("_Record", "InstalledModel", "RunningServer")


class RuntimeKind(StrEnum):
    LLAMA_CPP = "llama.cpp"
    OLLAMA = "ollama"


AUTO_RUNTIME = "auto"


@dataclass(frozen=True, slots=True)
class InstalledModel:
    """Version 1 ends at `idle_seconds`. The defaults of the later fields describe what it ran."""

    name: str
    source: str
    """What to give `lca local` to get this model again."""
    file: str
    """The GGUF, or the manifest of a model in the user's Ollama. It is empty if only `ollama_url` has the model."""
    program: str
    """It is empty if only `ollama_url` can run the model."""
    context: int
    template: str = ""
    """A chat template in this package that llama-server uses instead of the file's own."""
    idle_seconds: float = 300
    runtime: str = RuntimeKind.LLAMA_CPP
    wanted_runtime: str = AUTO_RUNTIME
    """What `--runtime` last said."""
    isolated: bool = False
    """Whether LCA's Ollama must have a network of its own."""
    ollama_model: str = ""
    """The model's name in the user's Ollama, if it is from there."""
    ollama_url: str = ""
    """The user's own Ollama server, which runs `ollama_model` whenever it is up."""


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
    table = read_table(f"local/{name}", _VERSIONS[name])
    if not table:
        return None
    try:
        record = kind(**table)
        for key, wanted in kind.__annotations__.items():
            if not isinstance(getattr(record, key), _ACCEPTED_TYPES.get(wanted, object)):
                raise TypeError(key)
        if isinstance(record, InstalledModel):
            RuntimeKind(record.runtime)
    except (TypeError, ValueError):
        raise StorageError(
            f"{folder() / name} has a missing, unknown or wrong entry.", "Delete it, and run `lca local`."
        ) from None
    return record


def _save(name: str, record: InstalledModel | RunningServer | None) -> None:
    if record:
        private_folder("local")
        write_table(f"local/{name}", asdict(record), _VERSIONS[name])
    else:
        (folder() / name).unlink(missing_ok=True)
