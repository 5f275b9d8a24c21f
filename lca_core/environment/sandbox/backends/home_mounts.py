"""Bubblewrap's options for the view of the home folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lca_core.environment.sandbox.rules import HomeView
from lca_core.environment.sandbox.visible_paths import is_within


def mounts(view: HomeView, also_emptied: Sequence[Path], writable: Sequence[Path]) -> Iterator[tuple[Path, list[str]]]:
    """Yield each place with its options. `also_emptied` are the folders that the caller empties, such as /tmp."""
    emptied = (*view.emptied, *also_emptied)
    for folder in view.emptied:
        yield folder, ["--tmpfs", str(folder)]
    readable = [path for path in view.readable if path not in also_emptied]
    bound = [path for path in readable if is_within(path, emptied) and not is_within(path, writable)]
    for path in (*bound, *filter(None, [view.copies])):
        yield path, ["--ro-bind-try", str(path), str(path)]
    shown = (*bound, *writable)
    if view.folder and is_within(view.folder, view.emptied) and not is_within(view.folder, shown):
        yield view.folder, ["--dir", str(view.folder)]
    for link, target in view.links:
        if is_within(link, view.emptied) and not is_within(link, shown):
            yield link, ["--symlink", target, str(link)]


def final_options(view: HomeView) -> list[str]:
    """Make the emptied folders read-only, so that a write there fails and does not vanish with the command.

    These options go last, since bubblewrap must first create the places of other mounts in those folders.
    """
    options = []
    for folder in view.emptied:
        options += ["--remount-ro", str(folder)]
    return options
