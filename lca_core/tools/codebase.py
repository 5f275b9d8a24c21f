"""codebase_search: searching the project by what its code is about."""

from lca_core.protocol.errors import SettingsError, ToolError
from lca_core.protocol.text import counted
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome

_MAX_CHARACTERS = 6_000


class CodebaseSearch(Arguments):
    query: str


async def _search(arguments: CodebaseSearch, context: ToolContext) -> ToolOutcome:
    from lca_core.index import excerpts

    if not arguments.query.strip():
        raise ToolError("The query is empty. Say what the code does, or give a name or an error message.")
    limit = min(context.output_limit * 3 // 4, _MAX_CHARACTERS)
    try:
        found = await excerpts.find(
            context.codebase, context.workspace, context.redactor, arguments.query, limit, context.privacy
        )
    except SettingsError as error:
        raise ToolError(error.message, "Use grep.") from error
    return ToolOutcome(found.text, counted(found.files, "file"), language="markdown")


codebase_search = Tool(
    name="codebase_search",
    description="Find the code that is about something: give plain words, names or an error message. "
    "Use it first when you do not know the file.",
    effect="read",
    arguments=CodebaseSearch,
    title=lambda arguments: f"Find {arguments.query.strip()}",
    prepare=_search,
)
