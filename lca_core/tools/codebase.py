"""Searching the project by what its code is about: codebase_search."""

from collections.abc import Callable

from lca_core.index.codebase import Codebase
from lca_core.llm.routing import PrivacyRules
from lca_core.protocol.errors import SettingsError, ToolError
from lca_core.protocol.text import counted
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome

NAME = "codebase_search"
_ROOM = 6_000


class Search(Arguments):
    query: str


def codebase_search(codebase: Callable[[], Codebase], discretion: Callable[[], PrivacyRules]) -> Tool[Search]:
    async def search(arguments: Search, context: ToolContext) -> ToolOutcome:
        from lca_core.index import excerpts

        if not arguments.query.strip():
            raise ToolError("The query is empty. Say what the code does, or give a name or an error message.")
        try:
            room = min(context.room * 3 // 4, _ROOM)
            found = await excerpts.find(
                codebase(), context.workspace, context.redactor, arguments.query, room, discretion()
            )
        except SettingsError as error:
            raise ToolError(error.message, "Use grep.") from error
        return ToolOutcome(found.text, counted(found.files, "file"), language="markdown")

    return Tool(
        NAME,
        "Find the code that is about something: give plain words, names or an error message. "
        "Use it first when you do not know the file.",
        "read",
        Search,
        lambda arguments: f"Find {arguments.query.strip()}",
        search,
    )
