"""The files that a query points at: by their paths, in a traceback, or by what they define."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from lca_core.index.engine.query import Place, Query
from lca_core.index.engine.store import Store
from lca_core.index.roles import extension_of, stem_of


@dataclass(slots=True)
class Mentions:
    signals: defaultdict[str, defaultdict[int, float]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(float))
    )
    """By name, and then by file."""
    lines: defaultdict[int, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    """By file: the lines that are pointed at, and how surely."""


def find(store: Store, query: Query) -> Mentions:
    found = Mentions()
    _by_definition(store, query, found)
    _by_place(store, query, found)
    return found


def _by_definition(store: Store, query: Query, found: Mentions) -> None:
    definitions = store.defining(query.names)
    definers = Counter(name for name, _ in {(each.name, file) for file, each in definitions})
    counted = set[tuple[int, str]]()
    for file, each in definitions:
        share = query.names[each.name] / definers[each.name]
        owner = each.owner.rpartition(".")[2]
        if owner in query.names and each.kind != "value":
            share = query.names[each.name] / math.sqrt(definers[each.name])
            found.signals["member"][file] += 1 + ((owner, each.name) in query.members)
        found.lines[file][each.first] = share
        if (file, each.name) not in counted:
            counted.add((file, each.name))
            found.signals["value" if each.kind == "value" else "definition"][file] += share


def _by_place(store: Store, query: Query, found: Mentions) -> None:
    modules = [
        Place(tuple(map(str.lower, parts[:end])), "") for parts in query.modules for end in range(2, len(parts) + 1)
    ]
    places = [*query.places, *query.frames, *modules]
    stems = {part for place in places for part in place.parts[-2:]} | {name.lower() for name in query.names}
    files: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for file, path in store.named(stems):
        files[stem_of(path).lower()].append((file, path.lower()))
    for name, weight in query.names.items():
        for file, _ in (same := files.get(name.lower(), [])):
            found.signals["stem"][file] += weight / len(same)
    for signal, named in (("file", query.places), ("module", modules)):
        for place in named:
            for file, share in _meant(place, files):
                found.signals[signal][file] = max(found.signals[signal][file], share)
    depth = 0
    for frame in query.frames:
        meant = list(_meant(frame, files))
        for file, share in meant:
            found.signals["frame"][file] = max(found.signals["frame"][file], share / (1 + depth))
            found.signals["traced"][file] = share
            found.lines[file].setdefault(frame.line, 10 / (1 + depth))
        depth += bool(meant)


def _meant(place: Place, files: dict[str, list[tuple[int, str]]]) -> Iterator[tuple[int, float]]:
    """The files whose paths end most like it, each with its share of the mention."""
    wanted = _trimmed(place.parts, place.ending)
    likeness = {}
    for file, path in files.get(wanted[-1], []):
        if place.ending in ("", extension_of(path)):
            *folders, name = path.split("/")
            own = _trimmed((*folders, name.partition(".")[0]), extension_of(path))
            same = next((n for n, (a, b) in enumerate(zip(own[::-1], wanted[::-1], strict=False)) if a != b), None)
            # A name alone, under another folder, is a file of some other project.
            if same is None or same > 1:
                likeness[file] = min(len(own), len(wanted)) if same is None else same
    best = [file for file, alike in likeness.items() if alike == max(likeness.values())]
    return ((file, 1 / len(best)) for file in best)


def _trimmed(parts: tuple[str, ...], ending: str) -> tuple[str, ...]:
    """Without a last part such as `__init__`."""
    return parts[:-1] if len(parts) > 1 and stem_of(f"{'/'.join(parts)}.{ending}") != parts[-1] else parts
