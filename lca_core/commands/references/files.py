"""@Files, @Folders and @Code."""

import asyncio
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lca_core.commands.references import sources
from lca_core.commands.references.kind import Found, Kind, Part
from lca_core.commands.references.scope import Scope
from lca_core.config.letter_case import name_on_disk
from lca_core.environment.files.diffs import shown_lines
from lca_core.environment.files.text import decode
from lca_core.environment.files.walk import walk
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.text import counted

_MOST_ENTRIES = 5_000
_MOST_READ = 300


async def _file(argument: str, scope: Scope) -> Found:
    name, span = sources.path_and_range(argument, scope)
    if scope.workspace.guard.resolve(name).is_dir():
        return await _folder(argument, scope)
    source = await sources.read(name, scope)
    language, remark = sources.language_of(source.name), ", unsaved" * source.unsaved
    if span is None:
        summary = counted(len(source.lines), "line") + remark
        text = source.text or "(The file is empty.)"
        return Found(source.name, text, summary, language, whole=(source.path, source.data), path=source.name)
    first, last = source.within(span)
    text = "\n".join(source.lines[first - 1 : last])
    return Found(
        sources.located(source.name, first, last),
        text,
        counted(last - first + 1, "line") + remark,
        language,
        path=source.name,
    )


async def _folder(argument: str, scope: Scope) -> Found:
    guard = scope.workspace.guard
    if not (top := guard.resolve(name_on_disk(guard.root, argument))).is_dir():
        raise UsageError(f"{argument} is not a folder.", "Paths are relative to the project's root.")
    entries = await asyncio.to_thread(lambda: list(islice(walk(guard, top, recursive=True), _MOST_ENTRIES + 1)))
    tree = sorted(entry.name + "/" * entry.is_folder for entry in entries[:_MOST_ENTRIES])
    if len(entries) > _MOST_ENTRIES:
        tree.insert(0, f"[Cut: only the {_MOST_ENTRIES:,} entries nearest the top are listed.]")
    names = [entry.name for entry in entries[:_MOST_ENTRIES] if not entry.is_folder and not entry.is_link]
    parts, unreadable = await _parts(names, scope)
    title = f"{guard.relative(top)}/"
    return Found(title, "\n".join(tree) or "No files.", "", "markdown", parts=parts, files=len(names) - unreadable)


async def _parts(names: list[str], scope: Scope) -> tuple[tuple[Part, ...], int]:
    """Those nearest the top that may fit, and the number that turned out to be no text."""
    parts: list[Part] = []
    room, unreadable = scope.room, 0
    for name in names:
        if len(parts) + unreadable == _MOST_READ:
            break
        try:
            if (scope.workspace.root / name).stat().st_size > room:
                continue
            source = await sources.read(name, scope)
        except (LcaError, OSError):
            unreadable += 1
            continue
        text = "\n\n" + sources.fenced(source.name + " (unsaved)" * source.unsaved, source.text, name)
        parts.append(Part(text, (source.path, source.data)))
        room -= len(text)
    return tuple(parts), unreadable


async def _code(_: str, scope: Scope) -> Found:
    if not (selection := scope.focus.selection):
        raise UsageError("Nothing is selected.", "Select lines in the editor first, or use @Files(path:from-to).")
    name, text, first, last = "Selection", selection.text, selection.first, selection.last
    if selection.path:
        guard = scope.workspace.guard
        name = guard.relative(guard.resolve(selection.path))
        with suppress(UsageError):  # It has not been written yet.
            source = await sources.read(name, scope)
            if (file := decode(source.data)) and "\n".join(shown_lines(file.plain)[first - 1 : last]) == text:
                text = "\n".join(source.lines[first - 1 : last])
        text = scope.redactor.redact(text, Path(name).name)
    language = scope.focus.language or sources.language_of(name)
    return Found(sources.located(name, first, last), text, language=language, path=name * bool(selection.path))


FILES = Kind("Files", "path[:from-to]", "A file, or some of its lines", _file, "files")
FOLDERS = Kind("Folders", "path", "A folder's tree and files", _folder, "folders")
CODE = Kind("Code", "", "The selection", _code)
