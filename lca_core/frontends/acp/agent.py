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
from lca_core.frontends.acp.client import ConnectedClient, ProjectRoot
from lca_core.frontends.crashes import log_crash
from lca_core.frontends.startup import user_variables
from lca_core.index.indexes import Indexes
from lca_core.protocol.errors import LcaError, SettingsError, UsageError, describe_error
from lca_core.session.manager import SessionManager
from lca_core.storage import sessions
from lca_core.storage.journal import Journal

_PROTOCOL_VERSION = 1
_PAGE_SIZE = 100
_MAX_CURSOR_DIGITS = 9
_NOT_FOUND = -32002
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603


class AcpAgent:
    def __init__(self) -> None:
        self._manager = SessionManager(Indexes(lambda _: None, variables=user_variables()), variables=user_variables())
        self._chats: dict[str, AcpChat] = {}

    def on_connect(self, conn: Client) -> None:
        self._client = ConnectedClient(conn)

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        if client_capabilities and client_capabilities.fs:
            self._client.capabilities = client_capabilities.fs
        if client_capabilities and client_capabilities.elicitation:
            self._client.shows_forms = client_capabilities.elicitation.form is not None
        return schema.InitializeResponse(
            protocol_version=_PROTOCOL_VERSION,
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
        with _translate_errors():
            chat = await self._open(_project_root(cwd), None, mcp_servers)
            return schema.NewSessionResponse(
                session_id=chat.id, modes=chat.modes(), config_options=await chat.options()
            )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[prompts.Server] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _translate_errors():
            root = _project_root(cwd)
        with _translate_errors(_NOT_FOUND):
            journal = await asyncio.to_thread(sessions.open_journal, session_id, root.real)
        await self.close_session(session_id)
        with _translate_errors():
            if journal.is_stored:  # Closing it may have ended a turn.
                await asyncio.to_thread(journal.reload_if_changed)
            chat = await self._open(root, journal, mcp_servers, session_id)
            return schema.LoadSessionResponse(modes=chat.modes(), config_options=await chat.options())

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _translate_errors():
            start = _parse_cursor(cursor)
            root = _project_root(cwd, must_exist=False).real if cwd else None
            summaries = await asyncio.to_thread(sessions.list_summaries, root)
        if not root:  # The protocol needs a folder for each session.
            summaries = [summary for summary in summaries if summary.root]
        end = start + _PAGE_SIZE
        page = [
            schema.SessionInfo(
                session_id=summary.id,
                cwd=str(cwd or summary.root),
                title=summary.title,
                updated_at=datetime.fromtimestamp(summary.updated, UTC).isoformat(timespec="seconds"),
            )
            for summary in summaries[start:end]
        ]
        return schema.ListSessionsResponse(sessions=page, next_cursor=str(end) if end < len(summaries) else None)

    async def prompt(self, session_id: str, prompt: list[prompts.Block], **_: Any) -> schema.PromptResponse:
        with _translate_errors():
            return await self._get_chat(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        chat = self._chats.get(session_id)
        if chat:
            chat.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _translate_errors():
            chat = self._get_chat(session_id)
            await chat.set_option(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=await chat.options())

    async def close_session(self, session_id: str, **_: Any) -> None:
        chat = self._chats.pop(session_id, None)
        if chat:
            await chat.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._chats)))
        await self._manager.close()

    async def _open(
        self, root: ProjectRoot, journal: Journal | None, servers: list[prompts.Server] | None, session_id: str = ""
    ) -> AcpChat:
        setup_file.ensure_exists()
        chat = AcpChat(self._client, root, self._manager, journal, session_id)
        self._chats[chat.id] = chat
        chat.session.add_servers(prompts.to_mcp_settings(servers))
        await chat.open()
        return chat

    def _get_chat(self, session_id: str) -> AcpChat:
        if session_id not in self._chats:
            raise RequestError(_NOT_FOUND, f'The session "{session_id[:80]}" is not open. Load it first.')
        return self._chats[session_id]


def _parse_cursor(cursor: str | None) -> int:
    if not cursor:
        return 0
    if not (cursor.isascii() and cursor.isdecimal() and len(cursor) <= _MAX_CURSOR_DIGITS):
        raise UsageError("That cursor is not one of LCA's.")
    return int(cursor)


def _project_root(cwd: str, must_exist: bool = True) -> ProjectRoot:
    if not os.path.isabs(cwd) or "\0" in cwd or (must_exist and not os.path.isdir(cwd)):
        raise UsageError(f"cwd should be the absolute path of a folder, which {cwd[:200]} is not.")
    return ProjectRoot(Path(cwd), Path(os.path.realpath(cwd)))


@contextmanager
def _translate_errors(usage_error_code: int = _INVALID_PARAMS) -> Iterator[None]:
    """Raise each failure as the protocol's error."""
    try:
        yield
    except LcaError as error:
        is_usage = isinstance(error, UsageError) and not isinstance(error, SettingsError)
        raise RequestError(usage_error_code if is_usage else _INTERNAL_ERROR, str(error)) from error
    except (RequestError, ConnectionError):
        raise
    except Exception as error:
        raise RequestError(_INTERNAL_ERROR, f"{describe_error(error)}. {log_crash(error)}") from error
