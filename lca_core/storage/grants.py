"""The approvals of commands that the user has kept for a project. They are stored outside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lca_core.config.home import lca_home, private_folder, read_table, write_table
from lca_core.disk import locked
from lca_core.protocol.errors import StorageError, describe_error, storage_hint

FILE = "approvals.json"


@dataclass(slots=True)
class CommandGrants:
    """Commands that need no further approval."""

    prefixes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    """Whole command lines that have no prefix."""

    def add(self, command: str, prefixes: tuple[str, ...]) -> None:
        """Add a command's prefixes, or the command itself if it has none."""
        if prefixes:
            self.prefixes = sorted({*self.prefixes, *prefixes})
        else:
            self.commands = sorted({*self.commands, command})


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
            stored = {name: asdict(kept) for name, kept in projects.items() if kept.prefixes or kept.commands}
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
