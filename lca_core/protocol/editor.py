"""What the core asks of a front end: approvals, and what its editor knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from lca_core.protocol.events import ChangedFile, Question, TaskStatus
from lca_core.protocol.messages import Json

SOCKET_VARIABLES = ("NVIM", "NVIM_LISTEN_ADDRESS")
"""Through these a program could drive the user's editor, so those that LCA starts do not get them."""


@dataclass(frozen=True, slots=True)
class Diff:
    path: str
    """Relative to the root."""
    before: str | None
    """None for a new file. Both sides have plain newlines."""
    after: str
    deleted: bool = False
    """The file is removed, not just emptied. `after` is empty."""


@dataclass(frozen=True, slots=True)
class Approval:
    id: str
    """The id of the tool call. Further questions about one call add "/2", "/3" and so on."""
    kind: Literal["read", "write", "delete", "command", "external", "keep", "start"]
    """`keep` is for changes to the project itself that have been taken back. `start` is for agents."""
    title: str
    detail: str = ""
    """All that the person must see besides a diff, such as the whole command."""
    diff: Diff | None = None
    notes: tuple[str, ...] = ()
    danger: str = ""
    """Why only a person can approve this, for a red banner."""
    always: str = ""
    """What approving for the rest of the chat would cover; empty if that is not offered."""
    inline: bool = False
    """The user asked for this edit from inside the file, and expects to review it there."""
    detail_is_diff: bool = False
    """`detail` holds the unified diffs of several files."""
    for_project: bool = False
    """What `always` names can also be approved for every chat in the project."""
    changes_of: str = ""
    """If the question is about what a command has changed, or about one file of a patch: the id of the call."""
    command: str = ""
    """With `changes_of`: the whole command, if any. A `detail` that only repeats it is not shown twice."""
    destination: str = ""
    """If the question is about a connection: the host, or `localhost:PORT`. `detail` is the command that wants it."""
    job: int = 0
    """The background job that asks, if one does. Such a question belongs to no call, and may come between turns."""
    explanation: str = ""
    """Why the model makes the call, in its own words."""


class Approver(StrEnum):
    """Who or what decided on a call. The values are stored in the audit log."""

    USER = "user"
    PROGRAM = "program"
    """Through the Python API."""
    HTTP_CLIENT = "HTTP client"
    NOBODY = "nobody to ask"
    AUTO_APPROVE = "autoApprove"
    ALLOW_RULE = "commands.allow"
    SKILL = "a skill's allowed-tools"
    GRANT = "an earlier approval for this chat"
    PROJECT_GRANT = "an earlier approval for this project"
    SANDBOX = "the sandbox"
    """Nothing that the command does reaches the project without a decision of its own."""
    HOOK = "a hook"
    TYPED = "typing the command"
    PLAN = "the approved plan"
    FIRST_TEST_RUN = "the first run of these tests"


@dataclass(frozen=True, slots=True)
class Decision:
    approved: bool
    reason: str = ""
    always: bool = False
    by: Approver = Approver.USER
    revision: Diff | None = None
    """What was approved, if not the diff as it was shown. Its `before` is None unless the file has changed too."""
    for_project: bool = False
    """Like `always`, but for every chat in the project. Where that is not offered, it counts as `always`."""


@dataclass(frozen=True, slots=True)
class Selection:
    path: str
    """Absolute, or empty if the buffer has no file."""
    text: str
    first: int
    last: int
    """`first` and `last` are line numbers, counted from 1."""


@dataclass(frozen=True, slots=True)
class Location:
    """What a message tells the model about where the user is. Lines are counted from 1."""

    path: str
    line: int
    selected: tuple[int, int] | None = None
    """The first and the last line of a selection that the cursor is still in."""


@dataclass(frozen=True, slots=True)
class Focus:
    """Where the user was when they sent a message."""

    path: str = ""
    """An absolute path."""
    language: str = ""
    line: int = 0
    selection: Selection | None = None
    location: Location | None = None
    """None if the front end or the user does not share it."""


@dataclass(frozen=True, slots=True)
class Buffer:
    """A file that is open in the editor."""

    version: int
    unsaved: bytes | None
    """What saving would write; None if the buffer has no changes."""
    conflicted: bool = False
    """It has changes, and the file has changed too since it was loaded."""
    encoding: str = ""
    """The codec that the editor has for the file. Empty if it does not say, or has only guessed."""


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str
    path: str
    first: int
    last: int
    """`first` and `last` are line numbers, counted from 1. Some servers give only the line of the name."""


Severity = Literal["error", "warning", "note", "hint"]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    path: str
    line: int
    severity: Severity
    message: str
    source: str = ""
    text: str = ""
    """The text of its line, if that is known."""


@dataclass(frozen=True, slots=True)
class QuickfixEntry:
    path: str
    """Empty for a line of output that names no file."""
    line: int
    """`line` and `column` are counted from 1, and are 0 if the entry has none."""
    column: int
    severity: str
    text: str


@dataclass(frozen=True, slots=True)
class QuickfixList:
    title: str
    entries: tuple[QuickfixEntry, ...]
    """The first ones, if the list is very long."""
    size: int
    is_location_list: bool


@dataclass(frozen=True, slots=True)
class FileReport:
    """What a file's language servers say of its present text."""

    path: str
    state: Literal["reported", "silent", "busy"]
    """Some servers are silent about a file without problems. Of one whose server is busy, nothing is known."""
    diagnostics: Sequence[Diagnostic] = ()


@dataclass(frozen=True, slots=True)
class ServerPosition:
    line: int
    """Counted from 0."""
    characters: Mapping[str, int]
    """The column in each of the protocol's encodings, since each server has its own."""


@dataclass(frozen=True, slots=True)
class ServerRequest:
    """A request in the Language Server Protocol. The editor adds `textDocument` and `position` to its `params`."""

    method: str
    params: Json
    paths: Sequence[Path]
    """The files to open. It goes to the servers of the first, or to all servers if there is none."""
    position: ServerPosition | None
    seconds: float


@dataclass(frozen=True, slots=True)
class ServerAnswer:
    server: str
    encoding: str
    """How it counts the characters of a line."""
    state: Literal["answered", "failed", "unsupported", "starting", "silent"]
    result: Any = None
    """As the server sent it, unchecked."""
    problem: str = ""
    was_busy: bool = False
    """It was still at work when it was asked, so it may not have known every file."""


@dataclass(frozen=True, slots=True)
class Formatting:
    """A formatter's result: new lines, a language server's edits, or a problem."""

    formatter: str
    lines: list[str] | None = None
    edits: Sequence[Any] = ()
    encoding: str = ""
    """That of `edits`."""
    problem: str = ""


class Editor:
    """Paths are absolute, with symlinks resolved. The defaults suit a front end without buffers."""

    is_attended: bool = False
    """A person follows the chat, who can answer the model's questions and continue a turn that pauses."""
    reviews_together: bool = False
    """It can be asked about several edits at once."""
    takes_messages: bool = False
    """The user can send messages while a turn runs."""
    asks_between_turns: bool = False
    """It shows a question while no turn runs."""
    follows_tasks: bool = False
    """It is told of tasks through `show_task`, and the user can open a task's chat to answer its questions."""

    async def ask_for_text(self, question: Question | None = None) -> str | None:
        """Get a person's answer where no message can be sent: to `question`, or else to the one just shown.

        Return None if there is none.
        """
        return None

    def show_task(self, status: TaskStatus) -> None:
        """Tell the user that a task has ended a turn, or waits for an answer."""

    def ring_bell(self) -> None:
        """Ring the bell of the user's terminal, if there is one."""

    async def buffer(self, path: Path) -> Buffer | None:
        """Return the file's buffer, if it is open."""
        return None

    async def open_paths(self) -> list[Path]:
        """List the files that have a loaded buffer."""
        return []

    async def encodings(self) -> dict[Path, str]:
        """Return `Buffer.encoding` for all open files at once."""
        return {}

    async def unsaved_paths(self) -> list[Path]:
        return []

    async def saved_paths(self, since: float) -> list[Path]:
        """List the files that the user has saved since that time, in epoch seconds."""
        return []

    async def begin_write(self, path: Path, version: int, data: bytes) -> bool:
        """Put what is about to be written into the buffer. If it is past `version`, only return False."""
        return True

    async def end_write(self, path: Path, written: bool) -> None:
        """Mark the buffer as saved after `begin_write`, or undo the change."""
        return

    async def files_changed(self) -> None:
        """Take note that any file may have changed on disk."""
        return

    def files_saved(self, root: Path, files: Sequence[ChangedFile]) -> None:
        """Tell the language servers of the files that LCA has written, which are named from `root`."""

    async def has_language_server(self) -> bool:
        return False

    async def ask_language_servers(self, request: ServerRequest) -> list[ServerAnswer]:
        """Return what came of a request at each server that it went to."""
        return []

    async def format(self, path: Path, lines: list[str], seconds: float) -> Formatting | None:
        """Format lines as the user's formatter would in this file, which need not exist. None if it has none."""
        return None

    async def symbols(self, query: str, seconds: float) -> list[Symbol]:
        """Ask the language servers for symbols, for at most that long."""
        return []

    async def diagnostics(self) -> list[Diagnostic] | None:
        """List all diagnostics. Return None if there is nothing that could report any."""
        return None

    async def diagnose(self, paths: list[Path], seconds: float, with_warnings: bool = False) -> list[FileReport]:
        """Ask the language servers for the errors in these files, open or not. A file without a server is left out."""
        return []

    async def release_files(self) -> None:
        """Close the files that had to be opened for the language servers."""
        return

    async def terminal(self, lines: int) -> str | None:
        """Return at least that many lines of the terminal used last, if any. A row that may wrap ends in CR."""
        return None

    async def quickfix(self) -> QuickfixList | None:
        """Return the quickfix or location list that the user is working with. Return None if there is none."""
        return None

    async def listed_paths(self) -> list[Path] | None:
        """List the files in the buffer list, the one used last first. Return None if there is no such list."""
        return None

    async def messages(self) -> str | None:
        """Return the end of the editor's message history. Return None if it keeps none."""
        return None

    async def help_indexes(self) -> list[Path]:
        """List the tags files of Vim's help."""
        return []
