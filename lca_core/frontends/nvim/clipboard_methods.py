"""Pasting the clipboard's image into a chat."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Concatenate, ParamSpec

from lca_core.environment.files import clipboard, images
from lca_core.frontends.nvim import chat_methods
from lca_core.session.session import Session

P = ParamSpec("P")
SessionHandler = Callable[Concatenate[Session, P], Awaitable[object]]


class ClipboardMethods:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._pasting = asyncio.Lock()

    async def paste_image(self, session: Session) -> None:
        """Attach the clipboard's image to the next message, with every check that a file of the user's gets."""
        async with self._pasting:
            data = await clipboard.read_image(session.workspace.root, self._variables)
            with TemporaryDirectory(prefix="lca-") as folder:
                path = Path(folder, f"clipboard.{images.format_of(data)}")
                await asyncio.to_thread(path.write_bytes, data)
                await chat_methods.attach_image(session, str(path))

    def after_paste(self, handler: SessionHandler[P]) -> SessionHandler[P]:
        """Make a handler wait for a paste that has begun, so that a message sent right after it has the image."""

        async def call(session: Session, /, *args: P.args, **params: P.kwargs) -> object:
            async with self._pasting:
                pass
            return await handler(session, *args, **params)

        return call
