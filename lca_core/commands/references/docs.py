"""@Docs: what is installed says of itself. Files are only read; nothing is imported or run."""

import asyncio
import re

from lca_core.commands.references import help_topics, packages
from lca_core.commands.references.asking import answered
from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.protocol.errors import UsageError

_SHELF = re.compile(r"(?:(python|npm|help):|:h(?:elp)? )\s*(.+)", re.IGNORECASE)
_PLACES = {"python": "the Python environment", "npm": "node_modules", "help": "a running Neovim's :help"}


async def _docs(argument: str, scope: Scope) -> Found:
    if named := _SHELF.fullmatch(argument):
        shelves, name = [(named[1] or "help").lower()], named[2]
    else:
        scripted = scope.focus.language.startswith(("javascript", "typescript", "vue", "svelte"))
        shelves, name = ["npm", "python", "help"] if scripted else ["python", "npm", "help"], argument
    for shelf in shelves:
        if found := await _look(shelf, name, scope):
            return found
    places = " or ".join(_PLACES[shelf] for shelf in shelves)
    raise UsageError(f"{name} is not in {places}.", "Check the name, install it, or activate its environment.")


async def _look(shelf: str, name: str, scope: Scope) -> Found | None:
    if shelf == "help":
        indexes = await answered(scope.workspace.editor.help_indexes())
        return await asyncio.to_thread(help_topics.find, name, indexes, scope)
    return await asyncio.to_thread(packages.python if shelf == "python" else packages.npm, name, scope)


DOCS = Kind("Docs", "package", "A dependency's docs, or :help", _docs)
