"""Changing the project's files: write_file, replace_in_file and delete_file."""

import asyncio
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from lca_core.environment.files import deletion, protected
from lca_core.environment.files.text import TextFile
from lca_core.environment.files.workspace import Snapshot, Workspace
from lca_core.protocol.editor import Diff
from lca_core.protocol.errors import ToolError, WrongPathError
from lca_core.protocol.events import ChangedFile
from lca_core.protocol.text import counted
from lca_core.tools.apply import apply_edit, apply_revised_edit
from lca_core.tools.tool import Action, Arguments, Grant, GrantScope, Tool, ToolContext, ToolOutcome
from lca_core.tools.wrong_paths import with_nearest_paths

_NAMES_SHOWN = 12


class WriteFile(Arguments):
    path: str
    content: str


async def _snapshot(context: ToolContext, name: str) -> tuple[Snapshot, TextFile | None]:
    """The file, and its text after the earlier edits of the same review, if there are any."""
    now = await context.workspace.snapshot(name)
    before, planned = context.planned.get(now.path, (now, None))
    return replace(before, name=name), planned


@with_nearest_paths
async def _write(arguments: WriteFile, context: ToolContext) -> Action | ToolOutcome:
    from lca_core.environment.files import editing

    before, planned = await _snapshot(context, arguments.path)
    if arguments.path.endswith("/"):
        raise ToolError("That path names a folder. Folders are made as needed when a file is written in them.")
    context.workspace.check_seen(before, "written")
    file = planned or before.text()
    content = context.redactor.restore(arguments.content, file.plain, before.path.name)
    return await _change(context, before, file, await asyncio.to_thread(editing.rewrite, file.text, content))


class ReplaceInFile(Arguments):
    path: str
    search: str
    replace: str


@with_nearest_paths
async def _replace(arguments: ReplaceInFile, context: ToolContext) -> Action | ToolOutcome:
    from lca_core.environment.files import editing

    before, planned = await _snapshot(context, arguments.path)
    if before.data is None and not planned:
        raise WrongPathError(f"{arguments.path} does not exist. write_file makes a file.")
    file = planned or before.text()
    # This also teaches the redactor the file's secrets, which a refusal's nearest lines may hold.
    context.redactor.redact(file.plain, before.path.name)
    blocks = [context.redactor.restore(b, file.plain, before.path.name) for b in (arguments.search, arguments.replace)]
    text = await asyncio.to_thread(editing.replace_block, file.text, *blocks)
    return await _change(context, before, file, text)


async def _change(context: ToolContext, before: Snapshot, file: TextFile, text: str) -> Action | ToolOutcome:
    from lca_core.environment.files.elisions import refuse_elisions

    workspace = context.workspace
    name = workspace.guard.relative(before.path)
    data = file.encode(text)
    if text == file.text and (before.data is not None or before.path in context.planned):
        return ToolOutcome(f"Nothing to change: {name} already reads that way.", "no change")
    workspace.check_writable(before)
    await asyncio.to_thread(refuse_elisions, file.plain, TextFile(text).plain)
    context.planned[before.path] = before, replace(file, text=text)
    return Action(
        partial(apply_edit, context, before, data),
        diff=Diff(name, None if before.data is None else before.text().plain, TextFile(text).plain),
        notes=("Also saves your unsaved changes.",) if before.unsaved else (),
        danger=danger_of(workspace, _spellings(workspace, before)),
        grant=Grant(GrantScope.EDITS),
        run_revised=partial(apply_revised_edit, context, before, text),
    )


def _spellings(workspace: Workspace, file: Snapshot) -> list[Path]:
    return [file.path, Path(os.path.normpath(workspace.root / file.name))]


def danger_of(workspace: Workspace, paths: list[Path]) -> str:
    root = workspace.root
    found = protected.first_that_runs_later(root, [path for path in paths if path.is_relative_to(root)])
    return f"{workspace.guard.relative(found)} runs code later, outside the sandbox." if found else ""


class DeleteFile(Arguments):
    path: str


@with_nearest_paths
async def _delete(arguments: DeleteFile, context: ToolContext) -> Action:
    workspace = context.workspace
    doomed = await asyncio.to_thread(deletion.survey, workspace.guard, arguments.path)
    name = workspace.guard.relative(doomed.path)
    if doomed.can_be_undone and not (doomed.is_folder or doomed.path.is_symlink()):
        workspace.check_seen(await workspace.snapshot(name), "deleted")
    files = sorted(doomed.files)
    summary = counted(len(files), "file") if doomed.is_folder else ""

    async def run() -> ToolOutcome:
        try:
            await asyncio.to_thread(deletion.delete, workspace.guard, workspace.recorder, arguments.path, doomed)
        finally:
            await workspace.editor.files_changed()
        return ToolOutcome(f"Deleted {name}.", summary, "", files=(ChangedFile(path=name, change="deleted"),))

    detail = [name]
    if doomed.is_folder:
        more = [f"  and {len(files) - _NAMES_SHOWN:,} more"] if len(files) > _NAMES_SHOWN else []
        detail = [f"The folder {name}/, with {summary}", *(f"  {file}" for file in files[:_NAMES_SHOWN]), *more]
    unsaved = [path for path in await workspace.editor.unsaved_paths() if path.is_relative_to(doomed.path)]
    notes = tuple(f"{workspace.guard.relative(path)} has unsaved changes; its buffer stays open." for path in unsaved)
    notes += () if doomed.can_be_undone else ("It is too large to keep, so this cannot be undone.",)
    danger = danger_of(workspace, [doomed.path, *(workspace.root / file for file in files)])
    return Action(run, "\n".join(detail), notes=notes, danger=danger, grant=Grant(GrantScope.DELETES))


write_file = Tool(
    "write_file",
    "Create a file, or replace all of its content.",
    "write",
    WriteFile,
    lambda arguments: f"Write {arguments.path}",
    _write,
)
replace_in_file = Tool(
    "replace_in_file",
    "Replace one piece of a file. Copy search exactly from the file, with enough lines to match only once.",
    "write",
    ReplaceInFile,
    lambda arguments: f"Edit {arguments.path}",
    _replace,
)
delete_file = Tool(
    "delete_file",
    "Delete a file or folder.",
    "delete",
    DeleteFile,
    lambda arguments: f"Delete {arguments.path}",
    _delete,
)
