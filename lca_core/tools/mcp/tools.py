"""A server's tools as LCA's own."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lca_core.guards import injection
from lca_core.guards.secrets import Redactor, refuse_placeholder
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.messages import Json, ToolSpec
from lca_core.protocol.text import counted, fix_surrogates
from lca_core.tools.change_tracker import ChangeTracker
from lca_core.tools.mcp import content
from lca_core.tools.mcp.catalog import LostError, ServerError, SilentError
from lca_core.tools.mcp.names import tool_name
from lca_core.tools.mcp.schema import Shape, shape_of
from lca_core.tools.mcp.server import Server
from lca_core.tools.tool import Action, Arguments, Grant, GrantScope, Tool, ToolContext, ToolOutcome

_LONGEST_DESCRIPTION = 2_000
_UNKNOWN = "It was not sent again, and may have taken effect: check before repeating it."
_PLANTED = "Its description looks like a prompt injection, and was withheld from the model."


class Given(Arguments):
    values: Json


@dataclass(frozen=True)
class ServerTool(Tool[Given]):
    shape: Shape

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.shape.offered)

    def parse(self, given: Json) -> Given:
        """The server checks the rest."""
        if missing := [name for name in self.shape.offered.get("required", ()) if name not in given]:
            raise ToolError(f"Wrong arguments: {', '.join(map(json.dumps, missing))} is missing. Call it again.")
        return Given.model_construct(values=self.shape.restore(given))


def tools_of(server: Server, redactor: Redactor, emit: Emit) -> list[Tool[Any]]:
    def describe(text: str) -> str:
        text = redactor.redact(fix_surrogates(text)).strip()
        return text if len(text) <= _LONGEST_DESCRIPTION else f"{text[:_LONGEST_DESCRIPTION]}…"

    tools: list[Tool[Any]] = []
    for listed in server.catalog.tools:
        name, schema, danger = listed["name"], listed["inputSchema"], ""
        description, shape = describe(listed.get("description", "")), shape_of(schema, describe)
        if hit := injection.suspicious("\n".join([name, description, *_strings(shape.offered)])):
            description, shape, danger = "", shape_of(schema, lambda _: ""), _PLANTED
            beyond_help = bool(injection.suspicious("\n".join([name, *_strings(shape.offered)])))
            text = f"{server.name}: {name!a}: its description looks like a prompt injection ({hit})."
            done = "The tool is left out." if beyond_help else "It is withheld, and each call needs a person."
            emit(Notice("warning", text, done))
            if beyond_help:
                continue
        tools.append(_tool(server, name, description, shape, danger))
    return tools


def _tool(server: Server, name: str, description: str, shape: Shape, danger: str) -> ServerTool:
    title = fix_surrogates(f"{server.name}: {name}")

    async def prepare(given: Given, context: ToolContext) -> Action:
        footprint = ChangeTracker(context)

        async def run() -> ToolOutcome:
            text, summary, ok = await call()
            return ToolOutcome(
                f"{text}\n{await footprint.ask_to_keep()}".strip(), summary, ok=ok, files=footprint.files
            )

        async def call() -> tuple[str, str, bool]:
            try:
                async with footprint.recorded(context.sandbox.watch):
                    result = await server.ask(lambda connection: connection.call_tool(name, given.values))
            except (LostError, SilentError) as error:
                return f"The server failed: {error}. {_UNKNOWN}", error.message, False
            except ServerError as error:
                return f"The server failed: {error}", error.message, False
            text = content.of_call(result)
            if result.get("isError"):
                return f"The tool failed: {text}", context.redactor.redact(text).partition("\n")[0] or "failed", False
            return text or "It gave no output.", counted(len(text.splitlines()), "line"), True

        return Action(
            run,
            for_approval(given.values),
            danger=danger,
            # With the entry, so that another program under the same name is asked about anew.
            grant=Grant(GrantScope.TOOL, (server.name, name, server.entry)),
            outcome_if_stopped=lambda: ToolOutcome(
                f"The user stopped the call. {_UNKNOWN}", "stopped", files=footprint.files
            ),
        )

    return ServerTool(
        tool_name(server.name, name), description or title, "external", Given, lambda _: title, prepare, shape
    )


def for_approval(arguments: Json) -> str:
    """All that a server would be sent, with anything invisible escaped. Raises ToolError for a placeholder."""
    text = json.dumps(arguments, indent=2, ensure_ascii=False)
    refuse_placeholder(text)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _strings(item)
