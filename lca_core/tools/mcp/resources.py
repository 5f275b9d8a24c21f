"""read_mcp_resource: one tool for the resources of all the servers, which exists only while some have any."""

from pydantic import Field

from lca_core.protocol.errors import ToolError
from lca_core.protocol.text import counted, fix_surrogates
from lca_core.tools.mcp import content
from lca_core.tools.mcp.catalog import ServerError
from lca_core.tools.mcp.server import Server
from lca_core.tools.mcp.tools import for_approval
from lca_core.tools.tool import Action, Arguments, Grant, GrantScope, Tool, ToolContext, ToolOutcome

_LONGEST_DESCRIPTION = 200


class ReadResource(Arguments):
    server: str
    uri: str = Field("", description="Leave it out to list the server's resources")


async def read(server: Server, uri: str) -> str:
    """Raises ToolError."""
    try:
        return content.of_resource(await server.ask(lambda connection: connection.read_resource(uri)))
    except ServerError as error:
        raise ToolError(f'The MCP server "{server.name}" could not read {uri}: {error}') from error


def listing(server: Server) -> list[str]:
    lines = []
    for resource in server.catalog.resources:
        about = " ".join((resource.get("description") or resource["name"]).split())
        lines.append(fix_surrogates(f"{resource['uri']}  {about[:_LONGEST_DESCRIPTION]}"))
    return lines


def resource_tool(servers: dict[str, Server]) -> Tool[ReadResource]:
    async def prepare(arguments: ReadResource, _: ToolContext) -> Action | ToolOutcome:
        if not (server := servers.get(arguments.server)):
            raise ToolError(f"That server has no resources. These have: {', '.join(servers)}.")
        if not arguments.uri:
            return ToolOutcome(
                "\n".join(lines := listing(server)) or "There are none.", counted(len(lines), "resource")
            )

        async def run() -> ToolOutcome:
            text = await read(server, arguments.uri)
            return ToolOutcome(text or "It is empty.", counted(len(text.splitlines()), "line"))

        # The model chooses the URI and the server receives it, so this is no mere read.
        return Action(
            run,
            for_approval({"uri": arguments.uri}),
            grant=Grant(GrantScope.RESOURCES, (server.name, server.entry)),
            outcome_if_stopped=lambda: ToolOutcome("The user stopped the call.", "stopped"),
        )

    return Tool(
        "read_mcp_resource",
        f"List or read the resources of an MCP server: {', '.join(servers)}.",
        "external",
        ReadResource,
        lambda arguments: f"{arguments.server}: {f'read {arguments.uri}' if arguments.uri else 'list resources'}",
        prepare,
    )
