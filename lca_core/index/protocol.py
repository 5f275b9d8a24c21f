"""What passes between a host and its indexing process, as JSON arrays."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

MOST_BYTES = 1024**3
"""Of all the files together."""
WHOLE = "whole"
"""A file beside the index, once that has been through the project. The host looks for it, and so need not wait."""


class Terms(NamedTuple):
    """What the process is started with."""

    root: str
    ignore: Sequence[str]
    hidden: Sequence[str]
    most_files: int
    watch: bool
    assisting: bool = False
    """It is a second process, which takes a large backlog from its other end."""


class Status(NamedTuple):
    """Sent whenever it changes."""

    whole: bool = False
    """It has been through the project once, in this run or an earlier one."""
    busy: bool = True
    done: int = 0
    total: int = 0
    """Of the files to read. 0 while they are being listed."""
    cut: bool = False
    """The project is past a limit."""
    unwatched: str = ""
    """Why the watcher has given up."""
    edition: int = 0
    """Grows whenever a file is taken in or dropped."""


class Span(NamedTuple):
    first: int
    last: int
    """Lines, from 1."""
    symbol: str = ""


class Hit(NamedTuple):
    path: str
    score: float
    """Only to be compared with those of the same search."""
    spans: list[Span]
    """The best first. There is at least one."""


def digest(data: bytes) -> int:
    """What names a text. It is as wide as SQLite's integers."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1
