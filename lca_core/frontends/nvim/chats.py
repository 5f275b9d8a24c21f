"""What Lua asks of its open chats."""

import asyncio
import gc
import os
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from lca_core.agent.prompt import memory_template
from lca_core.config import setup_file
from lca_core.frontends import servers
from lca_core.frontends.nvim import mcp
from lca_core.frontends.nvim.channel import Channel
from lca_core.frontends.nvim.editor import NvimEditor
from lca_core.frontends.nvim.recall import Recall
from lca_core.frontends.nvim.rehearsal import rehearse
from lca_core.frontends.nvim.workflows import Workflows
from lca_core.index.indexes import Indexes
from lca_core.protocol.editor import Focus, Selection
from lca_core.protocol.errors import SettingsError, UsageError
from lca_core.protocol.events import Event, Notice, Outdated, to_json
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.session.session import Session
from lca_core.storage import sessions


class Chats:
    """Every request describes its chat in full, so a host that has just restarted can pick it up."""

    def __init__(self, channel: Channel, indexes: Indexes) -> None:
        self._indexes = indexes
        self._channel = channel
        self._sessions: dict[int, Session] = {}
        self.recall = Recall(self._session)
        self.workflows = Workflows(self._session)

    async def open(self, chat: Json, saved: str = "") -> None:
        """Begin a chat, or show a saved one, which goes on in its own project if that is still there."""
        setup_file.ensure()
        session = self._create(chat, saved) if saved else self._session(chat)
        await self.replay(chat)
        session.announce()

    async def warm_up(self, chat: Json) -> None:
        session = self._session(chat)
        await session.warm_up()
        # Beside a turn, it would only compete for Python's lock.
        if not session.busy:
            await asyncio.to_thread(rehearse)

    async def replay(self, chat: Json) -> None:
        if self._session(chat).history():
            self._replay(chat["id"])

    def _replay(self, chat: int) -> None:
        for event in (
            {"type": "replay_started"},
            *map(to_json, self._sessions[chat].history()),
            {"type": "replay_ended"},
        ):
            self._channel.post({"kind": "event", "chat": chat, "event": event})

    def _emit(self, chat: int, event: Event) -> None:
        # At once, so that no later event can come before it.
        if isinstance(event, Outdated) and chat in self._sessions:
            self._replay(chat)
        else:
            self._channel.event(chat, event)

    async def send(self, chat: Json, text: str, focus: Json) -> None:
        where = dict(focus or {})
        selection = Selection(**where.pop("selection")) if "selection" in where else None
        self._session(chat).send(text, Focus(**where, selection=selection))

    async def commands(self, chat: Json, patient: bool = False) -> list[Json]:
        session = self._session(chat)
        with suppress(SettingsError):
            hub = session.mcp()
            if patient:
                await hub.settle()
        return [asdict(skill) for skill in await asyncio.to_thread(session.commands)]

    async def complete(self, chat: Json, line: str) -> Json:
        (session := self._session(chat)).configuration.reload()
        return asdict(await session.completer.complete(line))

    async def model(self, chat: Json, name: str) -> None:
        await self._session(chat).set_model(fix_surrogates(name))

    async def reasons(self, chat: Json) -> list[str]:
        return await self._session(chat).reasons()

    async def test_servers(self, chat: Json) -> list[Json]:
        session = self._session(chat)
        in_use, *_ = await session.model_choices(listed=False)
        return await servers.test(session.configuration.providers, in_use)

    async def widen(self, chat: Json, tokens: int) -> str:
        return await self._session(chat).widen(tokens)

    async def attach(self, chat: Json, path: str) -> None:
        names = ", ".join(self._session(chat).attach(path))
        self._channel.event(chat["id"], Notice("info", f"The next message has {names or 'no image'}."))

    async def stop(self, chat: Json) -> None:
        self._session(chat).stop()

    async def mode(self, chat: Json, name: str) -> None:
        if name:
            self._session(chat).set_mode(name)
        else:
            self._session(chat).next_mode()

    async def save(self, chat: Json, title: str) -> None:
        self._session(chat).rename(fix_surrogates(title))

    async def memory(self, chat: Json) -> Json:
        path, template = memory_template(self._session(chat).workspace)
        return {"path": str(path), "template": template}

    async def undo(self, chat: Json, skip: bool) -> list[str]:
        return await self._idle(chat).timeline.undo(skip)

    async def redo(self, chat: Json, skip: bool) -> list[str]:
        return await self._idle(chat).timeline.redo(skip)

    async def checkpoint(self, chat: Json, action: str, name: str, skip: bool) -> list[str]:
        return await self._idle(chat).timeline.checkpoint(action, name, skip)

    async def changes(self, chat: Json, whole: bool) -> Json:
        session = self._idle(chat)
        return asdict(await session.timeline.changes(session.id, whole))

    async def revert(self, chat: Json, whole: bool, path: str, shown: str, wanted: str) -> list[str]:
        session = self._idle(chat)
        return await session.timeline.revert(session.id, whole, path, shown, wanted)

    async def turns(self, chat: Json) -> list[Json]:
        return [{"number": number, "text": text} for number, text in self._idle(chat).turns()]

    async def rewind(self, chat: Json, turn: int, files: bool, conversation: bool, skip: bool) -> list[str]:
        session = self._idle(chat)
        lines = await session.timeline.rewind_files(session.id, turn, skip) if files else []
        if conversation:
            await session.rewind(turn)
            self._replay(chat["id"])
        return lines + ["Rewound the conversation."] * conversation

    async def mcp(self, chat: Json, restart: str | None = None, patient: bool = False) -> Json:
        return await mcp.status(self._session(chat).mcp(), restart, patient)

    def _idle(self, chat: Json) -> Session:
        session = self._session(chat)
        session.check_idle()
        return session

    async def close(self, chat: Json) -> None:
        if session := self._sessions.pop(chat["id"], None):
            await session.close()
            # Its parts refer to each other, and Python looks at old objects so seldom that ten chats would pile up.
            asyncio.get_running_loop().call_soon(gc.collect)

    async def close_all(self) -> None:
        for session in self._sessions.values():
            session.stop()
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def _session(self, chat: Json) -> Session:
        # Commands get the editor's variables as they are now, such as a virtual environment activated since the start.
        if (env := chat.get("env")) and env != dict(os.environ):
            os.environ.clear()
            os.environ.update({name: value for name, value in env.items() if name and "=" not in name})
        session = self._sessions.get(chat["id"]) or self._pick_up(chat)
        session.configuration.editor = chat["settings"] or {}
        return session

    def _pick_up(self, chat: Json) -> Session:
        session = None
        with suppress(UsageError):  # It had no file yet.
            session = self._create(chat, chat.get("session", ""))
        session = session or self._create(chat, "")
        if "mode" in chat:
            session.set_mode(chat["mode"])
        return session

    def _create(self, chat: Json, saved: str) -> Session:
        root = Path(chat["root"])
        journal = sessions.open_journal(saved, root) if saved else None
        if journal and not journal.contents.header.imported and os.path.isdir(journal.contents.header.root):
            root = Path(journal.contents.header.root)
        editor, emit = NvimEditor(self._channel, chat["id"]), partial(self._emit, chat["id"])
        session = self._sessions[chat["id"]] = Session(
            root, editor, emit, journal=journal, editor_shell=chat["shell"], indexes=self._indexes
        )
        return session
