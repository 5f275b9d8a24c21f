"""@Codebase."""

import re

from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.index import excerpts
from lca_core.llm.routing import PrivacyRules
from lca_core.protocol.errors import UsageError
from lca_core.protocol.text import counted

_ROOM = 12_000
_ITSELF = re.compile(r"@codebase\b(?:\(\s*\))?", re.IGNORECASE)


async def _codebase(argument: str, scope: Scope) -> Found:
    if not re.search(r"\w", query := argument or _ITSELF.sub("", scope.words)):
        raise UsageError("there is nothing to search for.", "Add a question, or write @Codebase(words).")
    # Nothing is withheld: as for any attachment, the rules of the files that are found choose the model.
    room, discretion = min(scope.room, _ROOM), PrivacyRules(scope.held())
    found = await excerpts.find(scope.codebase(), scope.workspace, scope.redactor, query, room, discretion)
    for path in found.shown:
        scope.on_file(path)
    return Found(f"Codebase {argument}".strip(), found.text, counted(found.files, "file"), "markdown")


CODEBASE = Kind("Codebase", "[query]", "The code that best fits the message, or the query", _codebase)
