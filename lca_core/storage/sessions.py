"""The folder of saved sessions: list, open, rename and delete."""

import mmap
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from lca_core.config.home import lca_home
from lca_core.config.nesting import load_json
from lca_core.disk import try_lock
from lca_core.protocol.errors import LcaError, StorageError, UsageError, describe_error
from lca_core.protocol.events import User
from lca_core.storage import extension, records
from lca_core.storage.journal import TASKS_FOLDER, Journal, new_session_id, sessions_folder

_MAX_TITLE_LENGTH = 72
_MAX_TITLE_SOURCE_LENGTH = 1000
_MAX_RECENT_CHATS = 50
_MAX_RECENT_PROMPTS = 200
_SESSION_ID = re.compile(r"[^./\\\0][^/\\\0]{0,200}")


@dataclass(frozen=True, slots=True)
class SessionSummary:
    id: str
    title: str
    root: str
    updated: float
    """Epoch seconds."""
    imported: int = 0
    """Non-zero for a chat that began in the VS Code extension. Such a chat is listed in every project."""
    is_empty: bool = False
    """It has neither a message nor a name."""


def make_title(text: str) -> str:
    """Make a title of one short, printable line from the start of a text."""
    start = text.strip()[:_MAX_TITLE_SOURCE_LENGTH]
    printable = "".join(character if character.isprintable() else " " for character in start)
    title = " ".join(printable.split())
    if len(title) > _MAX_TITLE_LENGTH:
        return title[: _MAX_TITLE_LENGTH - 1] + "…"
    return title


def list_summaries(root: Path | None = None, with_empty: bool = False) -> list[SessionSummary]:
    """List the sessions of the project at `root`, or of all projects, newest first."""
    journals, extension_sessions = _scan_folder()
    summaries = [
        summary for summary in journals.values() if root is None or summary.imported or summary.root == str(root)
    ]
    if not with_empty:
        summaries = [summary for summary in summaries if not summary.is_empty]
    for summary in extension_sessions:
        if summary.id not in journals:
            summaries.append(summary)
        elif summary.imported > journals[summary.id].imported:
            # The chat was continued in the extension too, so both branches are listed.
            summaries.append(replace(summary, id=f"{summary.id}.json"))
    return sorted(summaries, key=lambda summary: summary.updated, reverse=True)


def open_journal(session_id: str, root: Path) -> Journal:
    """Open a saved session.

    A session of the extension gets `root` as its project, and gets a file of LCA's only when it changes.
    """
    path = _find_task_file(session_id) or _find_file(session_id)
    if path.suffix == ".jsonl":
        records.check_size(path)
        return Journal.read(path.stem, path.parent.relative_to(lca_home()).parts)
    saved = extension.read_session(path)
    journal_id = new_session_id() if path.with_suffix(".jsonl").exists() else path.stem
    journal = Journal(records.SessionHeader(journal_id, str(root), imported=saved.updated))
    journal.append(records.title_record(make_title(saved.title)))
    for record in extension.to_records(saved):
        journal.append(record)
    return journal


def rename(journal: Journal, title: str) -> None:
    title = make_title(title)
    if not title:
        raise UsageError("A session's name cannot be empty.")
    if not journal.is_stored:
        journal.create()
    with suppress(OSError):
        status = journal.path.stat()
        journal.append(records.title_record(title))
        # Renaming must not make it the newest session.
        os.utime(journal.path, ns=(status.st_atime_ns, status.st_mtime_ns))


def make_newest(journal: Journal) -> None:
    """Put a session first in the list, so that it is the one to be continued."""
    if not journal.is_stored:
        journal.create()
    now = time.time_ns()  # The system's own stamps are coarser, and could tie with the chat that was just left.
    with suppress(OSError):
        os.utime(journal.path, ns=(now, now))


def delete(session_id: str) -> None:
    path = _find_file(session_id)
    if path.suffix == ".json":
        raise UsageError("That session belongs to the VS Code extension, and LCA leaves its files as they are.")
    try:
        with path.open("r+b") as file:
            if not try_lock(file.fileno()):
                raise UsageError("That session is in the middle of a turn.", "Stop the turn first.")
        path.unlink()
    except OSError as error:
        raise StorageError(f"Cannot delete {path}: {describe_error(error)}.") from error


def recent_prompts(root: Path) -> list[str]:
    """Return the distinct messages that the user has sent in the project, newest first."""
    summaries = [summary for summary in list_summaries(root) if summary.root == str(root)]
    prompts: dict[str, None] = {}
    for summary in summaries[:_MAX_RECENT_CHATS]:
        with suppress(LcaError):
            events = open_journal(summary.id, root).contents.shown_events
            prompts |= dict.fromkeys(event.text for event in reversed(events) if isinstance(event, User))
        if len(prompts) >= _MAX_RECENT_PROMPTS:
            break
    return list(prompts)[:_MAX_RECENT_PROMPTS]


def _find_task_file(session_id: str) -> Path | None:
    if not _SESSION_ID.fullmatch(session_id):
        return None
    projects = lca_home().glob(f"{TASKS_FOLDER}/*")
    return next(filter(os.path.isfile, (project / session_id / f"{session_id}.jsonl" for project in projects)), None)


def _find_file(session_id: str) -> Path:
    names = [session_id] if session_id.endswith(".json") else [f"{session_id}.jsonl", f"{session_id}.json"]
    if _SESSION_ID.fullmatch(session_id):
        for name in names:
            path = sessions_folder() / name
            if os.path.isfile(path):
                return path
    raise UsageError(f'There is no session "{session_id}".', "`lca sessions` lists them.")


def _scan_folder() -> tuple[dict[str, SessionSummary], list[SessionSummary]]:
    """Return the summaries of LCA's sessions by id, and those of the extension's sessions."""
    journals: dict[str, SessionSummary] = {}
    extension_sessions: list[SessionSummary] = []
    with suppress(FileNotFoundError), os.scandir(sessions_folder()) as entries:
        for entry in entries:
            with suppress(OSError):
                if not (entry.name.endswith((".jsonl", ".json")) and entry.is_file()):
                    continue
                status = entry.stat()
                summary = _summary(entry.path, status.st_mtime, status.st_size)
                if summary is None:
                    continue
                if entry.name.endswith(".jsonl"):
                    journals[summary.id] = summary
                else:
                    extension_sessions.append(summary)
    return journals, extension_sessions


@lru_cache(maxsize=20_000)
def _summary(file_path: str, modified: float, size: int) -> SessionSummary | None:
    """Summarise a file, or return None if it is not a session. The time and size also key the cache."""
    path = Path(file_path)
    if path.suffix == ".json":
        return _summarise_extension_session(path)
    if not size:
        return None
    if size > records.MAX_BYTES:
        return SessionSummary(path.stem, "(too large to open)", "", modified)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            header = records.parse_header(data.readline(), path.name)
        except StorageError:
            return SessionSummary(path.stem, "(saved by a newer LCA)", "", modified)
        title = make_title(_read_last_title(data))
        is_empty = bool(header.root) and not title and data.find(b'"user"', 0) < 0
    return SessionSummary(path.stem, title or "(untitled)", header.root, modified, header.imported, is_empty)


def _summarise_extension_session(path: Path) -> SessionSummary | None:
    try:
        saved = extension.read_session(path)
    except StorageError:
        return None
    return SessionSummary(path.stem, make_title(saved.title), "", updated=saved.updated / 1000, imported=saved.updated)


def _read_last_title(data: mmap.mmap) -> str:
    position = data.rfind(records.TITLE_RECORD_PREFIX, 0)
    if position < 0:
        return ""
    data.seek(position + 1)  # The prefix begins with the line break before the record.
    try:
        return str(load_json(data.readline())["title"])
    except records.DAMAGE_ERRORS:
        return ""
