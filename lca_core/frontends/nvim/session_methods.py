"""What Lua asks about saved chats, which need not be open."""

import asyncio
import os
from pathlib import Path
from threading import Event

from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.session import render
from lca_core.storage import sessions
from lca_core.storage.session_search import SessionSearch, match_titles

_MAX_PREVIEW_LENGTH = 20_000
_MAX_MATCHES = 200


class _LatestSearch:
    """Each keystroke may start a search, which cancels the one before it."""

    def __init__(self) -> None:
        self.search = SessionSearch()
        self._cancelled = Event()

    def begin(self) -> Event:
        self._cancelled.set()
        self._cancelled = Event()
        return self._cancelled


_latest = _LatestSearch()


async def list_sessions(root: str = "") -> list[Json]:
    """List the saved chats of a project, or without a `root` of all."""
    return [_describe(summary) for summary in await asyncio.to_thread(_summaries, root)]


async def search_sessions(query: str, root: str = "", only_titles: bool = False) -> Json:
    """Search the same chats as `list_sessions`. An empty query only reads them, so that the next search is quick."""
    cancelled = _latest.begin()
    summaries = await asyncio.to_thread(_summaries, root)
    matches = []
    if not query.strip():
        await asyncio.to_thread(_latest.search.load, summaries, cancelled)
    elif only_titles:
        matches = await asyncio.to_thread(match_titles, summaries, query)
    else:
        matches = await asyncio.to_thread(_latest.search.search, summaries, query, cancelled)
    shown = [
        _describe(match.summary) | {"excerpt": match.excerpt, "passage": match.passage}
        for match in matches[:_MAX_MATCHES]
    ]
    return {"sessions": shown, "count": len(matches)}


def _summaries(root: str) -> list[sessions.SessionSummary]:
    return sessions.list_summaries(Path(os.path.realpath(root)) if root else None)


def _describe(summary: sessions.SessionSummary) -> Json:
    return {"id": summary.id, "title": summary.title, "root": summary.root, "updated": summary.updated}


async def preview_session(session: str) -> str:
    journal = await asyncio.to_thread(sessions.open_journal, session, Path())
    return render.as_preview(journal.contents.shown_events)[:_MAX_PREVIEW_LENGTH]


async def rename_session(session: str, title: str, root: str) -> None:
    sessions.rename(sessions.open_journal(session, Path(root)), fix_surrogates(title))


async def delete_session(session: str) -> None:
    sessions.delete(session)
    _latest.search.forget(session)


async def prompt_history(root: str) -> list[str]:
    """List the project's messages as they were saved, so with secrets replaced. The newest comes first."""
    return await asyncio.to_thread(lambda: sessions.recent_prompts(Path(os.path.realpath(root))))
