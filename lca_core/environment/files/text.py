"""Lossless conversion between a file's bytes and text."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from lca_core.disk import byte_order_mark
from lca_core.protocol.errors import ToolError
from lca_core.protocol.text import fix_surrogates

_CONTROL_BYTE = re.compile(rb"[\x01-\x06\x0e-\x19\x1c-\x1f]")
_NON_ASCII_CHARACTER = re.compile("[^\x00-\x7f\ud800-\udfff]")


class Line(NamedTuple):
    body: str
    ending: str


@dataclass(frozen=True, slots=True)
class TextFile:
    text: str
    """The text, with the file's own line endings."""
    encoding: str = "utf-8"
    mark: bytes = b""
    """The byte order mark, if the file has one."""

    @property
    def plain(self) -> str:
        """The text for a reader: with LF line endings, and U+FFFD for bytes that could not be decoded."""
        ending = "\r\n" if "\n" in self.text else "\r"
        return fix_surrogates(self.text.replace(ending, "\n"))

    def encode(self, text: str) -> bytes:
        """Encode other text in this file's encoding. Raises ToolError if the encoding lacks a character."""
        try:
            return self.mark + text.encode(self.encoding, _error_handler(self.encoding))
        except UnicodeEncodeError as error:
            character = fix_surrogates(error.object[error.start])
            raise ToolError(
                f"This file's encoding is not Unicode and cannot hold {character!r}. Use an escape, or ASCII."
            ) from None


def decode(data: bytes) -> TextFile | None:
    """Decode a file, so that `file.encode(file.text) == data`. Return None for a binary file."""
    mark, encoding = byte_order_mark(data)
    sample = data[:8192]
    if encoding == "utf-8" and (b"\0" in sample or len(_CONTROL_BYTE.findall(sample)) > 4 + len(sample) // 20):
        return None
    try:
        return TextFile(data[len(mark) :].decode(encoding), encoding, mark)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            return None
    text = data[len(mark) :].decode(encoding, "surrogateescape")
    if mark or _NON_ASCII_CHARACTER.search(text):
        return TextFile(text, encoding, mark)
    # This keeps the bytes of any single-byte encoding, but shows only a Western one correctly.
    return TextFile(data.decode("cp1252", "surrogateescape"), "cp1252")


def _error_handler(encoding: str) -> str:
    return "surrogateescape" if encoding in ("utf-8", "cp1252") else "strict"


def split_lines(text: str) -> list[Line]:
    """Split text into lines with their endings. A lone CR ends a line only in a text without any LF.

    The last line has no ending, and is empty if the text ends in one.
    """
    if "\n" not in text:
        *lines, last = text.split("\r")
        return [*(Line(body, "\r") for body in lines), Line(last, "")]
    *lines, last = text.split("\n")
    return [*(Line(body[:-1], "\r\n") if body.endswith("\r") else Line(body, "\n") for body in lines), Line(last, "")]


def join_lines(lines: list[Line]) -> str:
    return "".join(body + ending for body, ending in lines)


def usual_ending(lines: list[Line]) -> str:
    counts = Counter(line.ending for line in lines if line.ending).most_common(1)
    return counts[0][0] if counts else "\n"
