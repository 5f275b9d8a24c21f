"""Looking at the project: list_files and read_file."""

import asyncio
from itertools import chain, islice
from pathlib import Path

from lca_core.environment.files.diffs import shown_lines
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import decode
from lca_core.environment.files.walk import glob_matcher, walk
from lca_core.protocol.errors import ToolError, WrongPathError
from lca_core.protocol.text import counted
from lca_core.storage import outputs
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome
from lca_core.tools.wrong_paths import with_nearest_paths

_EMPTY = "(The file is empty.)"
_MOST_ENTRIES = 5_000
_SIGNATURES = {
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"GIF8": "a GIF image",
    b"%PDF": "a PDF document",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip data",
    b"\x7fELF": "an ELF program",
    b"SQLite format": "an SQLite database",
}


class ListFiles(Arguments):
    path: str = "."
    recursive: bool | None = None
    glob: str = ""


@with_nearest_paths
async def _list(arguments: ListFiles, context: ToolContext) -> ToolOutcome:
    guard = context.workspace.guard
    top = guard.resolve(arguments.path)
    unsaved = [path for path, data in (await context.workspace.unsaved()).items() if data and top in path.parents]
    names = await asyncio.to_thread(_names, guard, top, arguments, unsaved)
    text = "\n".join(sorted(names[:_MOST_ENTRIES])) or "No files."
    if len(names) > _MOST_ENTRIES:
        text += f"\n[Only the {_MOST_ENTRIES:,} entries nearest the top are listed. Narrow the path or the glob.]"
    return ToolOutcome(text, counted(min(len(names), _MOST_ENTRIES), "entry", "entries"))


def _names(guard: PathGuard, top: Path, arguments: ListFiles, unsaved: list[Path]) -> list[str]:
    unwritten = [path for path in unsaved if not (path.exists() or guard.is_private(path))]
    if not (top.exists() or unwritten):
        raise WrongPathError(f"{arguments.path} does not exist.")
    if top.exists() and not top.is_dir():
        raise ToolError(f"{arguments.path} is a file; use read_file.")
    recursive = "/" in arguments.glob or (bool(arguments.glob) if arguments.recursive is None else arguments.recursive)
    names = chain(map(guard.relative, unwritten), (e.name + "/" * e.is_folder for e in walk(guard, top, recursive)))
    wanted = filter(glob_matcher(arguments.glob, guard.relative(top)), names) if arguments.glob else names
    return list(islice(wanted, _MOST_ENTRIES + 1))


class ReadFile(Arguments):
    path: str
    start_line: int | None = None
    end_line: int | None = None


@with_nearest_paths
async def _read(arguments: ReadFile, context: ToolContext) -> ToolOutcome:
    if arguments.path.startswith(outputs.HANDLE_PREFIX):
        return _excerpt(await asyncio.to_thread(outputs.read, arguments.path), arguments, context.output_limit)
    snapshot = await context.workspace.snapshot(arguments.path)
    if (data := snapshot.data) is None:
        raise WrongPathError(f"{arguments.path} does not exist.")
    if (file := decode(data)) is None:
        kind = next((f", {name}," for start, name in _SIGNATURES.items() if data.startswith(start)), "")
        return ToolOutcome(f"{arguments.path} is a binary file{kind} of {len(data):,} bytes.", "binary")
    context.workspace.note_seen(snapshot.path, data)
    return _excerpt(
        context.redactor.redact(file.plain, snapshot.path.name),
        arguments,
        context.output_limit,
        ", unsaved" if snapshot.unsaved else "",
    )


def _excerpt(text: str, arguments: ReadFile, room: int, remark: str = "") -> ToolOutcome:
    """Lines carry no numbers, which cost tokens and which small models copy into their edits."""
    lines = shown_lines(text)
    if not lines:
        return ToolOutcome(_EMPTY, "empty", preamble=_EMPTY)
    first = max(arguments.start_line or 1, 1)
    last = min(arguments.end_line, len(lines)) if arguments.end_line and arguments.end_line > 0 else len(lines)
    if first > last:
        raise ToolError(f"That range is empty: {arguments.path} has {counted(len(lines), 'line')}, numbered from 1.")
    wanted = lines[first - 1 : last]
    preamble = ""
    if len(wanted) < len(lines):
        preamble = f"[lines {first}-{last} of {len(lines)}]\n"
        text = preamble + "\n".join(wanted)
    if len(text) > room:
        head, tail = _fitting(wanted, room * 3 // 4), _fitting(wanted[::-1], room // 7)
        # A line too long to show is left to the clipping of any long result, whose handle reaches into lines.
        if head:
            gap = (
                f"[... lines {first + head}-{last - tail} of {len(lines)} left out. "
                f'For more: read_file(path="{arguments.path}", start_line={first + head}) ...]'
            )
            preamble = ""
            text = "\n".join([*wanted[:head], gap, *wanted[len(wanted) - tail :]])
    return ToolOutcome(text, counted(len(wanted), "line") + remark, preamble=preamble)


def _fitting(lines: list[str], room: int) -> int:
    for count, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return count
    return len(lines)


def _read_title(arguments: ReadFile) -> str:
    lines = f":{arguments.start_line or 1}-{arguments.end_line or ''}"
    return f"Read {arguments.path}{lines if arguments.start_line or arguments.end_line else ''}"


list_files = Tool(
    "list_files",
    "List a folder (default: the project root), without what git ignores. glob filters, e.g. *.py.",
    "read",
    ListFiles,
    lambda arguments: f"List {arguments.path or '.'} {arguments.glob}".rstrip(),
    _list,
)
read_file = Tool("read_file", "Read a text file, or a range of its lines.", "read", ReadFile, _read_title, _read)
