"""From a message's text to its attachments."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.commands.paths import check_not_hidden
from lca_core.commands.references import fitting, sources, syntax
from lca_core.commands.references.files import FILES
from lca_core.commands.references.kind import ReferenceContent, ReferenceKind
from lca_core.commands.references.kinds import KINDS
from lca_core.commands.references.scope import ReferenceScope
from lca_core.config.letter_case import name_on_disk
from lca_core.config.unicode_form import form_on_disk
from lca_core.environment.files.diffs import files_in_diff
from lca_core.protocol.errors import LcaError, UsageError, describe_error
from lca_core.protocol.messages import Attachment
from lca_core.protocol.text import fix_surrogates

_MAX_REFERENCES = 50


@dataclass(frozen=True, slots=True)
class Reference:
    text: str
    """As the user wrote it, for error messages. Empty if the user did not write it."""
    kind: ReferenceKind
    argument: str


async def parse_references(text: str, scope: ReferenceScope) -> list[Reference]:
    """Return the references in a message, in order and without repeats. Raises UsageError."""
    references: dict[tuple[str, str], Reference] = {}
    unsaved = {str(path) for path in await scope.workspace.editor.unsaved_paths()}
    for mention in syntax.mentions(text, KINDS):
        reference = _to_reference(mention, scope, unsaved)
        if reference:
            references.setdefault((reference.kind.name, reference.argument), reference)
        if len(references) > _MAX_REFERENCES:
            raise UsageError(
                f"A message takes at most {_MAX_REFERENCES} references, so nothing was sent.", "Try @Folders(path)."
            )
    return list(references.values())


def _to_reference(mention: syntax.Mention, scope: ReferenceScope, unsaved: set[str]) -> Reference | None:
    """Return None if the mention is ordinary text. Raises UsageError if a kind is used wrongly."""
    word = mention.words[-1]
    kind = KINDS.get(word.lower())
    argument = mention.argument
    if not kind or (kind.needs_argument and argument is None):
        for path in mention.words:
            if _is_existing_path(path, scope, unsaved):
                return Reference(f"@{path}", FILES, path)
    if not kind:
        return None
    text = f"@{word}" if argument is None else mention.written
    if (kind.needs_argument and not argument) or (argument and not kind.argument):
        raise UsageError(f"{text} should be {kind.usage}, so nothing was sent.", syntax.SEND_AS_TEXT_HINT)
    return Reference(text, kind, argument or "")


def _is_existing_path(word: str, scope: ReferenceScope, unsaved: set[str]) -> bool:
    if not re.search(r"\w", word) or "\0" in word:
        return False
    root = scope.workspace.root
    without_range, _ = sources.split_range(word)
    for name in (word, without_range):
        # A plain word, such as @Test, is too likely to be something else, so its letter case must be exact.
        if re.search(r"[./]\w", name):
            name = name_on_disk(root, name)
        path = form_on_disk(root / (os.path.expanduser(name) if name.startswith("~/") else name))
        # In a web project, @/lib is an import alias and not the system's folder.
        is_import_alias = name.startswith("/") and not name.startswith(f"{root}/") and os.path.isdir(path)
        if not is_import_alias and (os.path.exists(path) or os.path.normpath(path) in unsaved):
            return True
    return False


async def attach(
    references: list[Reference], scope: ReferenceScope, supplied: Sequence[Attachment] = ()
) -> list[Attachment]:
    """Load the references, add `supplied`, and cut all to fit. Raises UsageError.

    A file counts as seen by the model only if all of it is attached.
    """
    loaded = [await _load_reference(reference, scope) for reference in references]
    contents = list(dict.fromkeys(loaded))
    for attachment in supplied:
        contents.append(await asyncio.to_thread(_check_supplied, attachment, scope))
    for content in contents:
        for name in files_in_diff(content.text):
            scope.on_file(name)
        if content.path:
            scope.on_file(content.path)
    attachments = []
    for attachment, whole_files in fitting.fit(contents, scope.max_characters):
        for path, data in whole_files:
            scope.workspace.mark_seen(path, data)
        scope.audit("reference", title=attachment.title, characters=len(attachment.text))
        attachments.append(attachment)
    return attachments


async def _load_reference(reference: Reference, scope: ReferenceScope) -> ReferenceContent:
    def redact(text: str) -> str:
        return scope.redactor.redact(fix_surrogates(text))

    prefix = f"{reference.text} was not attached, so nothing was sent: " if reference.text else ""
    try:
        content = await reference.kind.load(reference.argument, scope)
    except LcaError as error:
        raise UsageError(redact(prefix + error.message), redact(error.hint)) from error
    except OSError as error:
        raise UsageError(redact(f"{prefix}{describe_error(error)}.")) from error
    # Redact before the cut, which could leave too little of a secret to recognise it.
    return replace(content, title=" ".join(redact(content.title).splitlines()), text=redact(content.text))


def _check_supplied(attachment: Attachment, scope: ReferenceScope) -> ReferenceContent:
    """Apply the rules for a file that LCA reads itself to a front end's attachment. Raises UsageError.

    Unlike such a file, it may come from outside the project.
    """
    guard = scope.workspace.guard
    path = None
    relative_name = ""
    if attachment.path and "\0" not in attachment.path:
        path = Path(os.path.realpath(form_on_disk(guard.root / attachment.path)))
        check_not_hidden(guard, path, attachment.title)
        if path.is_relative_to(guard.root):
            relative_name = guard.relative(path)
    text = scope.redactor.redact(fix_surrogates(attachment.text), relative_name or (path.name if path else ""))
    # Text that is neither a file nor a diff is likely to be a log, whose end matters most.
    is_log = path is None and not text.startswith(("diff ", "commit "))
    return ReferenceContent(
        attachment.title, text, language=attachment.language, keep="last" if is_log else "first", path=relative_name
    )
