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
from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.kinds import KINDS
from lca_core.commands.references.scope import Scope
from lca_core.config.letter_case import name_on_disk
from lca_core.environment.files.diffs import files_in
from lca_core.protocol.errors import LcaError, UsageError, describe_error
from lca_core.protocol.messages import Attachment
from lca_core.protocol.text import fix_surrogates

_MOST = 50


@dataclass(frozen=True, slots=True)
class Wanted:
    written: str
    kind: Kind
    argument: str


async def wanted(text: str, scope: Scope) -> list[Wanted]:
    """Raises UsageError."""
    found: dict[tuple[str, str], Wanted] = {}
    unsaved = {str(path) for path in await scope.workspace.editor.unsaved_paths()}
    for mention in syntax.mentions(text, KINDS):
        if each := _meaning(mention, scope, unsaved):
            found.setdefault((each.kind.name, each.argument), each)
        if len(found) > _MOST:
            raise UsageError(f"A message takes at most {_MOST} references, so nothing was sent.", "Try @Folders(path).")
    return list(found.values())


async def attach(references: list[Wanted], scope: Scope, supplied: Sequence[Attachment] = ()) -> list[Attachment]:
    """Raises UsageError. Nothing counts as seen unless all of it is attached."""
    found = list(dict.fromkeys([await _find(each, scope) for each in references]))
    found += [await asyncio.to_thread(_supplied, each, scope) for each in supplied]
    for name in (name for each in found for name in (*files_in(each.text), *filter(None, [each.path]))):
        scope.on_file(name)
    attachments = []
    for attachment, files in fitting.fit(found, scope.room):
        for path, data in files:
            scope.workspace.note_seen(path, data)
        scope.audit("reference", title=attachment.title, characters=len(attachment.text))
        attachments.append(attachment)
    return attachments


def _supplied(given: Attachment, scope: Scope) -> Found:
    """It is held to the same rules as a file that LCA reads itself, but may come from outside the project."""
    guard, name = scope.workspace.guard, ""
    path = Path(os.path.realpath(guard.root / given.path)) if given.path and "\0" not in given.path else None
    if path:
        check_not_hidden(guard, path, given.title)
        name = guard.relative(path) if path.is_relative_to(guard.root) else ""
    text = scope.redactor.redact(fix_surrogates(given.text), path.name if path else "")
    return Found(
        given.title,
        text,
        language=given.language,
        # Of a log, the end matters most.
        keep="first" if path or text.startswith(("diff ", "commit ")) else "last",
        path=name,
    )


def _meaning(mention: syntax.Mention, scope: Scope, unsaved: set[str]) -> Wanted | None:
    word = mention.words[-1]
    kind, argument = KINDS.get(word.lower()), mention.argument
    if not kind or (kind.needs_argument and argument is None):
        for path in mention.words:
            if _is_path(path, scope, unsaved):
                return Wanted(f"@{path}", FILES, path)
    if not kind:
        return None
    written = f"@{word}" if argument is None else mention.written
    if (kind.needs_argument and not argument) or (argument and not kind.argument):
        raise UsageError(f"{written} should be {kind.usage}, so nothing was sent.", syntax.AS_TEXT)
    return Wanted(written, kind, argument or "")


def _is_path(word: str, scope: Scope, unsaved: set[str]) -> bool:
    if not re.search(r"\w", word) or "\0" in word:
        return False
    root = scope.workspace.root
    for name in (word, sources.split_range(word)[0]):
        # A plain word, such as @Test, is too likely to be something else.
        name = name_on_disk(root, name) if re.search(r"[./]\w", name) else name
        path = os.path.join(root, os.path.expanduser(name) if name.startswith("~/") else name)
        # In a web project, @/lib is an import alias and not the system's folder.
        alias = name.startswith("/") and not name.startswith(f"{root}/") and os.path.isdir(path)
        if not alias and (os.path.exists(path) or os.path.normpath(path) in unsaved):
            return True
    return False


async def _find(reference: Wanted, scope: Scope) -> Found:
    def clean(text: str) -> str:
        return scope.redactor.redact(fix_surrogates(text))

    try:
        found = await reference.kind.find(reference.argument, scope)
    except (LcaError, OSError) as error:
        why, hint = (error.message, error.hint) if isinstance(error, LcaError) else (f"{describe_error(error)}.", "")
        lead = f"{reference.written} was not attached, so nothing was sent: " if reference.written else ""
        raise UsageError(clean(lead + why), clean(hint)) from error
    # Before the cut, which could leave too little of a secret to know it by.
    return replace(found, title=" ".join(clean(found.title).splitlines()), text=clean(found.text))
