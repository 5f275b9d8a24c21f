"""@MCP and @Web."""

from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.protocol.errors import UsageError
from lca_core.tools import web


async def _resource(argument: str, scope: Scope) -> Found:
    # Both a server's name and a URI may hold colons.
    named = [name for name in scope.mcp.states if argument.startswith(f"{name}:")]
    server = max(named, key=len, default=argument.partition(":")[0])
    if not (uri := argument[len(server) + 1 :].strip()):
        raise UsageError("It should be @MCP(server:uri).", f"The servers: {', '.join(scope.mcp.states) or 'none'}.")
    await scope.mcp.settle()
    return Found(f"{server}:{uri}", await scope.mcp.read_resource(server, uri) or "(It is empty.)")


async def _web(argument: str, scope: Scope) -> Found:
    visit = web.planned(argument, scope.settings, scope.redactor)
    scope.audit("web", host=visit.host, asked=argument)
    page = await visit.make()
    return Found(visit.title, page.text, page.summary, "markdown")


MCP = Kind("MCP", "server:uri", "An MCP server's resource", _resource, "resources")
WEB = Kind("Web", "url or query", "A web page, or a search", _web)
