"""Server-sent events, split on bytes: text-based line splitting breaks JSON at U+2028."""

import re
from typing import NamedTuple

_LINE_END = re.compile(rb"\r\n|\n|\r")
_IGNORED_FIELDS = (b":", b"event:", b"id:", b"retry:")
_MAX_STRAY_BYTES = 65_536


class ServerEvent(NamedTuple):
    data: bytes
    is_error: bool = False
    """It is named `error`, or came in the field `error`, as some builds of llama-server send one."""


class EventSplitter:
    """Collects the data of each event, wherever the chunks of the stream begin and end."""

    def __init__(self) -> None:
        self.stray = bytearray()
        """The first lines that belong to no event, such as an error that a server writes without any framing."""
        self._partial_line: list[bytes] = []
        self._data: list[bytes] = []
        self._is_error = False
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        """Return the events that this chunk completes."""
        if not chunk:
            return []
        if self._after_cr:  # The last chunk may have ended in the middle of a CR LF.
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        *lines, rest = _LINE_END.split(chunk)
        if lines and self._partial_line:
            lines[0] = b"".join([*self._partial_line, lines[0]])
            self._partial_line.clear()
        if rest:
            self._partial_line.append(rest)
        events: list[ServerEvent] = []
        for line in lines:
            self._add_line(line.removeprefix(b"\xef\xbb\xbf"), events)
        return events

    def finish(self) -> list[ServerEvent]:
        """Return the last event, if the stream ended without a blank line."""
        return self.feed(b"\n\n\n")

    def _add_line(self, line: bytes, events: list[ServerEvent]) -> None:
        if line.startswith(b"data:"):
            self._data.append(line.removeprefix(b"data:").strip())
        elif not line:
            if self._data:
                events.append(ServerEvent(b"\n".join(self._data), self._is_error))
            self._data.clear()
            self._is_error = False
        elif line.startswith(b"error:"):
            events.append(ServerEvent(line.removeprefix(b"error:").strip(), is_error=True))
        elif line.startswith(b"event:") and line.removeprefix(b"event:").strip() == b"error":
            self._is_error = True
        elif not line.startswith(_IGNORED_FIELDS) and len(self.stray) < _MAX_STRAY_BYTES:
            self.stray += line[:_MAX_STRAY_BYTES] + b"\n"
