"""How a tool proposes an edit, so that it is reviewed, joined with other edits of its file, and can be undone."""

import asyncio
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lca_core.environment.files import protected
from lca_core.environment.files.text import TextFile, with_ending
from lca_core.environment.files.workspace import FileSnapshot, Workspace
from lca_core.protocol.editor import Diff
from lca_core.tools.apply import apply_edit, apply_revised_edit
from lca_core.tools.tool import Action, Grant, GrantScope, ToolContext, ToolOutcome


@dataclass(frozen=True, slots=True)
class FileToEdit:
    snapshot: FileSnapshot
    planned: TextFile | None
    """Its text after the earlier edits of the same review, if there are any."""

    @property
    def exists(self) -> bool:
        return self.snapshot.data is not None or self.planned is not None

    def content(self) -> TextFile:
        """Return the text to build on, which is empty for a new file. Raises ToolError for a binary file."""
        return self.planned or self.snapshot.text()


async def open_for_edit(context: ToolContext, name: str) -> FileToEdit:
    """Read a file, which need not exist. Raises ToolError for a path that is off limits."""
    current = await context.workspace.snapshot(name)
    snapshot, planned = context.planned.get(current.path, (current, None))
    return FileToEdit(replace(snapshot, name=name), planned)


async def propose_content(context: ToolContext, file: FileToEdit, content: str) -> Action | ToolOutcome:
    """Propose a file's whole new content, in plain newlines. Its line endings and hidden secrets are put back."""
    from lca_core.environment.files import editing

    old = file.content()
    restored = context.redactor.restore(content, old.plain, file.snapshot.path.name)
    return await propose_exact_text(context, file, await asyncio.to_thread(editing.rewrite, old.text, restored))


async def propose_exact_text(context: ToolContext, file: FileToEdit, new_text: str) -> Action | ToolOutcome:
    """Propose a file's text exactly as it is to be written."""
    from lca_core.environment.files.elisions import refuse_elisions

    workspace = context.workspace
    before = file.snapshot
    old = file.content()
    name = workspace.guard.relative(before.path)
    if "\n" in new_text and "\n" not in old.plain:
        new_text = await asyncio.to_thread(_with_declared_ending, before.path, new_text)
    data = await asyncio.to_thread(old.encode, new_text)
    if file.exists and new_text == old.text:
        return ToolOutcome(f"Nothing to change: {name} already reads that way.", "no change")
    workspace.check_writable(before)
    new_plain = TextFile(new_text).plain
    await asyncio.to_thread(refuse_elisions, old.plain, new_plain)
    context.planned[before.path] = before, replace(old, text=new_text)
    return Action(
        run=partial(apply_edit, context, before, data),
        diff=Diff(name, None if before.data is None else before.text().plain, new_plain),
        notes=("Also saves your unsaved changes.",) if before.unsaved else (),
        danger=_danger_of_edit(workspace, before),
        grant=Grant(GrantScope.EDITS),
        run_revised=partial(apply_revised_edit, context, before, new_text),
    )


def _with_declared_ending(path: Path, text: str) -> str:
    """Give the text of a file that has no line ending yet the one that the project declares."""
    from lca_core.environment.files.declarations import line_ending

    ending = line_ending(path)
    return with_ending(text, ending) if ending else text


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
