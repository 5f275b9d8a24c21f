"""List the files and symbols that the rest of the source refers to most."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from lca_core.index.engine.store import JSON_LIST, IndexStore
from lca_core.index.roles import LANGUAGES, Role, extension_of, stem_of

_MAX_DEFINING_FILES = 10
_MAX_SYMBOLS_PER_FILE = 8
_MAX_LANGUAGES = 4
_MIN_LANGUAGE_SHARE = 0.05
# What belongs to a type is reached through it, and is too often a common word. A Lua module's table is no type,
# and in Go the exported methods are a file's interface.
_PUBLIC_NAMES = (
    "SELECT file, name FROM definitions AS own WHERE kind != 'value' AND name NOT GLOB '[_#~]*' AND (NOT EXISTS "
    "(SELECT 1 FROM definitions WHERE name = own.owner AND kind = 'type' AND own.kind = 'function' AND file = own.file)"
    " OR (name GLOB '[A-Z]*' AND EXISTS (SELECT 1 FROM files WHERE id = own.file AND files.name GLOB '*.go')))"
)


def source_files(store: IndexStore, roles: Mapping[int, Role]) -> dict[int, str]:
    """Return the paths of the project's own source files by their ids."""
    rows = store.db.execute("SELECT id, folder || name FROM files JOIN words ON file = id")
    return {file: path for file, path in rows if roles[file] == "source"}


def languages(paths: dict[int, str]) -> list[str]:
    """List the main languages of the source, the most used first."""
    counts = Counter(LANGUAGES[extension_of(path)] for path in paths.values())
    min_count = _MIN_LANGUAGE_SHARE * counts.total()
    return [language for language, count in counts.most_common(_MAX_LANGUAGES) if count >= min_count]


def lines(store: IndexStore, paths: dict[int, str], max_characters: int, is_wanted: Callable[[str], bool]) -> list[str]:
    """Return a line for each of the most used files that fit, in the order of their paths."""
    references = _count_references(store, paths)

    def importance(file: int) -> tuple[float, int, str]:
        weight = sum(math.sqrt(count) for _, count in references[file].most_common(_MAX_SYMBOLS_PER_FILE))
        return -weight, paths[file].count("/"), paths[file]

    chosen = []
    size = 0
    for file in sorted(paths, key=importance):
        if not is_wanted(paths[file]):
            continue
        line = _describe_file(store, file, paths[file], references[file])
        size += len(line) + 1
        if size > max_characters:
            break
        chosen.append(line)
    return sorted(chosen)


def _describe_file(store: IndexStore, file: int, path: str, references: Counter[str]) -> str:
    rows = store.db.execute(f"{_PUBLIC_NAMES} AND file = ?", (file,))
    names = list(dict.fromkeys(name for _, name in rows))
    if not names:
        return path
    names.sort(key=lambda name: -references[name])
    if extension_of(path) == "go":
        names.sort(key=lambda name: name[0].islower())  # The exported ones first.
    return f"{path}: {', '.join(names[:_MAX_SYMBOLS_PER_FILE])}"


def _count_references(store: IndexStore, paths: dict[int, str]) -> defaultdict[int, Counter[str]]:
    """Count, by file and name, the other files that refer to it.

    A file does if it has the name, and also shows where that comes from: it names the module, or is near it.
    """
    defining_files: defaultdict[str, set[int]] = defaultdict(set)
    for file, name in store.db.execute(f"{_PUBLIC_NAMES} AND file IN {JSON_LIST}", (json.dumps(list(paths)),)):
        defining_files[name].add(file)
    folders = {file: path.rpartition("/")[0] for file, path in paths.items()}
    stems = {file: stem_of(path) for file, path in paths.items()}
    references: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for user, identifiers in store.db.execute("SELECT file, words FROM words"):
        if user not in paths:
            continue
        as_written = set(identifiers.split())
        names = set(identifiers.replace("(", "").split())
        for name in names & defining_files.keys():
            candidates = defining_files[name]
            if user in candidates or len(candidates) > _MAX_DEFINING_FILES:
                continue
            # A plain lower-case word counts only where it is called.
            is_distinctive = not name.islower() or "_" in name
            if not is_distinctive and f"{name}(" not in as_written:
                continue
            for file in candidates:
                stem = stems[file]
                names_module = stem in as_written if stem == name else stem in names
                is_near = folders[file] == folders[user] or folders[file].rpartition("/")[2] in names
                if names_module or (is_near and is_distinctive and len(candidates) == 1):
                    references[file][name] += 1
    return references
