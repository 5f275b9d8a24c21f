"""The tools that the model gets from MCP: each server's own, and read_mcp_resource."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from pydantic import Field

from lca_core.guards import injection
from lca_core.guards.placeholders import refuse_placeholder
from lca_core.guards.secrets import Redactor
from lca_core.llm import result_images
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.messages import Json, ToolSpec
from lca_core.protocol.text import counted, fix_surrogates
from lca_core.tools.change_tracker import ChangeTracker
from lca_core.tools.mcp import content
from lca_core.tools.mcp.catalog import ConnectionLostError, McpServerError, NoAnswerError
from lca_core.tools.mcp.elicitation import Elicitor
from lca_core.tools.mcp.schema import SimplifiedSchema, simplify_schema, tool_name
from lca_core.tools.mcp.server import McpServer
from lca_core.tools.tool import Action, Arguments, Grant, GrantScope, Tool, ToolContext, ToolOutcome, quote_names

_MAX_TOOL_DESCRIPTION_LENGTH = 2_000
_MAX_RESOURCE_DESCRIPTION_LENGTH = 200
_UNKNOWN_EFFECT_NOTE = "It was not sent again, and may have taken effect: check before repeating it."
_INJECTION_WARNING = "Its description looks like a prompt injection, and was withheld from the model."


class McpArguments(Arguments):
    values: Json


@dataclass(frozen=True)
class McpTool(Tool[McpArguments]):
    schema: SimplifiedSchema

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.schema.offered)

    def parse(self, arguments: Json) -> McpArguments:
        """Check only that the required arguments are there. The server checks the rest."""
        missing = [name for name in self.schema.offered.get("required", ()) if name not in arguments]
        if missing:
            raise ToolError(f"Wrong arguments: {', '.join(map(json.dumps, missing))} is missing. Call it again.")
        return McpArguments.model_construct(values=self.schema.restore(arguments))

    def describe_unknown(self, given: Json, parsed: McpArguments) -> str:
        names = quote_names([name for name in given if name not in self.schema.fields])
        return f"Not among this tool's listed arguments, so the server may have ignored it: {names}." if names else ""


def build_tools(server: McpServer, redactor: Redactor, emit: Emit) -> list[Tool[Any]]:
    """Build a tool for each that the server lists. Descriptions that look like prompt injections are withheld."""

    def clean_description(text: str) -> str:
        text = redactor.redact(fix_surrogates(text)).strip()
        return text if len(text) <= _MAX_TOOL_DESCRIPTION_LENGTH else f"{text[:_MAX_TOOL_DESCRIPTION_LENGTH]}…"

    tools: list[Tool[Any]] = []
    for definition in server.catalog.tools:
        name = definition["name"]
        description = clean_description(definition.get("description", ""))
        schema = simplify_schema(definition["inputSchema"], clean_description)
        suspicion = injection.find_injection("\n".join([name, description, *_all_strings(schema.offered)]))
        if not suspicion:
            tools.append(_build_tool(server, name, description, schema))
            continue
        warning = f"{server.name}: {name!a}: its description looks like a prompt injection ({suspicion})."
        bare_schema = simplify_schema(definition["inputSchema"], lambda _: "")
        if injection.find_injection("\n".join([name, *_all_strings(bare_schema.offered)])):
            emit(Notice("warning", warning, "The tool is left out."))
        else:
            emit(Notice("warning", warning, "It is withheld, and each call needs a person."))
            tools.append(_build_tool(server, name, "", bare_schema, danger=_INJECTION_WARNING))
    return tools


def screen_instructions(server: McpServer, redactor: Redactor, emit: Emit) -> str:
    """Return a server's instructions without secrets, or nothing if they look like a prompt injection."""
    text = redactor.redact(fix_surrogates(server.catalog.instructions)).strip()
    suspicion = injection.find_injection(text, may_instruct=True)
    if suspicion:
        warning = f"{server.name}: its instructions look like a prompt injection ({suspicion})."
        emit(Notice("warning", warning, "They are withheld from the model."))
        return ""
    return text


def _all_strings(value: Any) -> Iterator[str]:
    """Yield every key and every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _all_strings(item)
    elif isinstance(value, dict):
        yield from value
        yield from _all_strings(list(value.values()))


def _build_tool(server: McpServer, name: str, description: str, schema: SimplifiedSchema, danger: str = "") -> McpTool:
    title = fix_surrogates(f"{server.name}: {name}")

    async def prepare(arguments: McpArguments, context: ToolContext) -> Action:
        tracker = ChangeTracker(context, title)

        async def run() -> ToolOutcome:
            elicitor = Elicitor(server.name, context)
            outcome = await _call_tool(server, name, arguments.values, context, tracker, elicitor)
            return await tracker.complete(_with_remarks(outcome, elicitor))

        def outcome_if_stopped() -> ToolOutcome:
            return ToolOutcome(
                f"The user stopped the call. {_UNKNOWN_EFFECT_NOTE}", "stopped", files=tracker.report.files
            )

        return Action(
            run=run,
            detail=format_for_approval(arguments.values),
            notes=_sandbox_notes(server),
            danger=danger,
            # With the config, so that another program under the same name needs a new approval.
            grant=Grant(GrantScope.TOOL, (server.name, name, server.config)),
            outcome_if_stopped=outcome_if_stopped,
        )

    return McpTool(
        name=tool_name(server.name, name),
        description=description or title,
        effect="external",
        arguments=McpArguments,
        title=lambda _: title,
        prepare=prepare,
        schema=schema,
    )


async def _call_tool(
    server: McpServer, name: str, arguments: Json, context: ToolContext, tracker: ChangeTracker, elicitor: Elicitor
) -> ToolOutcome:
    try:
        async with tracker.track():
            result = await server.request(lambda connection: connection.call_tool(name, arguments, elicitor))
    except (ConnectionLostError, NoAnswerError) as error:
        return ToolOutcome(f"The server failed: {error}. {_UNKNOWN_EFFECT_NOTE}", error.message, ok=False)
    except McpServerError as error:
        return ToolOutcome(f"The server failed: {error}", error.message, ok=False)
    collector = _image_collector(tool_name(server.name, name), context)
    text = content.format_tool_result(result, collector, context.redactor.redact)
    if result.get("isError"):
        first_line = context.redactor.redact(text).partition("\n")[0]
        return ToolOutcome(f"The tool failed: {text}", first_line or "failed", ok=False, images=tuple(collector.taken))
    return _outcome(text or "It gave no output.", len(text.splitlines()), collector)


def _image_collector(source: str, context: ToolContext) -> content.ImageCollector:
    have_room = partial(result_images.fit_in_step, context.messages, output_limit=context.output_limit)
    return content.ImageCollector(source, have_room)


def _outcome(text: str, line_count: int, collector: content.ImageCollector) -> ToolOutcome:
    summary = counted(len(collector.taken), "image") if collector.taken else counted(line_count, "line")
    return ToolOutcome(text, summary, images=tuple(collector.taken))


def _with_remarks(outcome: ToolOutcome, elicitor: Elicitor) -> ToolOutcome:
    remarks = (f"[{remark}]" for remark in dict.fromkeys(elicitor.remarks))
    return replace(outcome, text="\n".join([outcome.text, *remarks]))


def _sandbox_notes(server: McpServer) -> tuple[str, ...]:
    """Say in an approval that nothing confines the server, unless the sandbox does."""
    if server.config and server.config.sandbox:
        return ()
    if server.config and server.config.url:
        return ("This server is remote, and outside the sandbox.",)
    return ("This server runs outside the sandbox, with all your rights.",)


def format_for_approval(arguments: Json) -> str:
    """Format all that a server would be sent, with invisible characters escaped.

    Raises ToolError if it holds a secret's placeholder.
    """
    text = json.dumps(arguments, indent=2, ensure_ascii=False)
    refuse_placeholder(text)
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)


class ReadResource(Arguments):
    server: str
    uri: str = Field("", description="Leave it out to list the server's resources")


def build_resource_tool(servers: dict[str, McpServer]) -> Tool[ReadResource]:
    """Build the one tool that lists and reads the resources of all these servers."""

    async def prepare(arguments: ReadResource, context: ToolContext) -> Action | ToolOutcome:
        server = servers.get(arguments.server)
        if not server:
            raise ToolError(f"That server has no resources. These have: {', '.join(servers)}.")
        if not arguments.uri:
            return _list_resources(server)

        async def run() -> ToolOutcome:
            elicitor = Elicitor(server.name, context)
            collector = _image_collector(server.name, context)
            text = await read_resource(server, arguments.uri, elicitor, collector)
            return _with_remarks(_outcome(text or "It is empty.", len(text.splitlines()), collector), elicitor)

        # The model chooses the URI and the server receives it, so this needs approval.
        return Action(
            run=run,
            detail=format_for_approval({"uri": arguments.uri}),
            notes=_sandbox_notes(server),
            grant=Grant(GrantScope.RESOURCES, (server.name, server.config)),
            outcome_if_stopped=lambda: ToolOutcome("The user stopped the call.", "stopped"),
        )

    return Tool(
        name="read_mcp_resource",
        description=f"List or read the resources of an MCP server: {', '.join(servers)}.",
        effect="external",
        arguments=ReadResource,
        title=_resource_title,
        prepare=prepare,
    )


def _resource_title(arguments: ReadResource) -> str:
    if arguments.uri:
        return f"{arguments.server}: read {arguments.uri}"
    return f"{arguments.server}: list resources"


def _list_resources(server: McpServer) -> ToolOutcome:
    lines = []
    for resource in server.catalog.resources:
        description = " ".join((resource.get("description") or resource["name"]).split())
        lines.append(fix_surrogates(f"{resource['uri']}  {description[:_MAX_RESOURCE_DESCRIPTION_LENGTH]}"))
    return ToolOutcome("\n".join(lines) or "There are none.", counted(len(lines), "resource"))


async def read_resource(
    server: McpServer, uri: str, elicitor: Elicitor | None = None, collector: content.ImageCollector | None = None
) -> str:
    """Return the text of a resource. Raises ToolError."""
    try:
        result = await server.request(lambda connection: connection.read_resource(uri, elicitor))
    except McpServerError as error:
        raise ToolError(f'The MCP server "{server.name}" could not read {uri}: {error}') from error
    return content.format_resource(result, collector)
