"""@Codebase."""

import re

from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.errors import UsageError
from lca_core.index import excerpts
from lca_core.messages import counted

_ROOM = 12_000
_ITSELF = re.compile(r"@codebase\b(?:\(\s*\))?", re.IGNORECASE)


async def _codebase(argument: str, scope: Scope) -> Found:
    if not re.search(r"\w", query := argument or _ITSELF.sub("", scope.words)):
        raise UsageError("there is nothing to search for.", "Add a question, or write @Codebase(words).")
    found = await excerpts.find(scope.codebase(), scope.workspace, scope.redactor, query, min(scope.room, _ROOM))
    for path in found.shown:
        scope.on_file(path)
    return Found(f"Codebase {argument}".strip(), found.text, counted(found.files, "file"), "markdown")


CODEBASE = Kind("Codebase", "[query]", "The code that best fits the message, or the query", _codebase)
