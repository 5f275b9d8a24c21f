"""The connection to one server through the SDK, whose types and exceptions stop here. Slow to import."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TypeVar

import httpx2
import mcp_types
from mcp.client.client import Client
from mcp.client.oauth import OAuthError
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError, UrlElicitationRequiredError
from pydantic import BaseModel, ValidationError

from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import describe_error
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.tools.mcp import oauth, transports
from lca_core.tools.mcp.catalog import (
    ConnectionLostError,
    McpCatalog,
    McpServerError,
    MissingScopeError,
    NoAnswerError,
    SignInRequiredError,
)
from lca_core.tools.mcp.pending_requests import Elicit, PendingRequests
from lca_core.tools.mcp.process import McpProcess
from lca_core.tools.mcp.repair import repair_answer
from lca_core.tools.mcp.server_config import McpServerConfig

T = TypeVar("T")
_FetchPage = Callable[..., Awaitable[BaseModel]]

_MAX_PAGES = 200
_DISCOVERY_SECONDS = 2
_NO_HANDSHAKE_CODES = (mcp_types.METHOD_NOT_FOUND, mcp_types.UNSUPPORTED_PROTOCOL_VERSION)
# Some servers answer 400, and not 404, for a session that they have forgotten.
_SESSION_LOST_STATUSES = (400, 404)
_STATUS_HINTS = {
    401: " (it refuses the credentials in its entry)",
    405: ' (an older server needs "type": "sse")',
}


class McpConnection:
    def __init__(
        self, config: McpServerConfig, root: Path, redactor: Redactor, on_list_changed: Callable[[], None]
    ) -> None:
        """`root` is the project's. Raises McpServerError."""
        self.announces_changes = config.transport == "stdio"
        """Whether LCA is sure to learn when the server's lists change, and when the server ends."""
        self._config = config
        self._root = root
        self._auth = oauth.ServerAuth(config, redactor) if config.oauth else None
        self._pending = PendingRequests()
        self._on_list_changed = on_list_changed
        self._http_error_statuses: list[int] = []
        """Those seen since the last request began."""
        self._can_send_requests = True
        """False for an HTTP server whose answer to the handshake has no session, or is no stream."""
        self._client: Client

    @asynccontextmanager
    async def open(self, process: McpProcess | None) -> AsyncIterator[None]:
        """Connect for the time of a `with` block, which must be left by the task that entered it.

        Raises McpServerError, also for a failure inside the block.
        """
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(self._config.timeout):
                    self._client = await self._connect(stack, process)
                yield
        except Exception as error:
            raise await self._handle_error(error, self._config.timeout) from error

    async def fetch_catalog(self, seconds: float) -> McpCatalog:
        """List all that the server offers. Raises ConnectionLostError, NoAnswerError and SignInRequiredError."""
        client = self._client
        capabilities = client.server_capabilities
        problems = []

        async def fetch_list(capability: object, fetch_page: _FetchPage, key: str) -> list[Json]:
            if capability is None:
                return []
            try:
                return await self._wait_for(_fetch_all_pages(fetch_page, key), seconds)
            except (ConnectionLostError, NoAnswerError, SignInRequiredError):
                raise
            except McpServerError as error:
                problems.append(f"it could not list its {key}: {error}")
                return []

        tools = await fetch_list(capabilities.tools, client.list_tools, "tools")
        resources = await fetch_list(capabilities.resources, client.list_resources, "resources")
        templates = await fetch_list(capabilities.resources, client.list_resource_templates, "resourceTemplates")
        prompts = await fetch_list(capabilities.prompts, client.list_prompts, "prompts")
        resources += [template | {"uri": template["uriTemplate"]} for template in templates]
        tools = [tool for tool in tools if tool["name"] not in self._config.disabled_tools]
        return McpCatalog(
            tools=_sorted_unique(tools, "name"),
            resources=_sorted_unique(resources, "uri"),
            prompts=_sorted_unique(prompts, "name"),
            instructions=client.instructions or "",
            problem="; ".join(problems),
        )

    async def call_tool(self, name: str, arguments: Json, elicit: Elicit) -> Json:
        return await self._request(lambda: self._client.call_tool(name, arguments), elicit)

    async def read_resource(self, uri: str, elicit: Elicit | None) -> Json:
        return await self._request(lambda: self._client.read_resource(uri), elicit)

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return await self._request(lambda: self._client.get_prompt(name, arguments), None)

    async def _connect(self, stack: AsyncExitStack, process: McpProcess | None) -> Client:
        # Try the handshake first: the SDK's own order takes 10 s with a server that ignores unknown methods.
        client = await self._try_handshake(stack, process) if self._config.handshake else None
        if not client:
            self.announces_changes = False
            return await stack.enter_async_context(self._create_client(process, mode="auto"))
        if self._can_send_requests:
            return client
        # It can ask for roots or for input only in the newer protocol, where a result does the asking.
        with suppress(Exception):
            async with asyncio.timeout(_DISCOVERY_SECONDS):
                newer = await stack.enter_async_context(self._create_client(process, mode="auto"))
                await newer.list_tools()  # It may only claim to speak that.
                return newer
        return client

    async def _try_handshake(self, stack: AsyncExitStack, process: McpProcess | None) -> Client | None:
        """Return None if the server speaks only a protocol that has none."""
        try:
            return await stack.enter_async_context(self._create_client(process, mode="legacy"))
        except Exception as error:
            cause = _unwrap_group(error)
            if not isinstance(cause, MCPError) or cause.code not in _NO_HANDSHAKE_CODES:
                raise
        return None

    def _create_client(self, process: McpProcess | None, mode: str) -> Client:
        if process:
            streams = transports.open_stdio(process)
        else:
            auth = self._auth.http_auth if self._auth else None
            streams = transports.open_http(self._config, auth, self._note_response)
        return Client(
            streams,
            mode=mode,
            client_info=mcp_types.Implementation(name="lca", version=_lca_version()),
            message_handler=self._handle_notification,
            list_roots_callback=self._list_roots if self._config.takes_roots else None,
            elicitation_callback=self._elicit,
            middleware=[repair_answer],
            validate_tool_results=False,
            cache=None,
        )

    async def _request(self, send: Callable[[], Awaitable[BaseModel]], elicit: Elicit | None) -> Json:
        return _to_json(await self._wait_for(self._send_after_visits(send), self._config.timeout, elicit))

    async def _send_after_visits(self, send: Callable[[], Awaitable[BaseModel]]) -> BaseModel:
        """Send a request, and once more if the server has refused it until the user visits some pages."""
        try:
            return await send()
        except MCPError as error:
            if error.code != mcp_types.URL_ELICITATION_REQUIRED:
                raise
            visits = UrlElicitationRequiredError.from_error(error.error).elicitations
            if not visits:
                raise
            for visit in visits:
                if (await self._pending.elicit(_to_json(visit)))["action"] != "accept":
                    raise
        return await send()

    async def _wait_for(self, request: Awaitable[T], seconds: float, elicit: Elicit | None = None) -> T:
        self._http_error_statuses.clear()
        try:
            async with self._pending.track(seconds, elicit):
                return await request
        except Exception as error:
            raise await self._handle_error(error, seconds) from error

    async def _handle_notification(self, message: object) -> None:
        if getattr(message, "method", "").endswith("/list_changed"):
            self._on_list_changed()

    def _note_response(self, response: httpx2.Response) -> None:
        # A streamable server is free to refuse the GET that asks for its notifications.
        if response.request.method != "POST" and self._config.transport != "sse":
            return
        # OAuth answers a 401 itself, with a new token or an error of its own.
        if response.is_error and not (self._auth and response.status_code == httpx2.codes.UNAUTHORIZED):
            self._http_error_statuses.append(response.status_code)
        is_handshake = MCP_SESSION_ID not in response.request.headers and response.status_code == httpx2.codes.OK
        if is_handshake and self._config.transport == "http":
            self._can_send_requests = MCP_SESSION_ID in response.headers and transports.is_event_stream(response)

    async def _list_roots(self, context: object) -> mcp_types.ListRootsResult:
        root = {"uri": self._root.as_uri(), "name": fix_surrogates(self._root.name)}
        return mcp_types.ListRootsResult.model_validate({"roots": [root]})

    async def _elicit(self, context: object, params: mcp_types.ElicitRequestParams) -> mcp_types.ElicitResult:
        return mcp_types.ElicitResult.model_validate(await self._pending.elicit(_to_json(params)))

    async def _handle_error(self, error: BaseException, seconds: float) -> McpServerError:
        """Translate an error, and keep any scopes that it asks for."""
        translated = self._translate_error(error, seconds)
        if self._auth and isinstance(translated, MissingScopeError):
            await self._auth.note_missing_scopes(translated)
        return translated

    def _translate_error(self, error: BaseException, seconds: float) -> McpServerError:
        error = _unwrap_group(error)
        match error:
            case McpServerError():
                return error
            case OAuthError():
                return oauth.translate_error(error)
            case TimeoutError():
                return NoAnswerError(f'it gave no answer in {seconds:g} s (its "timeout")')
            case ConnectionClosedError() | SessionNotFoundError():
                return ConnectionLostError("the connection was lost")
            case MCPError() | httpx2.HTTPStatusError() if self._http_error_statuses:
                status = self._http_error_statuses[-1]
                message = f"it answered HTTP {status}{_STATUS_HINTS.get(status, '')}"
                if isinstance(error, MCPError):
                    message += f": {error.message}"
                return ConnectionLostError(message) if status in _SESSION_LOST_STATUSES else McpServerError(message)
            case MCPError():
                return McpServerError(error.message)
            case httpx2.RequestError():
                return ConnectionLostError(f"{self._config.label} cannot be reached ({describe_error(error)})")
            case ValidationError():
                location = ".".join(map(str, error.errors()[0]["loc"]))
                return McpServerError(f"its answer is not valid MCP, at {location}")
        return McpServerError(describe_error(error))


async def _fetch_all_pages(fetch_page: _FetchPage, key: str) -> list[Json]:
    items: list[Json] = []
    cursor = None
    seen_cursors = set()
    for _ in range(_MAX_PAGES):
        try:
            page = _to_json(await fetch_page(cursor=cursor))
        except MCPError as error:
            if error.code == mcp_types.METHOD_NOT_FOUND:
                break
            raise
        items += page[key]
        cursor = page.get("nextCursor")
        if not cursor or cursor in seen_cursors:
            break
        seen_cursors.add(cursor)
    return items


def _sorted_unique(items: list[Json], key: str) -> tuple[Json, ...]:
    """Sort by the value at `key`, and keep the first item for each value."""
    by_key: dict[str, Json] = {}
    for item in items:
        by_key.setdefault(item[key], item)
    return tuple(by_key[value] for value in sorted(by_key))


def _to_json(result: BaseModel) -> Json:
    return result.model_dump(by_alias=True, mode="json", exclude_none=True)


def _unwrap_group(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _lca_version() -> str:
    try:
        return version("lca")
    except PackageNotFoundError:
        return "0"
