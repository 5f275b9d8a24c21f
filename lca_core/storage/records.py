"""The records of a session file, one JSON object to a line. doc/sessions.md describes the format."""

import json
import operator
import time
from bisect import bisect_left
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, reduce
from pathlib import Path
from types import GenericAlias, UnionType
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints, is_typeddict

from lca_core.config.nesting import MAX_STORED_DEPTH, load_json
from lca_core.protocol import events
from lca_core.protocol.errors import StorageError
from lca_core.protocol.messages import (
    AssistantMessage,
    Attachment,
    Image,
    Json,
    Message,
    ToolCall,
    ToolResult,
    UserMessage,
)

if TYPE_CHECKING:
    from pydantic import TypeAdapter

VERSION = 1
MAX_BYTES = 1024**3
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_MAX_INTEGER = 2**63
_MAX_FLOAT = 1e308
_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
TITLE_START = b'\n{"type":"title",'
"""How every title record begins, so that a listing can find the last one without parsing the file."""


@dataclass(frozen=True, slots=True)
class Header:
    id: str
    root: str
    imported: int = 0
    """For a chat begun in the VS Code extension, its `updatedAt` at the time."""


class Turn(NamedTuple):
    """Where a turn began."""

    number: int
    """Never used twice in a session, even after a rewind."""
    messages: int
    shown: int


@dataclass(frozen=True, slots=True)
class Compaction:
    """What the model is shown in place of the first `end` messages. The other numbers are places among those."""

    end: int = 0
    start: int = 0
    summary: str = ""
    """Stands for all before `start`."""
    story: str = ""
    """The part of the summary that tells what happened, on which the next one builds."""
    cleared: int = 0
    """Tool output before this is left out."""
    cap: int = 0
    """If not 0, the most characters of any other tool output."""


@dataclass(slots=True)
class Contents:
    """What a run of records adds up to."""

    header: Header
    title: str = ""
    mode: str = ""
    memory: str | None = None
    """AGENTS.md as it was at the first message, which keeps the system prompt stable."""
    seen: dict[str, str] = field(default_factory=dict)
    turns: list[Turn] = field(default_factory=list)
    last_turn: int = 0
    messages: list[Message] = field(default_factory=list)
    shown: list[events.Event] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    choices: Json = field(default_factory=dict)
    """What was settled for this chat, such as its model."""
    spent: events.Usage = field(default_factory=events.Usage)
    calls: dict[str, ToolCall] = field(default_factory=dict, compare=False)
    """Those of the latest reply, by id."""

    def add(self, record: Json) -> None:
        """Raises one of DAMAGE for a damaged record."""
        match record["type"]:
            case "user":
                images = tuple(Image(**image) for image in record.get("images", ()))
                attached = tuple(Attachment(**each) for each in record.get("attachments", ()))
                user = UserMessage(_string(record["text"]), _string(record.get("typed", "")), images, False, attached)
                self.messages.append(user)
                self.shown.append(events.User(user.typed or user.text, [image.name for image in images]))
                self.shown += map(events.Attached.of, attached)
            case "assistant":
                self._add_assistant(record)
            case "tool":
                self._add_result(record)
            case "event":
                self._add_event(events.from_json(record["event"]))
            case "compaction":
                self._add_compaction(Compaction(**{f.name: record[f.name] for f in fields(Compaction)}))
            case "choice":
                self.choices[_string(record["name"])] = record["value"]
            case "title":
                self.title = _string(record["title"])
            case "mode":
                self.mode = _string(record["mode"])
            case "memory":
                self.memory = _string(record["text"])
            case "turn":
                self.last_turn = int(record["number"])
                self.turns.append(Turn(self.last_turn, len(self.messages), len(self.shown)))
            case "rewind":
                self._rewind(record["turn"])
            case "note":
                topic = _string(record.get("topic", ""))
                self.messages.append(UserMessage(_string(record["text"]), note=True, topic=topic))
            case "seen":
                self.seen[_string(record["path"])] = _string(record["digest"])
            case other:
                raise ValueError(other)

    def _rewind(self, number: int) -> None:
        index = bisect_left(self.turns, (number,))
        if (turn := self.turns[index]).number != number:
            raise ValueError(number)
        del self.messages[turn.messages :], self.shown[turn.shown :], self.turns[index:]
        self.compactions = [made for made in self.compactions if made.end <= len(self.messages)]

    def _add_compaction(self, made: Compaction) -> None:
        if min(made.end, made.start, made.cleared, made.cap) < 0:
            raise ValueError(made)
        self.compactions.append(made)

    def _add_event(self, event: events.Event) -> None:
        if isinstance(event, events.Usage):
            self.spent = events.Usage(*(getattr(self.spent, f.name) + getattr(event, f.name) for f in fields(event)))
        self.shown.append(event)

    def _add_assistant(self, record: Json) -> None:
        calls = tuple(
            ToolCall(_string(c["id"]), _string(c["name"]), dict(c["arguments"]), _string(c.get("problem", "")))
            for c in record.get("calls", ())
        )
        text, reasoning = _string(record.get("text", "")), _string(record.get("reasoning", ""))
        self.messages.append(AssistantMessage(text, calls, reasoning, dict(record.get("opaque", {}))))
        self.calls = {call.id: call for call in reversed(calls)}
        if reasoning:
            self.shown.append(events.Reasoning(reasoning))
        if text:
            self.shown.append(events.Text(text))

    def _add_result(self, record: Json) -> None:
        call, name, text = _string(record["call"]), _string(record["name"]), _string(record["text"])
        ended = events.ToolEnded(call, name, **{"detail": text, **record["card"]})
        made = self.calls.get(call) or ToolCall(call, name, {})
        self.messages.append(ToolResult(call, name, text, ended.status != "ok"))
        self.shown += [events.tool_started(made, ended.title), ended]


def line(record: Json) -> bytes:
    stamped = {**record, "at": time.time_ns() // 1_000_000}
    return _JSON.encode(stamped).encode(errors="backslashreplace") + b"\n"


def of_header(header: Header) -> Json:
    return {"type": "session", "version": VERSION} | {f.name: getattr(header, f.name) for f in fields(header)}


def of_title(title: str) -> Json:
    return {"type": "title", "title": title}


def of_mode(mode: str) -> Json:
    return {"type": "mode", "mode": mode}


def of_memory(text: str) -> Json:
    return {"type": "memory", "text": text}


def of_seen(path: str, digest: str) -> Json:
    return {"type": "seen", "path": path, "digest": digest}


def of_turn(number: int) -> Json:
    return {"type": "turn", "number": number}


def of_rewind(turn: int) -> Json:
    """The conversation goes on from just before that turn. The file keeps what was left behind."""
    return {"type": "rewind", "turn": turn}


def of_note(text: str, topic: str = "") -> Json:
    """Something that the model should know, and that the user knows already."""
    return {"type": "note", "text": text} | _present(topic=topic)


def of_compaction(compaction: Compaction) -> Json:
    return {"type": "compaction"} | asdict(compaction)


def of_choice(name: str, value: Any) -> Json:
    return {"type": "choice", "name": name, "value": value}


def of_event(event: events.Event) -> Json:
    return {"type": "event", "event": events.to_json(event)}


def of_user(message: UserMessage) -> Json:
    return {"type": "user", "text": message.text} | _present(
        typed=message.typed,
        images=list(map(asdict, message.images)),
        attachments=list(map(asdict, message.attachments)),
    )


def of_assistant(message: AssistantMessage) -> Json:
    calls = [
        {"id": c.id, "name": c.name, "arguments": c.arguments} | _present(problem=c.problem) for c in message.calls
    ]
    return {"type": "assistant"} | _present(
        text=message.text, calls=calls, reasoning=message.reasoning, opaque=message.opaque
    )


def of_result(text: str, ended: events.ToolEnded) -> Json:
    """What the model is told of a call, and its card. The card's detail is stored only where it differs."""
    card = {"title": ended.title, "status": ended.status} | _present(summary=ended.summary, language=ended.language)
    if ended.detail != text:
        card["detail"] = ended.detail
    return {"type": "tool", "call": ended.id, "name": ended.name, "text": text, "card": card}


def check_size(path: Path) -> None:
    """Raises StorageError for a file that would not fit in memory."""
    with suppress(OSError):
        if path.stat().st_size > MAX_BYTES:
            raise StorageError(
                f"The session {path} is larger than {MAX_BYTES >> 30} GiB, which is too much to open.",
                "Start a new chat. The file has been left as it is.",
            )


def parse_header(first_line: bytes, name: str) -> Header:
    """The header of the file called `name`, whose stem is the id. A damaged one costs only its own fields."""
    header = Header(name.removesuffix(".jsonl"), "")
    try:
        record = load_json(first_line.decode("utf-8-sig"), MAX_STORED_DEPTH)
        if record["version"] > VERSION:
            raise StorageError(
                f"The session {name} was saved by a newer LCA (format {record['version']}; this one reads {VERSION}).",
                "Update LCA to open it. The file has been left as it is.",
            )
        # Checked by hand, so that listing the sessions does not have to import pydantic.
        imported = record.get("imported", 0)
        if not isinstance(imported, int) or abs(imported) >= _MAX_INTEGER:
            return header
        return replace(header, root=_string(record["root"]), imported=imported)
    except DAMAGE:
        return header


def parse(data: bytes, name: str) -> tuple[Contents, int]:
    """A whole file, and the number of damaged lines that were passed over."""
    first, *rest = data.split(b"\n")
    header = parse_header(first, name)
    contents, damaged = Contents(header), int(not header.root)
    for text in filter(bytes.strip, rest):
        try:
            record = load_json(text, MAX_STORED_DEPTH)
            _validate(record)
            contents.add(record)
        except DAMAGE:
            damaged += 1
    return contents, damaged


def _validate(record: Json) -> None:
    """Check the parts of a record that `Contents.add` turns into dataclasses. Raises one of DAMAGE."""
    match record["type"]:
        case "user":
            for image in record.get("images", ()):
                _validate_fields(Image, image)
            for attachment in record.get("attachments", ()):
                _validate_fields(Attachment, attachment)
        case "tool":
            _validate_fields(events.ToolEnded, record["card"])
        case "event":
            event_class = type(events.from_json(record["event"]))
            _validate_fields(event_class, record["event"])
        case "compaction":
            _validate_fields(Compaction, record)


def _validate_fields(dataclass_type: type, values: Json) -> None:
    _fields_adapter(dataclass_type).validate_python(values, strict=True)


@cache
def _fields_adapter(dataclass_type: type) -> "TypeAdapter[Any]":
    """Build the validator for a dataclass's fields. It allows missing ones, which the constructor checks."""
    from pydantic import TypeAdapter

    hints = get_type_hints(dataclass_type)
    field_types = {item.name: hints[item.name] for item in fields(dataclass_type)}
    return TypeAdapter(_dict_schema(dataclass_type.__name__, field_types, total=False))


def _dict_schema(name: str, field_types: dict[str, Any], total: bool) -> Any:
    # Before Python 3.12, pydantic refuses the standard library's TypedDict.
    from typing_extensions import TypedDict

    schemas = {key: _field_schema(hint) for key, hint in field_types.items()}
    return TypedDict(name, schemas, total=total)  # type: ignore[operator]


def _field_schema(hint: Any) -> Any:
    """Return the type with bounds on its numbers: NaN or a huge number would crash later arithmetic."""
    from pydantic import Field

    if hint is int:
        return Annotated[int, Field(gt=-_MAX_INTEGER, lt=_MAX_INTEGER)] | bool
    if hint is float:
        return Annotated[float, Field(gt=-_MAX_FLOAT, lt=_MAX_FLOAT, allow_inf_nan=False)] | bool
    if is_typeddict(hint):
        return _dict_schema(hint.__name__, get_type_hints(hint), total=True)
    if get_origin(hint) is list:
        return GenericAlias(list, _field_schema(get_args(hint)[0]))
    if get_origin(hint) is UnionType:
        return reduce(operator.or_, map(_field_schema, get_args(hint)))
    return hint


def _present(**values: object) -> Json:
    return {key: value for key, value in values.items() if value}


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value
