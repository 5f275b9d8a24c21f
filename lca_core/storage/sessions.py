"""The folder of saved sessions: list, open, rename and delete."""

import mmap
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from lca_core.config.nesting import load_json
from lca_core.disk import try_lock
from lca_core.protocol.errors import LcaError, StorageError, UsageError, describe_error
from lca_core.protocol.events import User
from lca_core.storage import extension, records
from lca_core.storage.journal import Journal, new_id, sessions_folder

_TITLE_LENGTH = 72
_MOST_CHATS, _MOST_PROMPTS = 50, 200
_ID = re.compile(r"[^./\\\0][^/\\\0]{0,200}")


@dataclass(frozen=True, slots=True)
class Summary:
    id: str
    title: str
    root: str
    updated: float
    """Epoch seconds."""
    imported: int = 0
    """Non-zero for a chat begun in the extension, which belongs to every project."""


def title_of(text: str) -> str:
    title = " ".join("".join(c if c.isprintable() else " " for c in text.strip()[:1000]).split())
    return title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"


def listing(root: Path | None = None) -> list[Summary]:
    """Newest first: those of the project at `root`, or all."""
    ours: dict[str, Summary] = {}
    theirs: list[Summary] = []
    with suppress(FileNotFoundError), os.scandir(sessions_folder()) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name.endswith((".jsonl", ".json")) and entry.is_file():
                    summary = _summary(entry.path, entry.stat().st_mtime, entry.stat().st_size)
                    if summary and entry.name.endswith(".jsonl"):
                        ours[summary.id] = summary
                    elif summary:
                        theirs.append(summary)
    found = [s for s in ours.values() if root is None or s.imported or s.root == str(root)]
    for summary in theirs:
        if summary.id not in ours:
            found.append(summary)
        elif summary.imported > ours[summary.id].imported:
            # It went on in the extension too, so both branches are listed.
            found.append(Summary(f"{summary.id}.json", summary.title, "", summary.updated, summary.imported))
    return sorted(found, key=lambda summary: summary.updated, reverse=True)


def open_journal(session_id: str, root: Path) -> Journal:
    """A saved session. One of the extension's is given `root`, and gets a file of ours only when it changes."""
    path = _find(session_id)
    if path.suffix == ".jsonl":
        records.check_size(path)
        return Journal.read(path.stem)
    saved = extension.read(path)
    own_id = new_id() if path.with_suffix(".jsonl").exists() else path.stem
    journal = Journal(records.Header(own_id, str(root), saved.updated))
    for record in (records.of_title(title_of(saved.title)), *extension.to_records(saved)):
        journal.append(record)
    return journal


def rename(journal: Journal, title: str) -> None:
    if not (title := title_of(title)):
        raise UsageError("A session's name cannot be empty.")
    if not journal.stored:
        journal.create()
    with suppress(OSError):
        before = journal.path.stat()
        journal.append(records.of_title(title))
        # A new name does not make it the newest.
        os.utime(journal.path, ns=(before.st_atime_ns, before.st_mtime_ns))


def delete(session_id: str) -> None:
    path = _find(session_id)
    if path.suffix == ".json":
        raise UsageError("That session belongs to the VS Code extension, and LCA leaves its files as they are.")
    try:
        with path.open("r+b") as file:
            if not try_lock(file.fileno()):
                raise UsageError("That session is in the middle of a turn.", "Stop the turn first.")
        path.unlink()
    except OSError as error:
        raise StorageError(f"Cannot delete {path}: {describe_error(error)}.") from error


def _find(session_id: str) -> Path:
    names = (session_id,) if session_id.endswith(".json") else (f"{session_id}.jsonl", f"{session_id}.json")
    if _ID.fullmatch(session_id):
        for name in names:
            if os.path.isfile(path := sessions_folder() / name):
                return path
    raise UsageError(f'There is no session "{session_id}".', "`lca sessions` lists them.")


@lru_cache(maxsize=20_000)
def _summary(name: str, modified: float, size: int) -> Summary | None:
    """None for a file that is no session. The time and size are here to key the cache."""
    path = Path(name)
    if path.suffix == ".json":
        with suppress(StorageError):
            saved = extension.read(path)
            return Summary(path.stem, title_of(saved.title), "", saved.updated / 1000, saved.updated)
    if path.suffix == ".json" or not size:
        return None
    if size > records.MAX_BYTES:
        return Summary(path.stem, "(too large to open)", "", modified)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            header = records.parse_header(data.readline(), path.name)
        except StorageError:
            return Summary(path.stem, "(saved by a newer LCA)", "", modified)
        title = ""
        if (at := data.rfind(records.TITLE_START, 0)) >= 0:
            data.seek(at + 1)
            with suppress(*records.DAMAGE):
                title = str(load_json(data.readline())["title"])
    return Summary(path.stem, title_of(title) or "(untitled)", header.root, modified, header.imported)


def recent_prompts(root: Path) -> list[str]:
    """What the user has sent in the project, newest first."""
    found: dict[str, None] = {}
    for summary in [saved for saved in listing(root) if saved.root == str(root)][:_MOST_CHATS]:
        with suppress(LcaError):
            shown = open_journal(summary.id, root).contents.shown
            found |= dict.fromkeys(event.text for event in reversed(shown) if isinstance(event, User))
        if len(found) >= _MOST_PROMPTS:
            break
    return list(found)[:_MOST_PROMPTS]
