"""The protocol's methods. Commands always run in LCA's own sandbox, so the client's terminal is never used."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acp import Client, RequestError, schema

import lca_core
from lca_core.config import setup_file
from lca_core.frontends.acp import prompts
from lca_core.frontends.acp.chat import AcpChat
from lca_core.frontends.acp.peer import Peer, Root
from lca_core.frontends.crashes import log_crash
from lca_core.frontends.startup import user_variables
from lca_core.index.indexes import Indexes
from lca_core.protocol.errors import LcaError, SettingsError, UsageError, describe_error
from lca_core.session.manager import SessionManager
from lca_core.storage import sessions
from lca_core.storage.journal import Journal

_VERSION = 1
_PAGE = 100
_NOT_FOUND, _INVALID_PARAMS, _INTERNAL = -32002, -32602, -32603


class Agent:
    def __init__(self) -> None:
        self._manager = SessionManager(Indexes(lambda _: None), user_variables())
        self._chats: dict[str, AcpChat] = {}

    def on_connect(self, conn: Client) -> None:
        self._peer = Peer(conn)

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._peer.offers = (client_capabilities and client_capabilities.fs) or self._peer.offers
        return schema.InitializeResponse(
            protocol_version=_VERSION,
            agent_info=schema.Implementation(name="lca", title="LCA", version=lca_core.__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: list[prompts.Server] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _translated():
            chat = await self._open(_root(cwd), None, mcp_servers)
            return schema.NewSessionResponse(
                session_id=chat.id, modes=chat.modes(), config_options=await chat.options()
            )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[prompts.Server] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _translated():
            root = _root(cwd)
        with _translated(_NOT_FOUND):
            journal = await asyncio.to_thread(sessions.open_journal, session_id, root.real)
        await self.close_session(session_id)
        with _translated():
            if journal.is_stored:  # Closing it may have ended a turn.
                await asyncio.to_thread(journal.reload_if_changed)
            chat = await self._open(root, journal, mcp_servers, session_id)
            return schema.LoadSessionResponse(modes=chat.modes(), config_options=await chat.options())

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _translated():
            if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
                raise UsageError("That cursor is not one of LCA's.")
            root, start = _root(cwd, must_exist=False).real if cwd else None, int(cursor or 0)
            found = [each for each in await asyncio.to_thread(sessions.list_summaries, root) if each.root or root]
        page = [
            schema.SessionInfo(
                session_id=each.id,
                cwd=str(cwd or each.root),
                title=each.title,
                updated_at=datetime.fromtimestamp(each.updated, UTC).isoformat(timespec="seconds"),
            )
            for each in found[start : start + _PAGE]
        ]
        return schema.ListSessionsResponse(
            sessions=page, next_cursor=str(start + _PAGE) if found[start + _PAGE :] else None
        )

    async def prompt(self, session_id: str, prompt: list[prompts.Block], **_: Any) -> schema.PromptResponse:
        with _translated():
            return await self._chat(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if chat := self._chats.get(session_id):
            chat.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _translated():
            await (chat := self._chat(session_id)).set_option(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=await chat.options())

    async def close_session(self, session_id: str, **_: Any) -> None:
        if chat := self._chats.pop(session_id, None):
            await chat.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._chats)))
        await self._manager.close()

    async def _open(
        self, root: Root, journal: Journal | None, servers: list[prompts.Server] | None, name: str = ""
    ) -> AcpChat:
        setup_file.ensure_exists()
        chat = AcpChat(self._peer, root, self._manager, journal, name)
        self._chats[chat.id] = chat
        chat.session.add_servers(prompts.servers(servers))
        await chat.open()
        return chat

    def _chat(self, name: str) -> AcpChat:
        if name not in self._chats:
            raise RequestError(_NOT_FOUND, f'The session "{name[:80]}" is not open. Load it first.')
        return self._chats[name]


def _root(cwd: str, must_exist: bool = True) -> Root:
    if not os.path.isabs(cwd) or "\0" in cwd or (must_exist and not os.path.isdir(cwd)):
        raise UsageError(f"cwd should be the absolute path of a folder, which {cwd[:200]} is not.")
    return Root(Path(cwd), Path(os.path.realpath(cwd)))


@contextmanager
def _translated(wrong_usage: int = _INVALID_PARAMS) -> Iterator[None]:
    try:
        yield
    except LcaError as error:
        is_usage = isinstance(error, UsageError) and not isinstance(error, SettingsError)
        raise RequestError(wrong_usage if is_usage else _INTERNAL, str(error)) from error
    except (RequestError, ConnectionError):
        raise
    except Exception as error:
        raise RequestError(_INTERNAL, f"{describe_error(error)}. {log_crash(error)}") from error
