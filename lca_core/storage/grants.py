"""The approvals of commands and connections that the user has kept for a project. They are stored outside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from lca_core.config.home import lca_home, private_folder, read_table, write_table
from lca_core.config.hosts import check_pattern
from lca_core.disk import locked
from lca_core.protocol.errors import StorageError, describe_error, storage_hint

FILE = "approvals.json"


class NetworkGrants(NamedTuple):
    hosts: Sequence[str]
    ports: Sequence[int]


@dataclass(slots=True)
class CommandGrants:
    """Commands, and connections of commands, that need no further approval."""

    prefixes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    """Whole command lines that have no prefix."""
    hosts: list[Annotated[str, AfterValidator(check_pattern)]] = field(default_factory=list)
    ports: list[Annotated[int, Field(gt=0, lt=65536)]] = field(default_factory=list)

    def lists(self) -> tuple[list[Any], ...]:
        return self.prefixes, self.commands, self.hosts, self.ports


def read(root: Path) -> CommandGrants:
    """Return what is kept for a project. Raises StorageError."""
    return _read_projects().get(str(root), CommandGrants())


@contextmanager
def updating(root: Path) -> Iterator[CommandGrants]:
    """Yield what is kept for a project, and store it afterwards. Other processes wait. Raises StorageError."""
    lock = private_folder() / "approvals.lock"
    try:
        with locked(lock):
            projects = _read_projects()
            yield projects.setdefault(str(root), CommandGrants())
            stored = {name: asdict(kept) for name, kept in projects.items() if any(kept.lists())}
            write_table(FILE, {"projects": stored})
    except OSError as error:
        raise StorageError(f"Cannot lock {lock}: {describe_error(error)}.", storage_hint(error)) from error


def _read_projects() -> dict[str, CommandGrants]:
    projects = read_table(FILE).get("projects")
    if projects is None:
        return {}
    try:
        return TypeAdapter(dict[str, CommandGrants]).validate_python(projects)
    except ValidationError as error:
        problem = error.errors()[0]
        place = " > ".join(map(str, ("projects", *problem["loc"])))
        message = f"Cannot read {lca_home() / FILE}: {place}: {problem['msg']}."
        raise StorageError(message, "Fix it, or delete it to start again.") from error
