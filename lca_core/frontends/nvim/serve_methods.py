""":Lca serve: the HTTP API inside the host, where it sees unsaved buffers and the editor's settings."""

import asyncio
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from lca_core.frontends.nvim.channel import Channel
from lca_core.frontends.nvim.editor import NvimEditor
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json
from lca_core.session.manager import SessionManager

if TYPE_CHECKING:
    from lca_core.frontends.http.server import ApiServer


class ServeMethods:
    def __init__(self, channel: Channel, manager: SessionManager) -> None:
        """`manager` is not that of the editor's chats, whose approvals no HTTP client may answer."""
        self._channel = channel
        self._manager = manager
        self._server: ApiServer | None = None

    async def start(self, root: str, settings: Json, port: int) -> str:
        """Start the server unless it is running, and return its address."""
        await asyncio.to_thread(import_module, "lca_core.frontends.http.server")
        from lca_core.frontends.http.server import ApiServer
        from lca_core.frontends.http.service import ChatService

        folder = Path(await asyncio.to_thread(os.path.realpath, root))
        if not self._server:
            editor = NvimEditor(self._channel, has_chat_window=False)
            self._server = ApiServer(ChatService(folder, self._manager, editor, settings), port)
        if port not in (0, self._server.port) or self._server.service.root != folder:
            raise UsageError(self._server.description, "To serve something else, run :Lca serve stop first.")
        return self._server.description

    async def stop(self) -> str:
        server = self._server
        if not server:
            return "No server is running."
        self._server = None
        await server.close()
        return "The server has stopped."
