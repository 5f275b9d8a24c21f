""":Lca serve: the HTTP API inside the host, where it sees unsaved buffers and the editor's settings."""

import asyncio
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from lca_core.frontends.feed import Feed
from lca_core.frontends.nvim.channel import Channel
from lca_core.frontends.nvim.editor import NvimEditor
from lca_core.index.indexes import Indexes
from lca_core.protocol.editor import Approval, Decision
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json
from lca_core.session.session import Session
from lca_core.storage.journal import Journal

if TYPE_CHECKING:
    from lca_core.frontends.http.server import Server


class _Buffers(NvimEditor):
    """Its questions go to the HTTP client."""

    reviews_together = takes_messages = False

    def __init__(self, channel: Channel, feed: Feed) -> None:
        super().__init__(channel, 0)
        self._feed = feed

    async def approve(self, approval: Approval) -> Decision:
        return await self._feed.approve(approval)


class Serve:
    def __init__(self, channel: Channel, indexes: Indexes) -> None:
        self.methods = (self.serve, self.stop_serving)
        self._channel = channel
        self._indexes = indexes
        self._server: Server | None = None

    async def serve(self, root: str, settings: Json, port: int) -> str:
        """Gives its address. If it is running already, that is all."""
        await asyncio.to_thread(import_module, "lca_core.frontends.http.server")
        from lca_core.frontends.http.server import Server
        from lca_core.frontends.http.service import Service

        folder = Path(await asyncio.to_thread(os.path.realpath, root))

        def opener(journal: Journal | None) -> tuple[Session, Feed]:
            editor = _Buffers(self._channel, feed := Feed())
            session = Session(folder, editor, feed.emit, journal=journal, indexes=self._indexes)
            session.configuration.editor = settings or {}
            return session, feed

        self._server = self._server or Server(Service(folder, opener), port)
        if port not in (0, self._server.port) or self._server.service.root != folder:
            raise UsageError(self._server.about, "To serve something else, run :Lca serve stop first.")
        return self._server.about

    async def stop_serving(self) -> str:
        server, self._server = self._server, None
        if server:
            await server.close()
        return "The server has stopped." if server else "No server is running."
