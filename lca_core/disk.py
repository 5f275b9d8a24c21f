"""Whole-file writes and locks that hold across crashes and processes."""

import codecs
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
BINARY = getattr(os, "O_BINARY", 0)


def byte_order_mark(data: bytes) -> tuple[bytes, str]:
    """The mark that `data` begins with and its encoding; no mark and UTF-8 if there is none."""
    return next(((mark, name) for mark, name in _MARKS if data.startswith(mark)), (b"", "utf-8"))


def decode_document(data: bytes) -> str:
    """The text of a file that a person saved and LCA only reads, with plain newlines."""
    mark, encoding = byte_order_mark(data)
    if not mark and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        text = data[len(mark) :].decode("cp1252" if encoding == "utf-8" else encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def settled(status: os.stat_result) -> bool:
    """Whether another change would show in its times, which move in ticks: of two seconds on some file systems."""
    latest = max(status.st_ctime_ns, status.st_mtime_ns)
    return abs(time.time_ns() - latest) > (20_000_000 if latest % 10**9 else 2 * 10**9)


def write_atomically(path: Path, data: bytes, new_mode: int = 0o666, draft_name: str = "") -> None:
    """Replace the file at `path`, which is no symlink, keeping its mode and owner. A failure leaves the old one."""
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    draft, mode = path.with_name(draft_name or new_temporary_name()), 0o600 if old else new_mode

    def fill(file: BinaryIO, place: Path) -> None:
        file.write(data)
        file.flush()
        if old:
            _copy_attributes(path, old, place)
        os.fsync(file.fileno())

    try:
        if not _named_when_whole(draft, mode, fill):
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | BINARY, mode), "wb") as file:
                fill(file, draft)
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def new_temporary_name() -> str:
    return f".lca-{os.urandom(6).hex()}.tmp"


def _named_when_whole(path: Path, mode: int, fill: Callable[[BinaryIO, Path], None]) -> bool:
    """Make a file such that a kill leaves no part of it. False if that fails, as it does on some file systems."""
    if unnamed := getattr(os, "O_TMPFILE", 0):
        with suppress(OSError), open(os.open(path.parent, os.O_WRONLY | unnamed, mode), "wb") as file:
            fill(file, place := Path(f"/proc/self/fd/{file.fileno()}"))
            # Python follows that link only if it is given a descriptor, which an absolute path then leaves unused.
            os.link(place, path, src_dir_fd=file.fileno())
            return True
    return False


def _copy_attributes(source: Path, status: os.stat_result, target: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, status.st_uid, status.st_gid)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(source):
                os.setxattr(target, name, os.getxattr(source, name))
    target.chmod(stat.S_IMODE(status.st_mode))


@contextmanager
def locked(path: Path, seconds: float = 30) -> Iterator[int]:
    """Hold the lock of the file at `path`, made if missing, and give its descriptor. Raises TimeoutError."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | BINARY, 0o600)
    try:
        deadline = time.monotonic() + seconds
        while not try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise TimeoutError("another LCA process is holding it")
            time.sleep(0.002)
        yield descriptor
    finally:
        os.close(descriptor)


def try_lock(descriptor: int, shared: bool = False) -> bool:
    """Take the file's advisory lock if it is free. Closing the descriptor, or dying, releases it."""
    if sys.platform == "win32":
        import msvcrt

        # Windows locks bar reading too, so the byte locked is one that no file of ours reaches.
        os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
    else:
        import fcntl

        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
