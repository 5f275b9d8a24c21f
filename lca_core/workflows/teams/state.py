"""A run as it is kept in ~/.lca/runs. doc/teams.md describes the format."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from lca_core.config.home import lca_home, private_folder, write_private
from lca_core.config.nesting import MAX_STORED_DEPTH, load_json
from lca_core.disk import BINARY, try_lock
from lca_core.protocol.errors import LcaError, StorageError, UsageError, describe_error
from lca_core.protocol.events import AgentStatus, Team
from lca_core.protocol.text import fix_surrogates
from lca_core.storage.journal import Journal
from lca_core.storage.records import Header
from lca_core.workflows.graph import Graph, Node
from lca_core.workflows.teams.spec import Execution, Member
from lca_core.workflows.validation import LenientModel

VERSION = 1
_ID = re.compile(r"\w[\w-]*", re.ASCII)
_LOCK_TRIES = 5
_MOST_KEPT = 200


class Seat(LenientModel):
    """One agent's part in a run."""

    member: Member
    node: Node
    parent: str = ""
    """The agent that spawned it."""
    tokens: int = 0
    result: str | None = None
    files: list[str] = Field(default_factory=list)
    went: str = ""
    """The onward route that it took last."""
    passed_by: bool = False
    """It is skipped because the routes lead elsewhere."""
    trouble: str = ""
    """What was amiss when it finished."""
    taken: dict[int, int] = Field(default_factory=dict)
    """How often it has taken each of its routes."""
    question: str = ""
    """That the user has yet to answer."""
    told: str = ""
    """What it is to hear when it next starts."""


class Staged(LenientModel):
    """Both sides are in base64, and missing where there is no file."""

    before: str | None = None
    after: str | None = None


class Run(LenientModel):
    version: int = VERSION
    id: str
    root: str
    team: str
    task: str
    briefing: str
    """The task, with what was attached to it."""
    execution: Execution
    seats: list[Seat]
    memory: dict[str, Any]
    state: Literal["running", "pausing", "paused", "finished", "failed", "cancelled", "interrupted"] = "running"
    note: str = ""
    tokens: int = 0
    held: str = ""
    """The file whose routing rule holds for it."""
    tripped: bool = False
    staged: dict[str, Staged] | None = None
    """By path, in a run of Composer's."""
    updated: float = 0

    def save(self) -> None:
        self.updated = time.time()
        write_private(private_folder("runs", self.id) / "run.json", json.dumps(self.model_dump(exclude_none=True)))

    def graph(self) -> Graph:
        return Graph(seat.node for seat in self.seats)

    def journal(self, seat: Seat) -> Journal:
        """It has no file until the agent has started."""
        name, folder = f"{self.id}-{self.seats.index(seat) + 1}", ("runs", self.id)
        journal = Journal(Header(name, self.root), folder)
        return Journal.read(name, folder) if journal.path.exists() else journal

    def shown(self) -> Team:
        seats = {seat.member.id: seat for seat in self.seats}
        agents = [_shown(seats[node.id]) for node in self.graph().in_order()]
        budget = self.execution.total_token_budget
        return Team(self.id, self.team, self.task, self.state, self.tokens, budget, self.note, agents)


def _shown(seat: Seat) -> AgentStatus:
    node = seat.node
    return AgentStatus(
        id=node.id,
        name=fix_surrogates(seat.member.title),
        state="skipped" if node.state == "stranded" else node.state,
        needs=list(node.needs),
        tokens=seat.tokens,
        seconds=round(node.seconds, 1),
        runs=node.runs,
        note=fix_surrogates(seat.question or node.note),
    )


def load(name: str) -> Run:
    """Raises UsageError if there is none, and StorageError."""
    path = _folder(name) / "run.json"
    try:
        saved = load_json(path.read_bytes(), MAX_STORED_DEPTH)
        if saved["version"] > VERSION:
            raise StorageError(f"{path} was saved by a newer LCA.", "Update LCA. The file has been left as it is.")
        (run := Run.of(saved)).graph().in_order()
    except FileNotFoundError:
        raise _unknown(name) from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"Cannot read {path}: {describe_error(error)}.", "Run the team again.") from error
    run.id = name
    if run.state in ("running", "pausing"):
        with suppress(UsageError), claimed(name, tries=1):
            run.state = "interrupted"
    return run


def of_project(root: Path) -> Iterator[Run]:
    """The one that was worked on last comes first. Those that cannot be read are passed over."""
    for name in _newest_first():
        with suppress(LcaError):
            if (run := load(name)).root == str(root):
                yield run


def prune() -> None:
    """Delete the old runs that have finished. One that could still be resumed, or has staged edits, stays."""
    for name in _newest_first()[_MOST_KEPT:]:
        with suppress(LcaError), claimed(name, tries=1):
            if (run := load(name)).state == "finished" and not run.staged:
                shutil.rmtree(_folder(name), ignore_errors=True)


def _newest_first() -> list[str]:
    stamped = []
    for path in (lca_home() / "runs").glob("*/run.json"):
        with suppress(OSError):
            stamped.append((path.stat().st_mtime_ns, path.parent.name))
    return [name for _, name in sorted(stamped, reverse=True)]


@contextmanager
def claimed(name: str, tries: int = _LOCK_TRIES) -> Iterator[None]:
    """Be the one chat that works on a run. Another process that only looks holds the lock for a moment."""
    try:
        descriptor = os.open(private_folder("runs", name) / "lock", os.O_RDWR | os.O_CREAT | BINARY, 0o600)
    except OSError as error:
        raise StorageError(f"Cannot lock {_folder(name)}: {describe_error(error)}.", "Check the disk.") from error
    try:
        while not try_lock(descriptor):
            if not (tries := tries - 1):
                raise UsageError(f"The run {name} is going on in another chat.", "Stop it there first.")
            time.sleep(0.005)
        yield
    finally:
        os.close(descriptor)


def _folder(name: str) -> Path:
    if not _ID.fullmatch(name):
        raise _unknown(name)
    return lca_home() / "runs" / name


def _unknown(name: str) -> UsageError:
    return UsageError(f'There is no run "{name[:80]}".', "`lca team list` and :Lca team show the recent ones.")
