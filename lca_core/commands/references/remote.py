"""@MCP and @Web."""

from lca_core.commands.references.kind import ReferenceContent, ReferenceKind
from lca_core.commands.references.scope import ReferenceScope
from lca_core.protocol.errors import UsageError
from lca_core.tools import web


async def _load_resource(argument: str, scope: ReferenceScope) -> ReferenceContent:
    # Both a server's name and a URI may hold colons.
    matching_servers = [name for name in scope.mcp.states if argument.startswith(f"{name}:")]
    server = max(matching_servers, key=len, default=argument.partition(":")[0])
    uri = argument[len(server) + 1 :].strip()
    if not uri:
        raise UsageError("It should be @MCP(server:uri).", f"The servers: {', '.join(scope.mcp.states) or 'none'}.")
    await scope.mcp.wait_until_idle()
    text = await scope.mcp.read_resource(server, uri)
    return ReferenceContent(f"{server}:{uri}", text or "(It is empty.)")


async def _load_web(argument: str, scope: ReferenceScope) -> ReferenceContent:
    request = web.prepare_request(argument, scope.settings, scope.redactor)
    scope.audit("web", host=request.host, asked=argument)
    page = await request.send()
    return ReferenceContent(request.title, page.text, page.summary, "markdown")


MCP = ReferenceKind(
    name="MCP",
    argument="server:uri",
    description="An MCP server's resource",
    load=_load_resource,
    completes="resources",
)
WEB = ReferenceKind(name="Web", argument="url or query", description="A web page, or a search", load=_load_web)
