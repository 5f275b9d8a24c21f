"""The client's unsaved text, where it offers that. The protocol cannot say what is unsaved, so it is compared."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lca_core.agent.prompt import MEMORY_FILE
from lca_core.environment.files.diffs import diff_lines, hunks
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.text import TextFile, decode
from lca_core.environment.files.workspace import MAX_BYTES
from lca_core.frontends.acp.peer import CLIENT_TROUBLE, Peer, Root
from lca_core.protocol.editor import Buffer, Editor
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.text import fix_surrogates

_SECONDS = 10
_MARK = "\ufeff"


class ClientEditor(Editor):
    def __init__(self, peer: Peer, root: Root, session: Callable[[], str], emit: Emit) -> None:
        self._emit = emit
        self._peer = peer
        self._root = root
        self._session = session
        self._unsaved: dict[Path, str] = {}
        """As the client spells it."""
        self._writing: dict[Path, tuple[str, bytes]] = {}

    async def buffer(self, path: Path) -> Buffer | None:
        self._unsaved.pop(path, None)
        if not self._peer.offers.read_text_file or not (saved := await asyncio.to_thread(_saved, path)):
            return None
        try:
            async with asyncio.timeout(_SECONDS):
                read = await self._peer.client.read_text_file(session_id=self._session(), path=self._root.spelled(path))
        except CLIENT_TROUBLE:
            return None
        text, disk = _plain(read.content), saved.plain
        # Some clients join a buffer's lines, and so drop its last line break.
        text += "\n" * (disk.endswith("\n") and bool(text) and not text.endswith("\n"))
        # A buffer that has not been loaded again since the file changed differs from it too.
        loaded = self._peer.loaded.get(path, disk)
        behind = loaded != disk and _distance(text, loaded) < _distance(text, disk)
        self._peer.loaded[path] = loaded = loaded if behind else disk
        if text.removesuffix("\n") == loaded.removesuffix("\n"):
            return Buffer(hash(text), None)
        self._unsaved[path] = read.content
        return Buffer(hash(text), saved.encode(with_line_endings(saved.text, saved.text, text)), conflicted=behind)

    async def unsaved_paths(self) -> list[Path]:
        """Only those that have been read."""
        return sorted(self._unsaved)

    async def begin_write(self, path: Path, version: int, data: bytes) -> bool:
        if (now := await self.buffer(path)) and now.version != version:
            return False
        if path in self._unsaved:
            self._writing[path] = self._unsaved[path], data
        return True

    async def end_write(self, path: Path, written: bool) -> None:
        """A client loads a clean buffer again by itself. One with changes is handed the new text."""
        shown, data = self._writing.pop(path, ("", None))
        if not (written and data is not None and (file := decode(data))):
            return
        self._unsaved.pop(path, None)
        self._peer.loaded[path] = _plain(shown)
        # A client that hides the file's line endings and mark puts them back itself.
        content = _MARK * shown.startswith(_MARK) + (file.text if "\r" in shown else file.plain)
        with suppress(*CLIENT_TROUBLE):
            if self._peer.offers.write_text_file:
                async with asyncio.timeout(_SECONDS):
                    await self._peer.client.write_text_file(
                        session_id=self._session(), path=self._root.spelled(path), content=content
                    )
                self._peer.loaded[path] = file.plain
                return
        self._emit(Notice("warning", f"{path.name} was saved with your unsaved changes. Reload it in the editor."))


def _plain(shown: str) -> str:
    return TextFile(fix_surrogates(shown).removeprefix(_MARK)).plain


def _distance(one: str, other: str) -> int:
    """In lines taken out and put in."""
    changes = hunks(diff_lines(one), diff_lines(other))
    return sum(each.end - each.start + each.new_end - each.new_start for each in changes)


def _saved(path: Path) -> TextFile | None:
    """Empty for a missing file. None for one that a client, which knows only UTF-8, would garble."""
    try:
        if not path.exists():
            # Every chat looks for that one, and some clients show each read that fails.
            return None if path.name == MEMORY_FILE else TextFile("")
        file = decode(path.read_bytes()) if path.is_file() and path.stat().st_size <= MAX_BYTES else None
    except OSError:
        return None
    return file if file and file.encoding == "utf-8" and fix_surrogates(file.text) == file.text else None
