"""OAuth for a remote server, by the SDK, with its tokens in LCA's key store. Slow to import."""

import asyncio
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    Discovery,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoredTokens,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)
from pydantic import ValidationError

from lca_core.config import keys
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import LcaError, StorageError, describe_error
from lca_core.tools.mcp import transports
from lca_core.tools.mcp.browser import open_in_browser
from lca_core.tools.mcp.catalog import McpServerError, MissingScopeError, SignInRequiredError, UnauthorizedError
from lca_core.tools.mcp.server_config import McpServerConfig, OAuthConfig

_LOGIN_SECONDS = 600
_MAX_DESCRIPTION_LENGTH = 300


class ServerAuth:
    """The user's sign-in at one server. Only `login` ever opens a browser."""

    def __init__(self, config: McpServerConfig, redactor: Redactor) -> None:
        """Raises McpServerError if the entry's `oauth` is wrong."""
        self._config = config
        self._redactor = redactor
        options = config.oauth or OAuthConfig()
        self._steps = _Steps(options)
        # Only the digest of the address, since that may hold a secret itself.
        self._key_name = f"mcp:{hashlib.sha256(config.url.encode()).hexdigest()[:32]}"
        self._scopes_key_name = f"{self._key_name}:scopes"
        app = OAuthApp(
            "LCA",
            store=_TokenStore(self._key_name, config.url, redactor),
            server_settings={config.url: _server_settings(options)},
            steps=self._steps,
            http_client_factory=transports.create_http_client,
        )
        with self._translating_errors():
            self.http_auth: UserAuth = app.auth(config.url, user_id="lca")
            """Sends the token with each request, and refreshes it."""

    async def login(self, show_url: Callable[[str], None], variables: Mapping[str, str]) -> None:
        """Open the browser, wait for the user, and store the tokens. Raises LcaError."""

        async def open_url(start_url: str) -> None:
            show_url(self._steps.authorization_url)
            open_in_browser(start_url, variables)

        wanted_scopes = await asyncio.to_thread(keys.read_secret, self._scopes_key_name)
        challenge = None
        if wanted_scopes:
            params = {"error": "insufficient_scope", "scope": wanted_scopes}
            challenge = Challenge(server_url=self._config.url, params=params)
        # They are asked for only once, so that a scope which is refused does not fail every sign-in.
        await self._set_wanted_scopes(None)
        with self._translating_errors():
            await authorize_in_browser(self.http_auth, challenge, open_url=open_url, timeout=_LOGIN_SECONDS)

    async def logout(self) -> str:
        """Delete the tokens, and have them revoked. Return what happened, to follow the server's name."""
        await self._set_wanted_scopes(None)
        with self._translating_errors():
            had_tokens = await self.http_auth.get_tokens() is not None
            was_revoked = await self.http_auth.delete_tokens()
        if not had_tokens:
            return "had no sign-in"
        if was_revoked:
            return "is signed out"
        return "is signed out here, but has not confirmed that the tokens are revoked"

    async def note_missing_scopes(self, error: MissingScopeError) -> None:
        """Have the next sign-in ask for them. Another process may be the one that signs in."""
        if error.scopes:
            with suppress(LcaError):
                await self._set_wanted_scopes(" ".join(error.scopes))

    async def _set_wanted_scopes(self, scopes: str | None) -> None:
        stored = await asyncio.to_thread(keys.read_secret, self._scopes_key_name)
        if stored != scopes:
            await asyncio.to_thread(keys.replace_secret, self._scopes_key_name, self._config.url, stored, scopes)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except OAuthError as error:
            reason = self._redactor.redact(self._config.mask_secrets(_describe(error)))
            raise McpServerError(reason) from error


def translate_error(error: OAuthError) -> McpServerError:
    """Translate the failure of a request to the server."""
    if not isinstance(error, AuthorizationRequiredError):
        return McpServerError(f"its sign-in does not work: {_describe(error)}")
    challenge = error.challenge
    if error.reason == "insufficient_scope":
        return MissingScopeError(challenge.scopes if challenge else ())
    if challenge and not challenge.resource_metadata_url:
        return UnauthorizedError('it answered HTTP 401 (it wants a key in "headers", or a sign-in)')
    return SignInRequiredError("it needs a sign-in")


def _describe(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"{error.issuer} registers no clients by itself. Register one there for http://localhost:PORT/callback, "
            'and add "oauth": {"clientId": "ID", "callbackPort": PORT} to the entry'
        )
    if error.reason == "insecure_server_url":
        return "tokens are sent only over HTTPS, or to this machine"
    if isinstance(error.__cause__, LcaError):
        return str(error.__cause__).rstrip(".")
    detail = error.description or (describe_error(error.__cause__) if error.__cause__ else "")
    return f"{error} ({detail[:_MAX_DESCRIPTION_LENGTH]})" if detail and detail != str(error) else str(error)


def _server_settings(options: OAuthConfig) -> ServerSettings:
    # A client that is registered by hand has one fixed address, and this is the one that other agents use.
    is_fixed = bool(options.client_id or options.callback_port)
    try:
        return ServerSettings(
            scopes=options.scopes or None,
            redirect_uri=f"http://localhost:{options.callback_port}/callback" if is_fixed else None,
            allow_fixed_redirect_uri=is_fixed,
        )
    except ValueError as error:
        raise McpServerError(f'its "oauth" is wrong: {error}') from error


class _Steps(OAuthSteps):
    def __init__(self, options: OAuthConfig) -> None:
        self.authorization_url = ""
        self._options = options

    async def get_client(self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /) -> RegisteredClient:
        """Use the entry's client. The SDK's own setting for that needs the issuer, which an entry does not name."""
        if not self._options.client_id:
            return await super().get_client(ctx, discovery, scopes)
        return RegisteredClient(
            issuer=discovery.authorization_server.issuer,
            client_id=self._options.client_id,
            client_secret=self._options.client_secret or None,
        )

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        self.authorization_url = pending.url
        return pending


class _TokenStore:
    """The SDK's `OAuthStore`. Its record of tokens also has their expiry, the client, and a lock for refreshing."""

    def __init__(self, key_name: str, url: str, redactor: Redactor) -> None:
        self._key_name = key_name
        self._url = url
        self._redactor = redactor
        self._short_lived = InMemoryOAuthStore()
        """What matters only until a sign-in ends."""

    async def get(self, key: StoreKey, /) -> str | None:
        if key.kind != "tokens":
            return await self._short_lived.get(key)
        try:
            value = await asyncio.to_thread(keys.read_secret, self._key_name)
        except StorageError:  # Most servers need no token. A sign-in reports it.
            return None
        self._learn_secrets(value)
        return value

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if key.kind != "tokens":
            return await self._short_lived.compare_and_set(key, expected, value, ttl)
        self._learn_secrets(value)
        return await asyncio.to_thread(keys.replace_secret, self._key_name, self._url, expected, value)

    def _learn_secrets(self, value: str | None) -> None:
        try:
            tokens = StoredTokens.model_validate_json(value).tokens if value else None
        except ValidationError:  # The SDK takes a damaged record for none.
            return
        if tokens:
            client_secret = tokens.client.client_secret if tokens.client else None
            secrets = (tokens.access_token, tokens.refresh_token, tokens.extra.get("id_token"), client_secret)
            self._redactor.learn(secret for secret in secrets if isinstance(secret, str))
