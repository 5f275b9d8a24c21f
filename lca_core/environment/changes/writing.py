"""Making one change on disk."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lca_core.disk import clone_file, copy_attributes, write_atomically

TEMPORARY_NAME = ".lca-landing.tmp"
"""One name is enough, since one process writes at a time. After a kill, the next one knows what to remove."""
_OVERLAY_ATTRIBUTES = "user.overlay."


def replace_file(path: Path, content: bytes | Path, mode: int, flush: bool) -> None:
    """Put a new file at `path`. It keeps the owner and the attributes of the one that was there."""
    if flush and isinstance(content, bytes):
        write_atomically(path, content, stat.S_IMODE(mode), TEMPORARY_NAME)
        return
    temporary = path.with_name(TEMPORARY_NAME)
    try:
        temporary.unlink(missing_ok=True)
        if isinstance(content, bytes):
            with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
        else:
            clone_file(content, temporary)
        with suppress(FileNotFoundError):
            copy_attributes(path, path.stat(), temporary)
        temporary.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def link_new_file(path: Path, source: Path) -> bool:
    """Give a layer's file a second name in the project, which is far quicker than a copy. Return whether it worked."""
    try:
        if sys.platform == "linux":
            for name in os.listxattr(source):
                if name.startswith(_OVERLAY_ATTRIBUTES):
                    os.removexattr(source, name)
        os.link(source, path)
    except OSError:
        return False
    return True


def needs_writing_in_place(path: Path, keeps_hard_links: bool) -> bool:
    """Tell whether a new file could not stand for this one. Vim decides the same way with 'backupcopy' set to auto."""
    if not os.access(path, os.W_OK):
        return False
    status = path.stat()
    if status.st_nlink > 1:
        return keeps_hard_links
    if not os.access(path.parent, os.W_OK):
        return True
    if sys.platform == "win32" or os.geteuid() == 0:
        return False
    return status.st_uid != os.geteuid() or status.st_gid not in (os.getegid(), *os.getgroups())


def is_mount_point_error(error: OSError) -> bool:
    """Tell whether a file could not be replaced because it is mounted, as a container's single files are."""
    return error.errno == errno.EBUSY


def write_in_place(path: Path, content: bytes | Path) -> None:
    """Overwrite a file. It is cut only at the end, so that `is_half_written` can tell what a kill has left."""
    data = content if isinstance(content, bytes) else content.read_bytes()
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


def is_half_written(current: bytes, old: bytes, new: bytes) -> bool:
    written = len(os.path.commonprefix([current, new]))  # noqa: RUF071 - these are contents, not paths.
    return written > 0 and current[written:] == old[written:]


@contextmanager
def writable_folder(folder: Path) -> Iterator[None]:
    """Let the block change the entries of a folder of the user's own that is read-only."""
    if os.access(folder, os.W_OK | os.X_OK):
        yield
        return
    mode = stat.S_IMODE(folder.stat().st_mode)
    folder.chmod(mode | stat.S_IRWXU)
    try:
        yield
    finally:
        folder.chmod(mode)
