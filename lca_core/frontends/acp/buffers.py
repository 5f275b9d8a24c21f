"""The client's unsaved text, where it offers that. The protocol cannot say what is unsaved, so it is compared."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from acp import Client, RequestError
from acp.schema import FileSystemCapabilities
from pydantic import ValidationError

from lca_core.editor import Buffer
from lca_core.events import Notice
from lca_core.frontends.feed import Feed
from lca_core.messages import well_formed
from lca_core.workspace.files import MAX_BYTES
from lca_core.workspace.revision import restyled
from lca_core.workspace.text import TextFile, decode

_SECONDS = 10
_TROUBLE = (RequestError, ValidationError, OSError)


class ClientEditor(Feed):
    def __init__(self, client: Client, offers: FileSystemCapabilities, session: Callable[[], str]) -> None:
        super().__init__()
        self._client = client
        self._offers = offers
        self._session = session
        self._unsaved: set[Path] = set()
        self._writing: dict[Path, bytes] = {}

    async def buffer(self, path: Path) -> Buffer | None:
        self._unsaved.discard(path)
        if not self._offers.read_text_file or not (saved := await asyncio.to_thread(_saved, path)):
            return None
        try:
            async with asyncio.timeout(_SECONDS):
                shown = (await self._client.read_text_file(session_id=self._session(), path=str(path))).content
        except _TROUBLE:
            return None
        text = TextFile(well_formed(shown).removeprefix("\ufeff")).plain
        # Some clients join a buffer's lines, and so drop its last line break.
        text += "\n" * (saved.plain.endswith("\n") and bool(text) and not text.endswith("\n"))
        if text.removesuffix("\n") == saved.plain.removesuffix("\n"):
            return Buffer(hash(text), None)
        self._unsaved.add(path)
        return Buffer(hash(text), saved.encode(restyled(saved.text, saved.text, text)))

    async def unsaved_paths(self) -> list[Path]:
        """Only those that have been read."""
        return sorted(self._unsaved)

    async def begin_write(self, path: Path, version: int, data: bytes) -> bool:
        if (now := await self.buffer(path)) and now.version != version:
            return False
        if now and now.unsaved is not None:
            self._writing[path] = data
        return True

    async def end_write(self, path: Path, written: bool) -> None:
        """A client loads a clean buffer again by itself. One with changes is handed the new text."""
        file = decode(self._writing.pop(path)) if path in self._writing else None
        if not (written and file):
            return
        self._unsaved.discard(path)
        with suppress(*_TROUBLE):
            if self._offers.write_text_file:
                async with asyncio.timeout(_SECONDS):
                    await self._client.write_text_file(session_id=self._session(), path=str(path), content=file.text)
                return
        self.emit(Notice("warning", f"{path.name} was saved with your unsaved changes. Reload it in the editor."))


def _saved(path: Path) -> TextFile | None:
    """Empty for a missing file. None for one that a client, which knows only UTF-8, would garble."""
    try:
        if not path.exists():
            return TextFile("")
        file = decode(path.read_bytes()) if path.is_file() and path.stat().st_size <= MAX_BYTES else None
    except OSError:
        return None
    return file if file and file.encoding == "utf-8" and well_formed(file.text) == file.text else None
