"""Everything that a session tells its front end. A saved session replays as the same events."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import ClassVar, Literal, TypedDict, get_args

from lca_core.protocol.messages import Attachment, Json, ToolCall
from lca_core.protocol.text import fix_surrogates, paths_in_patch

ToolStatus = Literal["ok", "failed", "denied", "cancelled"]
EndReason = Literal["finished", "incomplete", "paused", "stopped", "failed"]
JobState = Literal["running", "exited", "stopped"]
AgentState = Literal["pending", "running", "waiting", "done", "failed", "skipped"]
TaskState = Literal["running", "waiting", "finished", "incomplete", "failed", "stopped", "interrupted", "applied"]


class ChecklistItem(TypedDict):
    text: str
    status: Literal["pending", "in_progress", "done"]


class ChangedFile(TypedDict):
    path: str
    change: Literal["created", "edited", "deleted"]


class LineCount(TypedDict):
    path: str
    added: int
    removed: int


class Finding(TypedDict):
    path: str
    """An absolute path."""
    line: int
    level: str
    text: str


class AgentStatus(TypedDict):
    id: str
    name: str
    state: AgentState
    needs: list[str]
    tokens: int
    seconds: float
    runs: int
    note: str


class RanCommand(TypedDict):
    command: str
    status: int | None
    """The exit status; None if it timed out or was stopped."""


class JobStatus(TypedDict):
    id: int
    command: str
    state: JobState
    status: int | None
    """The exit status, once it has exited."""
    ports: list[int]
    """Those that it listens on."""


class TaskStatus(TypedDict):
    id: str
    short_id: str
    title: str
    state: TaskState
    note: str
    """How its last turn ended, or what it waits for."""
    check: str
    """The result of its check in a sentence. Empty if its present changes have not been checked."""
    has_passed: bool
    cost: str
    files: list[ChangedFile]
    updated: float
    """Epoch seconds."""


class ListedChat(TypedDict):
    id: str
    title: str
    updated: float
    """Epoch seconds."""


@dataclass(frozen=True, slots=True)
class State:
    """What a title bar shows. Sent whenever any of it changes."""

    type: ClassVar[str] = "state"
    session: str
    title: str
    root: str
    mode: str
    model: str


@dataclass(frozen=True, slots=True)
class Outdated:
    """Another process has added to the conversation. A front end that shows all of it should ask for it again."""

    type: ClassVar[str] = "outdated"


@dataclass(frozen=True, slots=True)
class User:
    """A message from the user has been stored."""

    type: ClassVar[str] = "user"
    text: str
    images: list[str] = field(default_factory=list)
    """The names of the images."""


@dataclass(frozen=True, slots=True)
class Attached:
    """An attachment of the message before this event."""

    type: ClassVar[str] = "attached"
    title: str
    summary: str
    detail: str
    language: str
    open: bool

    @classmethod
    def from_attachment(cls, attachment: Attachment) -> "Attached":
        return cls(attachment.title, attachment.summary, attachment.text, attachment.language, attachment.open)


@dataclass(frozen=True, slots=True)
class NewChat:
    """The user wants to leave this chat for a new one."""

    type: ClassVar[str] = "new_chat"


@dataclass(frozen=True, slots=True)
class OpenChat:
    """The user wants to leave this chat for a saved one."""

    type: ClassVar[str] = "open_chat"
    session: str
    title: str
    """Empty for a chat that has no message yet."""


ChatSwitch = NewChat | OpenChat


@dataclass(frozen=True, slots=True)
class ChatList:
    """The project's other chats, for the user to choose from."""

    type: ClassVar[str] = "chat_list"
    chats: list[ListedChat]
    """The newest ones, newest first."""
    total: int


@dataclass(frozen=True, slots=True)
class CommitMessage:
    type: ClassVar[str] = "commit_message"
    text: str


@dataclass(frozen=True, slots=True)
class Findings:
    type: ClassVar[str] = "findings"
    items: list[Finding]


@dataclass(frozen=True, slots=True)
class Unsent:
    """A message was not accepted, and goes back to the user."""

    type: ClassVar[str] = "unsent"
    text: str


@dataclass(frozen=True, slots=True)
class Waiting:
    """What the turn is waiting for, until the next event."""

    type: ClassVar[str] = "waiting"
    text: str
    seconds: int = 0
    """The time left of a countdown, which sends one of these every second."""
    detail: str = ""
    """What changes while the text stays, such as the size of a file that is being written."""


@dataclass(frozen=True, slots=True)
class Text:
    type: ClassVar[str] = "text"
    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    type: ClassVar[str] = "reasoning"
    text: str


@dataclass(frozen=True, slots=True)
class Retracted:
    """The text and reasoning of the reply that was arriving no longer count."""

    type: ClassVar[str] = "retracted"


@dataclass(frozen=True, slots=True)
class ToolStarted:
    type: ClassVar[str] = "tool_started"
    id: str
    name: str
    title: str
    path: str = ""
    """The file or folder that the call names, as the model wrote it."""


def tool_started(call: ToolCall, title: str) -> ToolStarted:
    path = _only_patched_file(call) if call.name == "apply_patch" else call.arguments.get("path")
    return ToolStarted(call.id, call.name, title, fix_surrogates(path) if isinstance(path, str) else "")


def _only_patched_file(call: ToolCall) -> str:
    patch = "\n".join(value for value in call.arguments.values() if isinstance(value, str))
    paths = paths_in_patch(patch)
    return paths[0] if len(paths) == 1 else ""


@dataclass(frozen=True, slots=True)
class ToolOutput:
    type: ClassVar[str] = "tool_output"
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class ToolEnded:
    type: ClassVar[str] = "tool_ended"
    id: str
    name: str
    title: str
    status: ToolStatus
    summary: str = ""
    detail: str = ""
    language: str = ""
    """How to highlight the detail."""
    open: bool = False
    """The user asked to see the detail."""


@dataclass(frozen=True, slots=True)
class Question:
    """A call waits for the user's answer, at most until it ends. A choice's number, from 1, stands for that choice."""

    type: ClassVar[str] = "question"
    id: str
    """That of the call."""
    text: str
    choices: list[str]


@dataclass(frozen=True, slots=True)
class Plan:
    type: ClassVar[str] = "plan"
    steps: list[ChecklistItem]


@dataclass(frozen=True, slots=True)
class Team:
    """The state of a team's run. Sent whenever it changes."""

    type: ClassVar[str] = "team"
    run: str
    team: str
    task: str
    state: str
    tokens: int
    budget: int
    """0 if there is none."""
    note: str
    agents: list[AgentStatus]
    """Each agent comes after those that it needs."""


@dataclass(frozen=True, slots=True)
class JobList:
    """The chat's background jobs. Sent whenever one starts, ends or opens a port, between turns too."""

    type: ClassVar[str] = "jobs"
    jobs: list[JobStatus]


@dataclass(frozen=True, slots=True)
class Notice:
    type: ClassVar[str] = "notice"
    level: Literal["info", "warning", "error"]
    text: str
    hint: str = ""
    server: bool = False
    """It is about a failure of the model's server."""


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens of one request. `input` includes the `cached` ones."""

    type: ClassVar[str] = "usage"
    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float = 0
    """In the currency of the provider's `prices`, or else in dollars. 0 if it is not known."""


def add_usage(*parts: Usage) -> Usage:
    return Usage(*(sum(getattr(part, item.name) for part in parts) for item in fields(Usage)))


@dataclass(frozen=True, slots=True)
class Meter:
    """How full the context is, and what the whole chat has spent. Sent whenever that changes."""

    type: ClassVar[str] = "meter"
    used: int
    window: int
    """0 if it is not known."""
    input: int
    output: int
    cached: int
    cost: float
    text: str
    """All these figures in one line."""


@dataclass(frozen=True, slots=True)
class TurnEnded:
    type: ClassVar[str] = "turn_ended"
    reason: EndReason
    title: str = ""
    """The title of the closing card. A plain answer has none."""
    ok: bool = True
    files: list[ChangedFile] = field(default_factory=list)
    commands: list[RanCommand] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    offer: str = ""
    """A mode that the user may want to switch to now."""
    line_counts: list[LineCount] = field(default_factory=list)
    """The turn's net change of those `files` that are text."""
    file_count: int = 0
    """It can be more than `files` lists. 0 in a session that an earlier version saved."""
    lines_added: int = 0
    lines_removed: int = 0
    """Both are 0 if the turn changed too much to count."""


Event = (
    State
    | Outdated
    | User
    | Attached
    | NewChat
    | OpenChat
    | ChatList
    | CommitMessage
    | Findings
    | Unsent
    | Waiting
    | Text
    | Reasoning
    | Retracted
    | ToolStarted
    | ToolOutput
    | ToolEnded
    | Question
    | Plan
    | Team
    | JobList
    | Notice
    | Usage
    | Meter
    | TurnEnded
)
Emit = Callable[[Event], None]


def discard(event: Event) -> None:
    """Ignore an event: the `Emit` for work that nobody watches."""


_BY_TYPE: dict[str, Callable[..., Event]] = {event_class.type: event_class for event_class in get_args(Event)}


def to_json(event: Event) -> Json:
    return {"type": event.type, **{each.name: getattr(event, each.name) for each in fields(event)}}


def from_json(data: Json) -> Event:
    """Rebuild an event. Raises KeyError or TypeError for anything that `to_json` did not make."""
    return _BY_TYPE[data["type"]](**{key: value for key, value in data.items() if key != "type"})
