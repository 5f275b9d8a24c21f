"""Changing the project's files: write_file, replace_in_file and delete_file."""

import asyncio
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from lca_core.environment.files import deletion, protected
from lca_core.environment.files.text import TextFile
from lca_core.environment.files.workspace import FileSnapshot, Workspace
from lca_core.protocol.editor import Diff
from lca_core.protocol.errors import ToolError, WrongPathError
from lca_core.protocol.events import ChangedFile
from lca_core.protocol.text import counted
from lca_core.tools.apply import apply_edit, apply_revised_edit
from lca_core.tools.tool import Action, Arguments, Grant, GrantScope, Tool, ToolContext, ToolOutcome
from lca_core.tools.wrong_paths import with_nearest_paths

_MAX_LISTED_FILES = 12


class WriteFile(Arguments):
    path: str
    content: str


@with_nearest_paths
async def _prepare_write(arguments: WriteFile, context: ToolContext) -> Action | ToolOutcome:
    from lca_core.environment.files import editing

    before, planned = await _read_for_edit(context, arguments.path)
    if arguments.path.endswith("/"):
        raise ToolError("That path names a folder. Folders are made as needed when a file is written in them.")
    context.workspace.check_seen(before, "written")
    file = planned or before.text()
    content = context.redactor.restore(arguments.content, file.plain, before.path.name)
    new_text = await asyncio.to_thread(editing.rewrite, file.text, content)
    return await _propose_edit(context, before, file, new_text)


class ReplaceInFile(Arguments):
    path: str
    search: str
    replace: str


@with_nearest_paths
async def _prepare_replace(arguments: ReplaceInFile, context: ToolContext) -> Action | ToolOutcome:
    from lca_core.environment.files import editing

    before, planned = await _read_for_edit(context, arguments.path)
    if before.data is None and not planned:
        raise WrongPathError(f"{arguments.path} does not exist. write_file makes a file.")
    file = planned or before.text()
    # This teaches the redactor the file's secrets, because a refusal may quote the nearest lines.
    context.redactor.redact(file.plain, before.path.name)
    search = context.redactor.restore(arguments.search, file.plain, before.path.name)
    replacement = context.redactor.restore(arguments.replace, file.plain, before.path.name)
    new_text = await asyncio.to_thread(editing.replace_block, file.text, search, replacement)
    return await _propose_edit(context, before, file, new_text)


async def _read_for_edit(context: ToolContext, name: str) -> tuple[FileSnapshot, TextFile | None]:
    """Return the file, and its text after the earlier edits of the same review, if there are any."""
    current = await context.workspace.snapshot(name)
    before, planned = context.planned.get(current.path, (current, None))
    return replace(before, name=name), planned


async def _propose_edit(
    context: ToolContext, before: FileSnapshot, file: TextFile, new_text: str
) -> Action | ToolOutcome:
    from lca_core.environment.files.elisions import refuse_elisions

    workspace = context.workspace
    name = workspace.guard.relative(before.path)
    data = file.encode(new_text)
    exists = before.data is not None or before.path in context.planned
    if exists and new_text == file.text:
        return ToolOutcome(f"Nothing to change: {name} already reads that way.", "no change")
    workspace.check_writable(before)
    new_plain = TextFile(new_text).plain
    await asyncio.to_thread(refuse_elisions, file.plain, new_plain)
    context.planned[before.path] = before, replace(file, text=new_text)
    return Action(
        run=partial(apply_edit, context, before, data),
        diff=Diff(name, None if before.data is None else before.text().plain, new_plain),
        notes=("Also saves your unsaved changes.",) if before.unsaved else (),
        danger=_danger_of_edit(workspace, before),
        grant=Grant(GrantScope.EDITS),
        run_revised=partial(apply_revised_edit, context, before, new_text),
    )


def _danger_of_edit(workspace: Workspace, file: FileSnapshot) -> str:
    # The path may be a link, and either the link or its target may be protected.
    path_as_written = Path(os.path.normpath(workspace.root / file.name))
    return protected_path_warning(workspace, [file.path, path_as_written])


def protected_path_warning(workspace: Workspace, paths: list[Path]) -> str:
    """Return a warning if one of the paths is a protected file, or else an empty string."""
    in_project = [path for path in paths if path.is_relative_to(workspace.root)]
    protected_path = protected.first_protected_path(workspace.root, in_project)
    if not protected_path:
        return ""
    return f"{workspace.guard.relative(protected_path)} runs code later, outside the sandbox."


class DeleteFile(Arguments):
    path: str


@with_nearest_paths
async def _prepare_delete(arguments: DeleteFile, context: ToolContext) -> Action:
    workspace = context.workspace
    target = await asyncio.to_thread(deletion.plan_deletion, workspace.guard, arguments.path)
    name = workspace.guard.relative(target.path)
    if target.can_be_undone and not target.is_folder and not target.path.is_symlink():
        workspace.check_seen(await workspace.snapshot(name), "deleted")
    files = sorted(target.files)
    summary = counted(len(files), "file") if target.is_folder else ""

    async def run() -> ToolOutcome:
        try:
            await asyncio.to_thread(deletion.delete, workspace.guard, workspace.recorder, arguments.path, target)
        finally:
            await workspace.editor.files_changed()
        return ToolOutcome(f"Deleted {name}.", summary, detail="", files=(ChangedFile(path=name, change="deleted"),))

    unsaved = [path for path in await workspace.editor.unsaved_paths() if path.is_relative_to(target.path)]
    notes = [f"{workspace.guard.relative(path)} has unsaved changes; its buffer stays open." for path in unsaved]
    if not target.can_be_undone:
        notes.append("It is too large to keep, so this cannot be undone.")
    return Action(
        run=run,
        detail=_describe_folder(name, files) if target.is_folder else name,
        notes=tuple(notes),
        danger=protected_path_warning(workspace, [target.path, *(workspace.root / file for file in files)]),
        grant=Grant(GrantScope.DELETES),
    )


def _describe_folder(name: str, files: list[str]) -> str:
    lines = [f"The folder {name}/, with {counted(len(files), 'file')}"]
    lines += [f"  {file}" for file in files[:_MAX_LISTED_FILES]]
    if len(files) > _MAX_LISTED_FILES:
        lines.append(f"  and {len(files) - _MAX_LISTED_FILES:,} more")
    return "\n".join(lines)


write_file = Tool(
    name="write_file",
    description="Create a file, or replace all of its content.",
    effect="write",
    arguments=WriteFile,
    title=lambda arguments: f"Write {arguments.path}",
    prepare=_prepare_write,
)
replace_in_file = Tool(
    name="replace_in_file",
    description="Replace one piece of a file. Copy search exactly from the file, with enough lines to match only once.",
    effect="write",
    arguments=ReplaceInFile,
    title=lambda arguments: f"Edit {arguments.path}",
    prepare=_prepare_replace,
)
delete_file = Tool(
    name="delete_file",
    description="Delete a file or folder.",
    effect="delete",
    arguments=DeleteFile,
    title=lambda arguments: f"Delete {arguments.path}",
    prepare=_prepare_delete,
)
