"""Where a project's packages lead back to its own sources, which a copy at another path must lead to its own."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_EDITABLE_INSTALLS = ("lib/python*/site-packages/*.pth", "lib/python*/site-packages/__editable__*finder.py")


def link_packages(root: Path, copy: Path, name: str) -> None:
    """Give the copy a dependency folder that leads to the project's, but for links to packages of a workspace."""
    if Path(name).name != "node_modules" or (root / name).is_symlink():
        (copy / name).symlink_to(root / name)
        return
    pending = [root / name]
    while pending:
        folder = pending.pop()
        (copy / folder.relative_to(root)).mkdir()
        for entry in folder.iterdir():
            target = Path(os.path.realpath(entry))
            is_source = target.is_relative_to(root) and "node_modules" not in target.relative_to(root).parts
            if entry.name.startswith(("@", ".bin")) and entry.is_dir() and not entry.is_symlink():
                pending.append(entry)
            else:
                (copy / entry.relative_to(root)).symlink_to(copy / target.relative_to(root) if is_source else entry)


def python_path(root: Path, copy: Path, shared: Iterable[str]) -> str:
    """Return the folders of the copy from which editable installs import. They go before the project's own."""
    in_project = re.compile(rf"""(?:^|['"]){re.escape(str(root))}/([^'"\n]+)""", re.MULTILINE)
    folders = []
    for file in (file for name in sorted(shared) for glob in _EDITABLE_INSTALLS for file in (root / name).glob(glob)):
        with suppress(OSError):
            for name in in_project.findall(file.read_text(errors="replace")):
                # A finder names each package, and a .pth file the folder that holds them.
                folders.append(copy / name if file.suffix == ".pth" else (copy / name).parent)
    return os.pathsep.join(map(str, dict.fromkeys((*folders, copy / "src", copy))))
