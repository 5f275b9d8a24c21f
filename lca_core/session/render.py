"""Events as text. Every front end but Neovim, which draws them in Lua, gets its wording from here."""

import time
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from lca_core.protocol import events
from lca_core.protocol.editor import Approval
from lca_core.protocol.events import Event
from lca_core.protocol.text import counted, fenced, fix_surrogates

WORKING = "Working"
RETRACTED = "The text above does not count."
_MAX_SHOWN_PORTS = 2
_MAX_LISTED_FILES = 20
_CHECKBOXES = {"pending": "☐", "in_progress": "◐", "done": "☑"}


class Tone(Enum):
    PLAIN = auto()
    QUIET = auto()
    HEADING = auto()
    SUCCESS = auto()
    WARNING = auto()
    ERROR = auto()


_NOTICE_TONES = {"info": Tone.QUIET, "warning": Tone.WARNING, "error": Tone.ERROR}


class TextLine(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN


def as_lines(event: Event, last_started_call: str = "") -> list[TextLine]:
    """Word an event for a terminal. Streamed text is not covered, since it needs no wording.

    The end of a call repeats the call's title, unless that is `last_started_call` and so stands just above.
    """
    match event:
        case events.Waiting(seconds=seconds):
            return [TextLine(as_activity(event) if seconds else f"{as_activity(event)}…", Tone.QUIET)]
        case events.Attached(title, summary):
            return [TextLine(f"@ {title} · {summary}" if summary else f"@ {title}", Tone.HEADING)]
        case events.Retracted():
            return [TextLine(f"[{RETRACTED}]", Tone.QUIET)]
        case events.ToolStarted(title=title) if has_card(event):
            return [TextLine(f"▸ {title}", Tone.HEADING)]
        case events.ToolEnded(call_id, _, title, status, summary) if has_card(event):
            text = summary if call_id == last_started_call else f"{title}: {summary}"
            return [TextLine(f"  ✓ {text}", Tone.QUIET) if status == "ok" else TextLine(f"  ✗ {text}", Tone.ERROR)]
        case events.Plan(steps):
            return [TextLine(f"{_CHECKBOXES[step['status']]} {step['text']}") for step in steps]
        case events.Notice(level, text, hint):
            separator = "\n" if "\n" in hint else " "
            return [TextLine(f"{text}{separator}{hint}".strip(), _NOTICE_TONES[level])]
        case events.TurnEnded():
            return _closing_card(event)
    return []


def as_remark(event: Event) -> str:
    """Word an event as a remark in Markdown, for a client that has no other place for it. Empty for most events."""
    match event:
        case events.Retracted():
            return RETRACTED
        case events.Notice(level, text, hint):
            label = "" if level == "info" else f"**{level.title()}:** "
            return label + f"{text}\n{hint}".strip()
        case events.Waiting(text, seconds=1):
            return f"{text}; trying again."
        case events.TurnEnded(reason, title, ok=False) if reason != "stopped":
            return f"**{title}.**"
        case events.TurnEnded(title=title, offer=offer) if title and offer:
            return f"To carry this out, switch to {offer.title()} mode and say so."
    return ""


def as_activity(event: Event) -> str:
    """Say what the turn is doing after this event, for a status line. Empty if the event does not tell."""
    match event:
        case events.Waiting(text, seconds) if seconds:
            return f"{text}; trying again in {seconds} s"
        case events.Waiting(text, detail=detail):
            return f"{text} ({detail})" if detail else text
        case events.ToolStarted():
            return event.title
        case events.Team():
            return ", ".join(agent["name"] for agent in event.agents if agent["state"] == "running")
        case events.Reasoning():
            return "Thinking"
        case events.Text() | events.ToolEnded():
            return WORKING
    return ""


def as_preview(history: Iterable[Event]) -> str:
    """Outline a chat in Markdown, for a picker."""
    parts = []
    for event in history:
        match event:
            case events.User(text):
                parts.append("\n> " + text.strip().replace("\n", "\n> ") + "\n")
            case events.Text(text):
                parts.append(text.strip())
            case events.ToolEnded(title=title):
                parts.append(f"- {title}")
    return fix_surrogates("\n".join(parts).strip())


def for_program(event: Event) -> Event:
    """Replace the events that only a front end with a chat window can act on."""
    match event:
        case events.NewChat() | events.OpenChat(title=""):
            return events.Notice("info", "This is now a new chat.")
        case events.OpenChat(title=title):
            return events.Notice("info", f'This is now the chat "{title}".')
        case events.ChatList():
            return events.Text(f"{fenced(list_chats(event))}\n")
        case events.Attached(open=True):
            return events.Text(f"`{event.title}`\n{fenced(event.detail, event.language)}\n")
    return event


def list_chats(listing: events.ChatList) -> str:
    if not listing.chats:
        return "This project has no other chat.\n"
    lines = [
        f"{chat['id']}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(chat['updated']))}  {chat['title']}"
        for chat in listing.chats
    ]
    if listing.total > len(listing.chats):
        lines.append(f"… and {counted(listing.total - len(listing.chats), 'older chat')}")
    lines.append("To go on with one, send /resume with its id or with words of its title.")
    return fix_surrogates("\n".join(lines) + "\n")


def has_card(event: events.ToolStarted | events.ToolEnded) -> bool:
    """Tell whether a call is shown. `update_plan` shows as its plan, unless it fails."""
    has_failed = isinstance(event, events.ToolEnded) and event.status != "ok"
    return event.name != "update_plan" or has_failed


def describe_once(approval: Approval) -> str:
    """Say how long a plain approval of a connection lasts. Empty for other questions."""
    if not approval.destination:
        return ""
    return "for this job" if approval.job else "for this command"


def describe_running(jobs: Iterable[events.JobStatus]) -> str:
    """Count the running jobs and name their first ports, for a status line. Empty if none runs."""
    running = [job for job in jobs if job["state"] == "running"]
    ports = [f":{port}" for job in running for port in job["ports"]]
    return " ".join((counted(len(running), "job"), *ports[:_MAX_SHOWN_PORTS])) if running else ""


def describe_exit(status: int | None) -> str:
    return "did not finish" if status is None else f"exit {status}"


def _closing_card(ended: events.TurnEnded) -> list[TextLine]:
    lines = []
    if ended.title:
        lines.append(
            TextLine(f"✓ {ended.title}", Tone.SUCCESS) if ended.ok else TextLine(f"✗ {ended.title}", Tone.WARNING)
        )
    lines += map(TextLine, _describe_files(ended))
    if ended.commands:
        result = describe_exit(ended.commands[-1]["status"])
        which = "last: " if len(ended.commands) > 1 else ""
        lines.append(TextLine(f"  ran {counted(len(ended.commands), 'command')} ({which}{result})"))
    lines += [TextLine(f"  denied: {title}") for title in ended.denied]
    return lines


def _describe_files(ended: events.TurnEnded) -> list[str]:
    counts = {count["path"]: _describe_counts(count["added"], count["removed"]) for count in ended.line_counts}
    listed = ended.files[:_MAX_LISTED_FILES]
    lines = [f"  {file['change']} {file['path']}{counts.get(file['path'], '')}" for file in listed]
    total = max(ended.file_count, len(ended.files))
    if total > len(listed):
        more = counted(total - len(listed), "more file")
        lines.append(f"  and {more}: {total} in all{_describe_counts(ended.lines_added, ended.lines_removed)}")
    return lines


def _describe_counts(added: int, removed: int) -> str:
    return f" (+{added} -{removed})" if added or removed else ""
