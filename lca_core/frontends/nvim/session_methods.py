"""What Lua asks about saved chats, which need not be open."""

import asyncio
import os
from pathlib import Path

from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.session import render
from lca_core.storage import sessions

_MAX_PREVIEW_LENGTH = 20_000


async def list_sessions(root: str = "") -> list[Json]:
    """List the saved chats of a project, or without a `root` of all."""
    project = Path(await asyncio.to_thread(os.path.realpath, root)) if root else None
    return [
        {"id": summary.id, "title": summary.title, "root": summary.root, "updated": summary.updated}
        for summary in await asyncio.to_thread(sessions.list_summaries, project)
    ]


async def search_sessions(query: str, root: str = "") -> list[Json]:
    """List the saved chats whose title has every word of `query`."""
    words = query.casefold().split()
    return [found for found in await list_sessions(root) if all(word in found["title"].casefold() for word in words)]


async def preview_session(session: str) -> str:
    journal = await asyncio.to_thread(sessions.open_journal, session, Path())
    return render.as_preview(journal.contents.shown_events)[:_MAX_PREVIEW_LENGTH]


async def rename_session(session: str, title: str, root: str) -> None:
    sessions.rename(sessions.open_journal(session, Path(root)), fix_surrogates(title))


async def delete_session(session: str) -> None:
    sessions.delete(session)


async def prompt_history(root: str) -> list[str]:
    """List the project's messages as they were saved, so with secrets replaced. The newest comes first."""
    return await asyncio.to_thread(lambda: sessions.recent_prompts(Path(os.path.realpath(root))))
