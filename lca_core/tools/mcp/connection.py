"""A conversation with one server through the SDK, whose types and exceptions stop here. Slow to import."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import httpx2
import mcp_types
from mcp.client.client import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import BaseModel, ValidationError

from lca_core.protocol.errors import describe_error
from lca_core.protocol.messages import Json
from lca_core.tools.mcp import transports
from lca_core.tools.mcp.catalog import Catalog, LostError, ServerError, SilentError
from lca_core.tools.mcp.entry import Entry
from lca_core.tools.mcp.process import Process

_MOST_PAGES = 200
_NO_HANDSHAKE = (mcp_types.METHOD_NOT_FOUND, mcp_types.UNSUPPORTED_PROTOCOL_VERSION)
_HINTS = {401: ' (it wants a key in "headers"; LCA has no OAuth login)', 405: ' (an older server needs "type": "sse")'}


class Connection:
    def __init__(self, entry: Entry, on_change: Callable[[], None]) -> None:
        self._entry = entry
        self._on_change = on_change
        self._refusals: list[int] = []
        self._client: Client
        self.announces = entry.transport == "stdio"
        """Whether it is sure to tell of its changes and of its end."""

    @asynccontextmanager
    async def opened(self, process: Process | None) -> AsyncIterator[None]:
        """It must be left by the task that entered it. Raises ServerError, also for a failure while it is open."""
        # Python would print their records to standard error.
        for logger in map(logging.getLogger, ("mcp", "client", "httpx2", "httpcore2")):
            logger.handlers, logger.propagate = [logging.NullHandler()], False
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(self._entry.timeout):
                    self._client = await self._greet(stack, process)
                yield
        except Exception as error:
            raise self._translated(error, self._entry.timeout) from error

    async def _greet(self, stack: AsyncExitStack, process: Process | None) -> Client:
        def client(mode: str) -> Client:
            return Client(
                transports.pipes(process) if process else transports.http(self._entry, self._refusals.append),
                mode=mode,
                client_info=mcp_types.Implementation(name="lca", version=_version()),
                message_handler=self._heard,
                middleware=[_mend_tools],
                validate_tool_results=False,
                cache=None,
            )

        # The handshake goes first: the SDK's own order takes 10 s with a server that ignores unknown methods.
        try:
            return await stack.enter_async_context(client("legacy"))
        except Exception as error:
            if not (isinstance(first := _first(error), MCPError) and first.code in _NO_HANDSHAKE):
                raise
        self.announces = False
        return await stack.enter_async_context(client("auto"))

    async def catalog(self, seconds: float) -> Catalog:
        client, offers, problems = self._client, self._client.server_capabilities, []

        async def listed(offered: object, fetch: Callable[..., Awaitable[BaseModel]], key: str) -> list[Json]:
            try:
                return [] if offered is None else await self._asked(_all_pages(fetch, key), seconds)
            except (LostError, SilentError):
                raise
            except ServerError as error:
                problems.append(f"it could not list its {key}: {error}")
                return []

        tools = await listed(offers.tools, client.list_tools, "tools")
        resources = await listed(offers.resources, client.list_resources, "resources")
        templates = await listed(offers.resources, client.list_resource_templates, "resourceTemplates")
        prompts = await listed(offers.prompts, client.list_prompts, "prompts")
        resources += [template | {"uri": template["uriTemplate"]} for template in templates]
        tools = [tool for tool in tools if tool["name"] not in self._entry.disabled_tools]
        return Catalog(_by("name", tools), _by("uri", resources), _by("name", prompts), "; ".join(problems))

    async def call_tool(self, name: str, arguments: Json) -> Json:
        return await self._answer(self._client.call_tool(name, arguments))

    async def read_resource(self, uri: str) -> Json:
        return await self._answer(self._client.read_resource(uri))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return await self._answer(self._client.get_prompt(name, arguments))

    async def _answer(self, request: Awaitable[BaseModel]) -> Json:
        return _plain(await self._asked(request, self._entry.timeout))

    async def _asked(self, request: Awaitable[Any], seconds: float) -> Any:
        self._refusals.clear()
        try:
            async with asyncio.timeout(seconds):
                return await request
        except Exception as error:
            raise self._translated(error, seconds) from error

    async def _heard(self, message: object) -> None:
        if getattr(message, "method", "").endswith("/list_changed"):
            self._on_change()

    def _translated(self, error: BaseException, seconds: float) -> ServerError:
        match error := _first(error):
            case ServerError():
                return error
            case TimeoutError():
                return SilentError(f'it gave no answer in {seconds:g} s (its "timeout")')
            case ConnectionClosedError() | SessionNotFoundError():
                return LostError("the connection was lost")
            case MCPError() | httpx2.HTTPStatusError() if self._refusals:
                status = self._refusals[-1]
                said = f": {error.message}" if isinstance(error, MCPError) else ""
                # Some servers answer 400, and not 404, for a session that they have forgotten.
                kind = LostError if status in (400, 404) else ServerError
                return kind(f"it answered HTTP {status}{_HINTS.get(status, '')}{said}")
            case MCPError():
                return ServerError(error.message)
            case httpx2.RequestError():
                return LostError(f"{self._entry.label} cannot be reached ({describe_error(error)})")
            case ValidationError():
                return ServerError(f"its answer is not valid MCP, at {'.'.join(map(str, error.errors()[0]['loc']))}")
        return ServerError(describe_error(error))


async def _all_pages(fetch: Callable[..., Awaitable[BaseModel]], key: str) -> list[Json]:
    items: list[Json] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= _MOST_PAGES:
        try:
            page = _plain(await fetch(cursor=cursors[-1]))
        except MCPError as error:
            if error.code == mcp_types.METHOD_NOT_FOUND:
                break
            raise
        items += page[key]
        if (cursor := page.get("nextCursor") or None) in cursors:
            break
        cursors.append(cursor)
    return items


async def _mend_tools(message: Any, send: Any) -> Any:
    """The SDK refuses a whole list for one tool that bends the rules, so it sees only what LCA needs of each."""
    result = await send(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    named = (tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str))
    return result | {"tools": [_mended(tool) for tool in named]}


def _mended(tool: Json) -> Json:
    schema = given if isinstance(given := tool.get("inputSchema"), dict) else {}
    properties = given if isinstance(given := schema.get("properties"), dict) else {}
    required = given if isinstance(given := schema.get("required"), list) else []
    sound = {
        "type": "object",
        "properties": {name: part if isinstance(part, dict) else {} for name, part in properties.items()},
        "required": [name for name in required if isinstance(name, str)],
    }
    return {"name": tool["name"], "description": str(tool.get("description") or ""), "inputSchema": schema | sound}


def _by(key: str, items: list[Json]) -> tuple[Json, ...]:
    first = {item[key]: item for item in reversed(items)}
    return tuple(first[name] for name in sorted(first))


def _plain(result: BaseModel) -> Json:
    return result.model_dump(by_alias=True, mode="json", exclude_none=True)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _version() -> str:
    try:
        return version("lca")
    except PackageNotFoundError:
        return "0"
