"""@Files, @Folders, @Code and @Codebase, which attach text from the project's files."""

import asyncio
import re
from contextlib import suppress
from itertools import islice

from lca_core.commands.references import sources
from lca_core.commands.references.kind import FileBlock, ReferenceContent, ReferenceKind
from lca_core.commands.references.scope import ReferenceScope
from lca_core.config.letter_case import name_on_disk
from lca_core.environment.files.diffs import diff_lines
from lca_core.environment.files.walk import walk
from lca_core.index import excerpts
from lca_core.llm.routing import PrivacyRules
from lca_core.protocol.editor import Selection
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.text import counted

_MAX_TREE_ENTRIES = 5_000
_MAX_FILES_READ = 300
_MAX_CODEBASE_CHARACTERS = 12_000
_BARE_CODEBASE_REFERENCE = re.compile(r"@codebase\b(?:\(\s*\))?", re.IGNORECASE)


async def _load_file(argument: str, scope: ReferenceScope) -> ReferenceContent:
    name, line_range = sources.parse_path_and_range(argument, scope)
    if scope.workspace.guard.resolve(name).is_dir():
        return await _load_folder(argument, scope)
    source = await sources.read(name, scope, as_cells=line_range is None)  # A range is of the editor's lines.
    language = sources.guess_language(source.name)
    unsaved_note = ", unsaved" if source.unsaved else ""
    if line_range is None:
        return ReferenceContent(
            title=source.name,
            text=source.text or "(The file is empty.)",
            summary=counted(len(source.lines), "line") + unsaved_note,
            language=language,
            whole_file=(source.path, source.data),
            path=source.name,
        )
    first, last = source.clamp_range(line_range)
    return ReferenceContent(
        title=sources.format_location(source.name, first, last),
        text="\n".join(source.lines[first - 1 : last]),
        summary=counted(last - first + 1, "line") + unsaved_note,
        language=language,
        path=source.name,
    )


async def _load_folder(argument: str, scope: ReferenceScope) -> ReferenceContent:
    guard = scope.workspace.guard
    top = guard.resolve(name_on_disk(guard.root, argument))
    if not top.is_dir():
        raise UsageError(f"{argument} is not a folder.", "Paths are relative to the project's root.")
    entries = await asyncio.to_thread(lambda: list(islice(walk(guard, top, recursive=True), _MAX_TREE_ENTRIES + 1)))
    listed = entries[:_MAX_TREE_ENTRIES]
    tree = sorted(f"{entry.name}/" if entry.is_folder else entry.name for entry in listed)
    if len(entries) > _MAX_TREE_ENTRIES:
        tree.insert(0, f"[Cut: only the {_MAX_TREE_ENTRIES:,} entries nearest the top are listed.]")
    names = [entry.name for entry in listed if not entry.is_folder and not entry.is_link]
    blocks, unreadable_count = await read_file_blocks(names, scope)
    return ReferenceContent(
        title=f"{guard.relative(top)}/",
        text="\n".join(tree) or "No files.",
        language="markdown",
        file_blocks=tuple(blocks),
        file_count=len(names) - unreadable_count,
    )


async def read_file_blocks(names: list[str], scope: ReferenceScope) -> tuple[list[FileBlock], int]:
    """Read, in order, the files that may fit. Also return how many could not be read as text."""
    blocks: list[FileBlock] = []
    remaining = scope.max_characters
    unreadable_count = 0
    unsaved = set(await scope.workspace.editor.unsaved_paths())
    for name in names:
        if len(blocks) + unreadable_count == _MAX_FILES_READ:
            break
        path = scope.workspace.root / name
        try:
            if path not in unsaved and path.stat().st_size > remaining:
                continue
            source = await sources.read(name, scope, as_cells=True)
        except (LcaError, OSError):
            unreadable_count += 1
            continue
        if source.unsaved and len(source.text) > remaining:
            continue
        heading = f"{source.name} (unsaved)" if source.unsaved else source.name
        text = "\n\n" + sources.code_block(heading, source.text, sources.guess_language(name))
        blocks.append(FileBlock(text, (source.path, source.data)))
        remaining -= len(text)
    return blocks, unreadable_count


async def _load_selection(_: str, scope: ReferenceScope) -> ReferenceContent:
    selection = scope.focus.selection
    if not selection:
        raise UsageError("Nothing is selected.", "Select lines in the editor first, or use @Files(path:from-to).")
    name = "Selection"
    text = selection.text
    if selection.path:
        guard = scope.workspace.guard
        name = guard.relative(guard.resolve(selection.path))
        text = await _redact_selection(selection, name, scope)
    return ReferenceContent(
        title=sources.format_location(name, selection.first, selection.last),
        text=text,
        language=scope.focus.language or sources.guess_language(name),
        path=name if selection.path else "",
    )


async def _redact_selection(selection: Selection, name: str, scope: ReferenceScope) -> str:
    """Redact the selected lines as a part of their whole file, if the file still has them."""
    text = selection.text
    selected = slice(selection.first - 1, selection.last)
    with suppress(UsageError):  # The file has not been written yet.
        source = await sources.read(name, scope)
        if "\n".join(diff_lines(source.unredacted_text)[selected]) == text:
            text = "\n".join(source.lines[selected])
    return scope.redactor.redact(text, name)


async def _load_codebase(argument: str, scope: ReferenceScope) -> ReferenceContent:
    query = argument or _BARE_CODEBASE_REFERENCE.sub("", scope.message)
    if not re.search(r"\w", query):
        raise UsageError("there is nothing to search for.", "Add a question, or write @Codebase(words).")
    limit = min(scope.max_characters, _MAX_CODEBASE_CHARACTERS)
    # Nothing is withheld: as for any attachment, the rules of the files that are found choose the model.
    privacy = PrivacyRules(scope.pinned_file())
    results = await excerpts.find(scope.codebase(), scope.workspace, scope.redactor, query, limit, privacy)
    for path in results.shown:
        scope.on_file(path)
    return ReferenceContent(f"Codebase {argument}".strip(), results.text, counted(results.files, "file"), "markdown")


FILES = ReferenceKind(
    name="Files",
    argument="path[:from-to]",
    description="A file, or some of its lines",
    load=_load_file,
    completes="files",
)
FOLDERS = ReferenceKind(
    name="Folders", argument="path", description="A folder's tree and files", load=_load_folder, completes="folders"
)
CODE = ReferenceKind(name="Code", argument="", description="The selection", load=_load_selection)
CODEBASE = ReferenceKind(
    name="Codebase",
    argument="[query]",
    description="The code that best fits the message, or the query",
    load=_load_codebase,
)
