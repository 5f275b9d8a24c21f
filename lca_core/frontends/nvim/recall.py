"""What Lua asks about what has been said: earlier messages, the last turn, and the chat as Markdown."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from lca_core.frontends import export
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import ToolStarted, TurnEnded, User, to_json
from lca_core.protocol.messages import Json
from lca_core.session.session import Session
from lca_core.storage import sessions


class Recall:
    def __init__(self, session_of: Callable[[Json], Session]) -> None:
        self._session = session_of
        self.methods = (self.prompt_history, self.last_turn, self.markdown, self.export)

    async def prompt_history(self, root: str) -> list[str]:
        """The project's messages as they were saved, so with secrets replaced. Newest first."""
        return await asyncio.to_thread(lambda: sessions.recent_prompts(Path(os.path.realpath(root))))

    async def last_turn(self, chat: Json) -> Json:
        session = self._session(chat)
        session.check_idle()
        if not (turns := session.turns()):
            raise UsageError("This chat has no message to send again.", "Up, in the input, recalls earlier chats'.")
        (number, first), shown = turns[-1], session.history()
        start = max(at for at, event in enumerate(shown) if isinstance(event, User) and event.text == first)
        stop = next((at for at in range(start, len(shown)) if isinstance(shown[at], TurnEnded)), len(shown))
        said = [event for event in shown[start:stop] if isinstance(event, User)]
        ended = next((event for event in shown[stop:] if isinstance(event, TurnEnded)), None)
        called = any(isinstance(event, ToolStarted) for event in shown[start:stop])
        return {
            "number": number,
            "text": "\n\n".join(event.text for event in said),
            "images": [name for event in said for name in event.images],
            "files": [file["path"] for file in ended.files] if ended else [],
            # A turn that was killed left no list of what it did.
            "acted": bool(ended.files or ended.commands) if ended else called,
        }

    async def markdown(self, chat: Json) -> str:
        session = self._session(chat)
        if not session.turns():
            raise UsageError("This chat has nothing to export yet.", "Send a message, or pick a chat in :LcaSessions.")
        return await asyncio.to_thread(export.markdown, session.title, map(to_json, session.history()))

    async def export(self, chat: Json, path: str, replace: bool) -> bool:
        return await asyncio.to_thread(export.write, Path(path), await self.markdown(chat), replace)
