"""How overlayfs marks deletions in a layer, when it is mounted without privileges."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

_OPAQUE = "user.overlay.opaque"


def is_whiteout(status: os.stat_result) -> bool:
    """Tell whether an entry stands for a deleted one."""
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def make_whiteout(path: Path) -> None:
    if sys.platform == "linux":
        os.mknod(path, stat.S_IFCHR, 0)


def is_opaque(folder: Path) -> bool:
    """Tell whether a folder hides all that the layers below have in it."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(folder, _OPAQUE, follow_symlinks=False) == b"y"
    return False


def make_opaque(folder: Path) -> None:
    if sys.platform == "linux":
        os.setxattr(folder, _OPAQUE, b"y", follow_symlinks=False)


def make_transparent(folder: Path) -> None:
    if sys.platform == "linux" and is_opaque(folder):
        os.removexattr(folder, _OPAQUE, follow_symlinks=False)


def mirror_folders(layer: Path, project: Path, folder: Path) -> bool:
    """Make the folders that lead to `folder`, which is relative, in a layer.

    A command sees the mode of the topmost layer's folder, so each gets that of the project's. Return False if the
    project has something else in their way.
    """
    for step in (*reversed(folder.parents), folder):
        try:
            mode = (project / step).lstat().st_mode
        except FileNotFoundError:
            mode = stat.S_IFDIR | 0o755
        if not stat.S_ISDIR(mode):
            return False
        (layer / step).mkdir(exist_ok=True)
        (layer / step).chmod(stat.S_IMODE(mode))
    return True


def open_to_owner(path: Path, status: os.stat_result) -> None:
    """Let LCA read, move and remove an entry of a layer, whatever mode a command gave it."""
    needed = stat.S_IRWXU if stat.S_ISDIR(status.st_mode) else stat.S_IRUSR
    is_plain = stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)
    if is_plain and status.st_mode & needed != needed:
        path.chmod(stat.S_IMODE(status.st_mode) | needed)
