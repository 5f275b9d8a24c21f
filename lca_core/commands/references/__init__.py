"""@ references: what a message names becomes its attachments. The kinds load when a message first holds an @."""

from collections.abc import Sequence
from dataclasses import replace

from lca_core.commands.references.scope import ReferenceScope
from lca_core.protocol.messages import Attachment

__all__ = ["ReferenceScope", "attach_file", "list_usages", "resolve"]


async def resolve(text: str, scope: ReferenceScope, supplied: Sequence[Attachment] = ()) -> list[Attachment]:
    """Return what `text` refers to, in order and without repeats, followed by `supplied`.

    Raises UsageError if any of it cannot be attached.
    """
    if "@" not in text and not supplied:
        return []
    from lca_core.commands.references import resolution

    references = await resolution.parse_references(text, scope)
    return await resolution.attach(references, replace(scope, message=text), supplied)


async def attach_file(path: str, scope: ReferenceScope) -> Attachment:
    """Attach a file as `@Files(path)` does. Raises UsageError."""
    from lca_core.commands.references import files, resolution

    attachments = await resolution.attach([resolution.Reference("", files.FILES, path)], scope)
    return attachments[0]


def list_usages() -> list[tuple[str, str]]:
    """Return the usage and the description of each kind of reference."""
    from lca_core.commands.references.kinds import KINDS

    return [(kind.usage, kind.description) for kind in KINDS.values()]
