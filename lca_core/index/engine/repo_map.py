"""The files and symbols that the rest of the source refers to most."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable

from lca_core.index.engine.store import Store
from lca_core.index.roles import LANGUAGES, extension_of, stem_of

_MOST_DEFINERS = 10
_MOST_SYMBOLS = 8
_MOST_LANGUAGES, _LEAST_SHARE = 4, 0.05


def languages(store: Store) -> list[str]:
    """The most used first."""
    names = store.db.execute("SELECT name FROM files JOIN words ON file = id")
    counts = Counter(LANGUAGES[extension_of(name)] for (name,) in names)
    return [name for name, count in counts.most_common(_MOST_LANGUAGES) if count >= _LEAST_SHARE * counts.total()]


def lines(store: Store, room: int, wanted: Callable[[str], bool]) -> list[str]:
    """A line for each file, in the order of their paths. Together they take at most `room` characters."""
    paths = dict(store.db.execute("SELECT id, folder || name FROM files JOIN words ON file = id"))
    uses = _uses(store, paths)
    weights = {file: sum(math.sqrt(n) for _, n in counts.most_common(_MOST_SYMBOLS)) for file, counts in uses.items()}
    made = []
    for file in sorted(paths, key=lambda file: (-weights.get(file, 0), paths[file].count("/"), paths[file])):
        if not wanted(paths[file]):
            continue
        counts = uses.get(file, Counter())
        is_go = extension_of(paths[file]) == "go"
        names = sorted(_offered(store, file), key=lambda n: (is_go and n[0].islower(), -counts[n]))[:_MOST_SYMBOLS]
        line = paths[file] + ": " * bool(names) + ", ".join(names)
        if (room := room - len(line) - 1) < 0:
            break
        made.append(line)
    return sorted(made)


# What belongs to a type is reached through it, and is too often a common word. A Lua module's table is no type,
# and in Go the exported methods are what a file offers.
_OFFERED = (
    "SELECT file, name FROM definitions AS own WHERE kind != 'value' AND name NOT GLOB '[_#~]*' AND (NOT EXISTS "
    "(SELECT 1 FROM definitions WHERE name = own.owner AND kind = 'type' AND own.kind = 'function' AND file = own.file)"
    " OR (name GLOB '[A-Z]*' AND EXISTS (SELECT 1 FROM files WHERE id = own.file AND files.name GLOB '*.go')))"
)


def _offered(store: Store, file: int) -> list[str]:
    return list(dict.fromkeys(name for _, name in store.db.execute(f"{_OFFERED} AND file = ?", (file,))))


def _uses(store: Store, paths: dict[int, str]) -> dict[int, Counter[str]]:
    """By file and name, how many other files refer to it. One does if it has the name, and says where it is from."""
    definers: defaultdict[str, set[int]] = defaultdict(set)
    chosen = f"{_OFFERED} AND file IN (SELECT value FROM json_each(?))"
    for file, name in store.db.execute(chosen, (json.dumps(list(paths)),)):
        definers[name].add(file)
    places = {file: (path.rpartition("/")[0], stem_of(path)) for file, path in paths.items()}
    uses: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for user, listed in store.db.execute("SELECT file, words FROM words"):
        written, words = set(listed.split()), set(listed.replace("(", "").split())
        for name in words & definers.keys():
            if user in definers[name] or len(definers[name]) > _MOST_DEFINERS:
                continue
            distinct = not name.islower() or "_" in name
            for file in definers[name] if distinct or f"{name}(" in written else ():
                folder, stem = places[file]
                near = folder == places[user][0] or folder.rpartition("/")[2] in words
                if (stem in words and (stem != name or stem in written)) or (
                    near and distinct and len(definers[name]) == 1
                ):
                    uses[file][name] += 1
    return uses
