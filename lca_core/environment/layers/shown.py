"""The layer that shows a command the editor's unsaved text, and staged edits."""

import os
import stat
import time
from collections.abc import Mapping
from pathlib import Path

from lca_core.environment.changes.change_set import Content, enclosing, parent_name
from lca_core.environment.layers import overlay_format


class ShownFiles:
    """A text keeps its time from one command to the next, so that builds stay up to date."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Content, int]] = {}

    def update_times(self, root: Path, shown: Mapping[str, Content | None]) -> dict[str, int]:
        """Take note of what the next command is shown. Return the time of each file, by its path."""
        latest = {}
        for name, content in shown.items():
            earlier, written_at = self._latest.get(name, (None, 0))
            if content:
                latest[name] = (content, written_at if content == earlier else time.time_ns())
        self._latest = latest
        return {str(root / name): written_at for name, (_, written_at) in latest.items()}

    def touch(self, name: str) -> None:
        """Give a text a new time when it is next shown."""
        self._latest.pop(name, None)

    def write(self, layer: Path, top: Path, root: Path, shown: Mapping[str, Content | None]) -> None:
        """Make the layer, unless nothing is shown. It blocks."""
        not_folders = {name for name, content in shown.items() if not content or not stat.S_ISDIR(content.mode)}
        modes: dict[Path, int] = {}
        for name, content in sorted(shown.items(), key=lambda item: item[0]):
            relative = (root / name).relative_to(top)
            if enclosing(parent_name(name), not_folders) or not _make_parents(layer, top, relative, modes):
                continue
            if content is None:
                _hide(layer, top, relative)
                continue
            _, written_at = self._latest.get(name, (content, time.time_ns()))
            write_content(layer / relative, content, written_at)
            if name.endswith(".py"):
                # Python trusts its cache while a file has the same size and second of change.
                cache = layer / relative.with_name("__pycache__")
                cache.mkdir(exist_ok=True)
                overlay_format.make_opaque(cache)
        for folder in sorted(modes, reverse=True):
            folder.chmod(modes[folder])


def write_content(path: Path, content: Content, time_ns: int) -> None:
    if stat.S_ISLNK(content.mode):
        path.symlink_to(os.fsdecode(content.data))
    elif stat.S_ISDIR(content.mode):
        path.mkdir(exist_ok=True)
    else:
        path.write_bytes(content.data)
        path.chmod(stat.S_IMODE(content.mode))
        os.utime(path, ns=(time_ns, time_ns))


def _make_parents(layer: Path, top: Path, relative: Path, modes: dict[Path, int]) -> bool:
    """Make the folders above a file, and note in `modes` those that the project has. They get them last."""
    for parent in reversed(relative.parents):
        if (top / parent).is_symlink():
            return False
        (layer / parent).mkdir(exist_ok=True)
        if (top / parent).is_dir():
            modes[layer / parent] = stat.S_IMODE((top / parent).stat().st_mode)
    return True


def _hide(layer: Path, top: Path, relative: Path) -> None:
    if os.path.lexists(top / relative):
        overlay_format.make_whiteout(layer / relative)
