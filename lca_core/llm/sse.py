"""Server-sent events, split on bytes: text-based line splitting breaks JSON at U+2028."""

import re

_LINE_END = re.compile(rb"\r\n|\n|\r")


class EventSplitter:
    """Collects the data of each event, wherever the chunks of the stream begin and end."""

    def __init__(self) -> None:
        self._partial_line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the data of the events that this chunk completes."""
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
        events = []
        for line in lines:
            if line.startswith((b"data:", b"\xef\xbb\xbfdata:")):
                self._data.append(line.partition(b":")[2].strip())
            elif not line and self._data:
                events.append(b"\n".join(self._data))
                self._data.clear()
        return events

    def finish(self) -> list[bytes]:
        """Return the last event, if the stream ended without a blank line."""
        return self.feed(b"\n\n\n")
