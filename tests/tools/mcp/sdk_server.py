"""A server built with the MCP SDK, on loopback. With an `Authority` it is its own authorization server too."""

import json
import secrets
import socket
import threading
import time
from typing import Annotated

import mcp_types
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.resolve import Elicit, ListRoots, Resolve
from mcp.shared.auth import OAuthToken
from mcp.shared.exceptions import UrlElicitationRequiredError
from pydantic import BaseModel

from tests.support.rig import until


class Authority:
    """It approves at once, and a refresh token works only once."""

    def __init__(self):
        self.clients = {}
        self.codes = {}
        self.access_tokens = {}
        self.refresh_tokens = {}
        self.grants = []
        self.is_denying = False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info.model_copy(update={"scope": "read write"})

    async def authorize(self, client, params):
        if self.is_denying:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex(16)
        fields = params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=2**40, **fields)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        del self.codes[authorization_code.code]
        return self._issue("code", authorization_code, authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh_tokens.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        del self.refresh_tokens[refresh_token.token]
        return self._issue("refresh", refresh_token, scopes)

    async def load_access_token(self, token):
        return self.access_tokens.get(token)

    async def revoke_token(self, token):
        self.forget_tokens()

    def forget_tokens(self):
        self.access_tokens.clear()
        self.refresh_tokens.clear()

    def _issue(self, grant, proof, scopes):
        self.grants.append(grant)
        access = f"access-{len(self.grants)}-of-the-test"
        refresh = f"refresh-{len(self.grants)}-of-the-test"
        fields = {"client_id": proof.client_id, "scopes": scopes, "resource": proof.resource}
        self.access_tokens[access] = AccessToken(token=access, expires_at=int(time.time()) + 3600, **fields)
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, **fields)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes))


class Seats(BaseModel):
    seats: int


def ask_for_seats() -> Elicit[Seats]:
    return Elicit("How many?", Seats)


def ask_for_roots() -> ListRoots:
    return ListRoots()


def add_tools(server):
    refused_calls = []

    @server.tool()
    def whoami() -> str:
        return f"You are {get_access_token().token}."

    @server.tool()
    def names() -> list[str]:
        return ["walrus", "seal"]

    @server.tool()
    def book(wanted: Annotated[Seats, Resolve(ask_for_seats)], context: Context) -> str:
        return f"Booked {wanted.seats} over {context.protocol_version}."

    @server.tool()
    def roots(listed: Annotated[mcp_types.ListRootsResult, Resolve(ask_for_roots)]) -> str:
        return " ".join(str(root.uri) for root in listed.roots)

    @server.tool()
    async def form(wanted: dict, context: Context) -> str:
        result = await context.session.elicit_form("Fill this in.", wanted, context.request_id)
        return json.dumps([result.action, result.content])

    @server.tool()
    async def visit(url: str, context: Context) -> str:
        return (await context.elicit_url("Pay here.", url, "one")).action

    @server.tool()
    def locked(url: str) -> str:
        if refused_calls:
            return "Unlocked."
        refused_calls.append(url)
        visit = mcp_types.ElicitRequestURLParams(message="Unlock it.", url=url, elicitation_id="one")
        raise UrlElicitationRequiredError([visit])


class SdkServer:
    """`transport` is `http`, `stateless`, `json` or `sse`."""

    def __init__(self, authority=None, transport="http", registers=True):
        listener = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"{self.origin}/sse" if transport == "sse" else f"{self.origin}/mcp"
        self.entry = {"url": self.url, "type": "sse" if transport == "sse" else "http"}
        self.authority = authority
        self.requests = []
        """The path and the Authorization header of each."""
        self.needs_write_scope = False
        settings = None
        if authority:
            settings = AuthSettings(
                issuer_url=self.origin,
                resource_server_url=self.url,
                validate_token_resource=True,
                required_scopes=["read"],
                client_registration_options=ClientRegistrationOptions(enabled=registers),
                revocation_options=RevocationOptions(enabled=True),
            )
        server = MCPServer("test", auth_server_provider=authority, auth=settings, log_level="CRITICAL")
        add_tools(server)
        if transport == "sse":
            self._app = server.sse_app()
        else:
            self._app = server.streamable_http_app(
                stateless_http=transport == "stateless", json_response=transport == "json"
            )
        config = uvicorn.Config(self._serve, interface="asgi3", log_config=None, timeout_graceful_shutdown=1)
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()
        until(lambda: self._uvicorn.started, "the server listens")

    def close(self):
        self._uvicorn.should_exit = True
        self._thread.join()

    async def _serve(self, scope, receive, send):
        if scope["type"] == "http":
            authorization = dict(scope["headers"]).get(b"authorization", b"").decode()
            self.requests.append((scope["path"], authorization))
            token = self.needs_write_scope and self.authority.access_tokens.get(authorization.removeprefix("Bearer "))
            if token and "write" not in token.scopes:
                challenge = (b"www-authenticate", b'Bearer error="insufficient_scope", scope="write"')
                await send({"type": "http.response.start", "status": 403, "headers": [challenge]})
                await send({"type": "http.response.body"})
                return
        await self._app(scope, receive, send)
