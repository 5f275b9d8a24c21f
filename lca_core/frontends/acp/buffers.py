"""The client's unsaved text, where it offers that. The protocol cannot say what is unsaved, so it is compared."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from acp import schema

from lca_core.environment.files.diffs import diff_lines, hunks
from lca_core.environment.files.encodings import UTF_8, WIDE
from lca_core.environment.files.revision import with_line_endings
from lca_core.environment.files.text import TextFile, decode_file
from lca_core.environment.files.workspace import MAX_BYTES
from lca_core.frontends.acp import permissions
from lca_core.frontends.acp.client import CLIENT_ERRORS, ConnectedClient, ProjectRoot
from lca_core.protocol.editor import Buffer, Editor
from lca_core.protocol.events import Emit, Notice, Question
from lca_core.protocol.text import fix_surrogates

_TIMEOUT_SECONDS = 10
_BYTE_ORDER_MARK = "\ufeff"


class _PendingWrite(NamedTuple):
    buffer_text: str
    """As the client had it before the write."""
    data: bytes


class ClientEditor(Editor):
    is_attended = True

    def __init__(
        self, client: ConnectedClient, root: ProjectRoot, get_session_id: Callable[[], str], emit: Emit
    ) -> None:
        self._emit = emit
        self._client = client
        self._root = root
        self._get_session_id = get_session_id
        self._unsaved: dict[Path, str] = {}
        """Each text is exactly as the client gave it."""
        self._pending_writes: dict[Path, _PendingWrite] = {}
        self._question_card: asyncio.Future[schema.ToolCallUpdate] | None = None

    async def ask_for_text(self, question: Question | None = None) -> str | None:
        if not question or not (question.choices or self._client.shows_forms):
            return None
        self._question_card = asyncio.get_running_loop().create_future()
        card = await self._question_card
        ask = permissions.ask_question if question.choices else permissions.ask_for_text
        return await ask(self._client.connection, self._get_session_id(), question, card)

    def show_question(self, card: schema.ToolCallUpdate) -> None:
        """Let the waiting question be asked, now that the client has been sent its call."""
        if self._question_card and not self._question_card.done():
            self._question_card.set_result(card)

    async def buffer(self, path: Path) -> Buffer | None:
        self._unsaved.pop(path, None)
        if not self._client.capabilities.read_text_file:
            return None
        saved = await asyncio.to_thread(_read_saved_file, path)
        if not saved:
            return None
        buffer_text = await self._read_buffer(path)
        if buffer_text is None:
            return None
        text = _normalize(buffer_text)
        disk_text = saved.plain
        # Some clients join a buffer's lines, and so drop its last line break.
        if text and not text.endswith("\n") and disk_text.endswith("\n"):
            text += "\n"
        # A buffer that has not been loaded again since the file changed differs from it too.
        base = self._client.base_texts.get(path, disk_text)
        is_stale = base != disk_text and _count_changed_lines(text, base) < _count_changed_lines(text, disk_text)
        if not is_stale:
            base = disk_text
        self._client.base_texts[path] = base
        if text.removesuffix("\n") == base.removesuffix("\n"):
            return Buffer(hash(text), None)
        self._unsaved[path] = buffer_text
        return Buffer(hash(text), saved.encode(with_line_endings(saved.text, saved.text, text)), conflicted=is_stale)

    async def unsaved_paths(self) -> list[Path]:
        """List the unsaved files among those that have been read."""
        return sorted(self._unsaved)

    async def begin_write(self, path: Path, version: int, data: bytes) -> bool:
        current = await self.buffer(path)
        if current and current.version != version:
            return False
        if path in self._unsaved:
            self._pending_writes[path] = _PendingWrite(self._unsaved[path], data)
        return True

    async def end_write(self, path: Path, written: bool) -> None:
        """Give the new text to a buffer that had changes. A client loads a clean buffer again by itself."""
        write = self._pending_writes.pop(path, None)
        if not write or not written:
            return
        file = decode_file(path, write.data)
        if not file:
            return
        self._unsaved.pop(path, None)
        self._client.base_texts[path] = _normalize(write.buffer_text)
        # A client that hides the file's line endings and byte-order mark puts them back itself.
        content = file.text if "\r" in write.buffer_text else file.plain
        if write.buffer_text.startswith(_BYTE_ORDER_MARK):
            content = _BYTE_ORDER_MARK + content
        if _is_utf8(file) and await self._write_buffer(path, content):
            self._client.base_texts[path] = file.plain
        else:
            self._emit(Notice("warning", f"{path.name} was saved with your unsaved changes. Reload it in the editor."))

    async def _read_buffer(self, path: Path) -> str | None:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                response = await self._client.connection.read_text_file(
                    session_id=self._get_session_id(), path=self._root.to_client_path(path)
                )
        except CLIENT_ERRORS:
            return None
        return response.content

    async def _write_buffer(self, path: Path, content: str) -> bool:
        if not self._client.capabilities.write_text_file:
            return False
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await self._client.connection.write_text_file(
                    session_id=self._get_session_id(), path=self._root.to_client_path(path), content=content
                )
        except CLIENT_ERRORS:
            return False
        return True


def _normalize(buffer_text: str) -> str:
    """Drop the byte-order mark, and make every line end in a line feed."""
    return TextFile(fix_surrogates(buffer_text).removeprefix(_BYTE_ORDER_MARK)).plain


def _count_changed_lines(old: str, new: str) -> int:
    """Count the removed and the added lines together."""
    changes = hunks(diff_lines(old), diff_lines(new))
    return sum(hunk.end - hunk.start + hunk.new_end - hunk.new_start for hunk in changes)


def _read_saved_file(path: Path) -> TextFile | None:
    """Read a file. A missing one is empty. Return None if a client, which knows only UTF-8, would damage it."""
    try:
        if not path.exists():
            return TextFile("")
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            return None
        file = decode_file(path, path.read_bytes())
    except OSError:
        return None
    return file if file and _is_utf8(file) else None


def _is_utf8(file: TextFile) -> bool:
    """Return whether the file reads the same in UTF-8 as in its own encoding."""
    if file.encoding == UTF_8:
        return not file.has_undecoded_bytes
    return file.encoding not in WIDE and file.text.isascii()
