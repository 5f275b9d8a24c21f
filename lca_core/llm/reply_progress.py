"""What the user is told while a reply shows no text: what is awaited, or which call is being written."""

import asyncio
import re

from lca_core.llm.parsing.reader import ReplyReader
from lca_core.protocol.events import Emit, Waiting
from lca_core.protocol.text import escape_controls, fix_surrogates

_TICK_SECONDS = 0.5
_FIRST_TOKEN_TICKS = 4
_SILENT_TICKS = 30
_MIN_CALL_LENGTH = 500
_PATH = re.compile(
    r'"(?:file_?)?path"\s*:\s*"([^"\\]{1,200})"|\*\*\* (?:Add|Update) File: ([^\n\\]{1,200})[\n\\]'
    r'|(?:=|name=")path"?>\s*([^<\n]{1,200}?)\s*<'
)


class ReplyProgress:
    """Looks at the reply twice a second while it is entered, so that a token costs nothing."""

    def __init__(self, reader: ReplyReader, emit: Emit, is_slow: bool) -> None:
        """`is_slow` is for a server that runs the model itself."""
        self._reader = reader
        self._emit = emit
        self._is_slow = is_slow
        self._pieces = 0
        self._silent_ticks = 0
        self._shown: Waiting | None = None
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> None:
        self._schedule()

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()

    def _schedule(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        self._schedule()
        pieces = self._reader.draft.pieces
        self._silent_ticks = self._silent_ticks + 1 if pieces == self._pieces else 0
        self._pieces = pieces
        status = self._status()
        if status and status != self._shown:
            self._emit(status)
        self._shown = status

    def _status(self) -> Waiting | None:
        if self._reader.draft.ended:
            return None
        call = self._reader.latest_call()
        if call.length >= _MIN_CALL_LENGTH:
            return Waiting(f"Writing {_subject(call.name, call.start)}", detail=f"{call.length / 1000:.1f} kB")
        if not self._pieces and self._silent_ticks >= _FIRST_TOKEN_TICKS:
            reason = " (it may be loading the model or reading the prompt)" if self._is_slow else ""
            return Waiting(f"Waiting for the server's first token{reason}")
        if self._is_slow and self._silent_ticks >= _SILENT_TICKS:
            return Waiting("Waiting for the server (it may hold a long call back until it is whole)")
        return None


def _subject(tool_name: str, start: str) -> str:
    match = _PATH.search(start)
    path = match[match.lastindex or 0] if match else ""
    subject = path or (f"a call of {tool_name}" if tool_name else "a call")
    return escape_controls(fix_surrogates(" ".join(subject.split())))
