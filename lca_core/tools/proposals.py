"""How a tool proposes an edit, so that it is reviewed, joined with other edits of its file, and can be undone."""

import asyncio
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lca_core.environment.files import protected
from lca_core.environment.files.text import TextFile, with_ending
from lca_core.environment.files.workspace import FileSnapshot, Workspace
from lca_core.environment.secrets.copies import TextEdit
from lca_core.guards import placeholders
from lca_core.protocol.editor import Diff
from lca_core.tools.apply import apply_edit, apply_revised_edit, with_remark
from lca_core.tools.formatting import format_edit
from lca_core.tools.secret_edits import check_edit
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

    def edited(self, change: Callable[[str], str]) -> str:
        """Return the text after a change of what the model is shown, which for a notebook is its cells. It blocks."""
        from lca_core.environment.files import notebooks

        text = self.content().text
        notebook = notebooks.load(self.snapshot.path, text)
        return notebook.edit(change) if notebook else change(text)

    def rewritten(self, content: str) -> str:
        """Return the text that gives the file this whole content, in the file's own style. It blocks."""
        from lca_core.environment.files import editing, notebooks

        path = self.snapshot.path
        text = self.content().text
        if notebooks.is_notebook(path) and notebooks.is_cell_text(content):
            return (notebooks.load(path, text) or notebooks.Notebook.empty()).with_cells(content)
        return editing.rewrite(text, content)


class CheckedText(NamedTuple):
    text: str
    data: bytes
    dangers: list[str]
    """What it does to secrets that needs a person."""


async def open_for_edit(context: ToolContext, name: str) -> FileToEdit:
    """Read a file, which need not exist. Raises ToolError for a path that is off limits."""
    current = await context.workspace.snapshot(name)
    snapshot, planned = context.planned.get(current.path, (current, None))
    return FileToEdit(replace(snapshot, name=name), planned)


async def propose_content(context: ToolContext, file: FileToEdit, content: str) -> Action | ToolOutcome:
    """Propose a file's whole new content, in plain newlines. Its line endings and hidden secrets are put back."""
    (content,), restored = await restore_placeholders(context, file, content)
    new_text = await asyncio.to_thread(file.rewritten, content)
    return await propose_exact_text(context, file, new_text, restored)


async def restore_placeholders(context: ToolContext, file: FileToEdit, *texts: str) -> tuple[list[str], set[str]]:
    """Put the secrets back into texts for a file. Also return the secrets of the last text.

    Raises ToolError for a placeholder that is miscopied or unknown.
    """
    redactor = context.redactor
    current_text = file.content().plain

    def restore() -> tuple[list[str], set[str]]:
        # This teaches the redactor the file's secrets, also for a refusal that quotes the nearest lines.
        redactor.secrets_in(current_text, context.workspace.guard.relative(file.snapshot.path))
        results = [placeholders.restore(redactor, text, current_text) for text in texts]
        return [text for text, _ in results], results[-1][1]

    return await asyncio.to_thread(restore)


async def propose_exact_text(
    context: ToolContext, file: FileToEdit, new_text: str, restored: Collection[str] = ()
) -> Action | ToolOutcome:
    """Propose a file's text exactly as it is to be written. `restored` are the secrets that were put back into it."""
    before = file.snapshot
    name = context.workspace.guard.relative(before.path)
    if file.exists and new_text == file.content().text:
        return ToolOutcome(f"Nothing to change: {name} already reads that way.", "no change")
    checked = await check_text(context, file, new_text, restored)
    # Later edits of this review build on the unformatted text, which is the one that the model knows.
    formatted = await format_edit(context, before, checked.text, checked.data)
    unsaved_notes = ("Also saves your unsaved changes.",) if before.unsaved else ()
    return Action(
        run=with_remark(partial(apply_edit, context, before, formatted.data), formatted.remark),
        diff=Diff(name, None if before.data is None else before.text().plain, TextFile(formatted.text).plain),
        notes=(*unsaved_notes, *formatted.notes),
        danger=" ".join(filter(None, (protected_file_warning(context.workspace, before), *checked.dangers))),
        grant=Grant(GrantScope.EDITS),
        run_revised=with_remark(partial(apply_revised_edit, context, before, formatted.text), formatted.remark),
        edited_paths=(name,),
    )


async def check_text(context: ToolContext, file: FileToEdit, new_text: str, restored: Collection[str]) -> CheckedText:
    """Put a file's new text through the guards, and let later edits build on it. Raises ToolError."""
    from lca_core.environment.files import notebooks
    from lca_core.environment.files.elisions import refuse_elisions

    workspace = context.workspace
    before = file.snapshot
    old = file.content()
    if "\n" in new_text and "\n" not in old.plain:
        new_text = await asyncio.to_thread(_with_declared_ending, before.path, new_text)
    data = await asyncio.to_thread(old.encode, new_text)
    workspace.check_writable(before)
    new_plain = TextFile(new_text).plain
    if notebooks.is_notebook(before.path):
        await asyncio.to_thread(notebooks.refuse_damage, old.plain, new_plain)
    await asyncio.to_thread(refuse_elisions, old.plain, new_plain)
    edit = TextEdit(workspace.guard.relative(before.path), before.text().plain, new_plain)
    dangers = await asyncio.to_thread(check_edit, context, edit, restored)
    context.planned[before.path] = before, replace(old, text=new_text)
    return CheckedText(new_text, data, dangers)


def _with_declared_ending(path: Path, text: str) -> str:
    """Give the text of a file that has no line ending yet the one that the project declares."""
    from lca_core.environment.files.declarations import line_ending

    ending = line_ending(path)
    return with_ending(text, ending) if ending else text


def protected_file_warning(workspace: Workspace, file: FileSnapshot) -> str:
    # The path may be a link, and either the link or its target may be protected.
    path_as_written = Path(os.path.normpath(workspace.root / file.name))
    return protected_path_warning(workspace, [file.path, path_as_written])


def protected_path_warning(workspace: Workspace, paths: list[Path]) -> str:
    """Return a warning if one of the paths is a protected file, or else an empty string."""
    in_project = [path for path in paths if path.is_relative_to(workspace.root)]
    protected_path = protected.first_protected_path(workspace.guard, in_project)
    if not protected_path:
        return ""
    return f"{workspace.guard.relative(protected_path)} runs code later, outside the sandbox."
