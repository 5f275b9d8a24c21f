"""The messages between LCA and its indexing process. Each is one line that holds a JSON array.

The process first reads its `WorkerOptions`, and then requests: `[id, method, arguments]`. It writes `[id, result]`.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

STATUS_ID = 0
"""The id of a message that holds an `IndexStatus`."""
FAILURE_ID = -1
"""The id of the message that says why the process is about to exit."""
MAX_TOTAL_BYTES = 1024**3
COMPLETE_MARKER = "whole"
"""A file beside the index, created when that is complete. LCA checks for it instead of waiting for the process."""


class WorkerOptions(NamedTuple):
    root: str
    ignore: Sequence[str]
    hidden: Sequence[str]
    max_files: int
    watch: bool
    secondary: bool = False
    """It is a second process, which works through a large backlog from the other end."""


class IndexStatus(NamedTuple):
    """Sent whenever it changes."""

    complete: bool = False
    """The whole project has been indexed once, in this run or an earlier one."""
    busy: bool = True
    done: int = 0
    total: int = 0
    """The number of files to read. 0 while they are being listed."""
    truncated: bool = False
    """The project exceeds a limit, so some files are missing."""
    watch_error: str = ""
    revision: int = 0
    """Grows whenever a file is added, changed or removed."""


class Span(NamedTuple):
    """A range of lines, counted from 1."""

    first: int
    last: int
    symbol: str = ""


class Hit(NamedTuple):
    path: str
    score: float
    """Comparable only within one search."""
    spans: list[Span]
    """The best first. There is at least one."""


def digest(data: bytes) -> int:
    """Hash `data` to a number that fits in an SQLite integer."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1
