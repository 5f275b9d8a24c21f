"""@ references: what a message names becomes its attachments. The kinds load when a message first holds an @."""

from collections.abc import Sequence
from dataclasses import replace

from lca_core.commands.references.scope import Scope
from lca_core.protocol.messages import Attachment

__all__ = ["Scope", "file", "resolve", "usages"]


async def resolve(text: str, scope: Scope, supplied: Sequence[Attachment] = ()) -> list[Attachment]:
    """All that `text` refers to, in order, each once, and then `supplied`. Raises UsageError if any cannot be had."""
    if "@" not in text and not supplied:
        return []
    from lca_core.commands.references import resolution

    return await resolution.attach(await resolution.wanted(text, scope), replace(scope, words=text), supplied)


async def file(path: str, scope: Scope) -> Attachment:
    """As `@Files(path)` attaches it. Raises UsageError."""
    from lca_core.commands.references import files, resolution

    return (await resolution.attach([resolution.Wanted("", files.FILES, path)], scope))[0]


def usages() -> list[tuple[str, str]]:
    """How each kind is written, and what it attaches."""
    from lca_core.commands.references.kinds import KINDS

    return [(kind.usage, kind.description) for kind in KINDS.values()]
