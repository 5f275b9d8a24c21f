"""What the configured servers offer, and whether they work. None of the user's code is sent."""

import asyncio
import time
from dataclasses import replace
from difflib import get_close_matches

from lca_core.config import endpoint as endpoints
from lca_core.config.endpoint import Endpoint
from lca_core.config.providers import TASK_KINDS, Providers
from lca_core.frontends.doctor import finding
from lca_core.guards.secrets import Redactor
from lca_core.llm import discovery, ollama, quirks, ranking
from lca_core.llm.client import ModelClient
from lca_core.llm.fallback import Attempt
from lca_core.llm.pool import ModelListing, ProviderPool
from lca_core.llm.request import RequestSpec
from lca_core.llm.retries import RetryBudget
from lca_core.protocol.errors import LcaError, ProviderError
from lca_core.protocol.events import discard
from lca_core.protocol.messages import Json, UserMessage
from lca_core.protocol.text import counted

_TEST_SECONDS = 120
_TEST_TOKENS = 16


def create_pool(providers: Providers) -> ProviderPool:
    redactor = Redactor()
    redactor.learn(endpoints.all_credentials(providers.settings, providers.variables))
    return ProviderPool(redactor)


async def survey(providers: Providers) -> list[Json]:
    """Each provider's `models`, or its `error`. What was learned from refusals is forgotten, to be learned afresh."""
    pool = create_pool(providers)

    async def one(name: str) -> Json:
        try:
            listing = await pool.list_models(providers.endpoint(name))
        except LcaError as error:
            return {"provider": name, "models": [], "error": str(error)}
        models = [
            {
                "name": m.name,
                "contextWindow": m.window or None,
                "tools": m.tools,
                "chats": m.chats,
                "about": ", ".join(ranking.describe(m)),
            }
            for m in listing.models
        ]
        found = {
            "provider": name,
            "url": listing.endpoint.display_url,
            "local": listing.endpoint.is_local,
            "models": models,
        }
        return found | ({"error": str(listing.error)} if listing.error else {})

    quirks.forget()
    try:
        return list(await asyncio.gather(*map(one, providers.names or [providers.endpoint().name])))
    finally:
        await pool.close()


async def test(providers: Providers, in_use: str = "") -> list[Json]:
    """Findings, as the doctor's. Each provider that may be asked to chat is sent a few words.

    `in_use` is a chat's `provider/model`, which is tried in place of that provider's usual model.
    """
    pool, seconds = create_pool(providers), min(providers.settings.timeout, _TEST_SECONDS)
    chosen = providers.parse_target(in_use)

    async def one(name: str) -> list[Json]:
        found = [finding("start", f"Provider {name}")]
        try:
            endpoint = providers.endpoint(name, chosen.model if chosen.provider == name else "")
            async with asyncio.timeout(seconds):
                await _test(pool, providers, endpoint, found)
        except TimeoutError:
            hint = 'It may still be loading the model. Try again, or raise "timeout" in the settings.'
            found.append(finding("error", f"{endpoint.display_url} timed out: no answer in {seconds:g} seconds.", hint))
        except LcaError as error:
            found.append(finding("error", error.message, error.hint))
        return found

    try:
        return [line for found in await asyncio.gather(*map(one, providers.names)) for line in found]
    finally:
        await pool.close()


async def _test(pool: ProviderPool, providers: Providers, endpoint: Endpoint, found: list[Json]) -> None:
    listing = await pool.list_models(endpoint)
    # Some servers have no list, or none that a key for chat may read.
    if listing.error and not (isinstance(listing.error, ProviderError) and listing.error.status in (403, 404, 405)):
        raise listing.error
    if not listing.error and not endpoint.is_managed:
        found.append(
            finding("ok", f"{endpoint.display_url} answers, and lists {counted(len(listing.models), 'model')}")
        )
    routing = providers.settings.routing
    routes = (*routing.rules, *filter(None, (getattr(routing, kind) for kind in TASK_KINDS)))
    routed = [route.model for route in routes if route.model and (route.provider or providers.main) == endpoint.name]
    found += filter(None, (_missing(listing, name) for name in dict.fromkeys(routed) if name != endpoint.model))
    if routed and not endpoint.model and endpoint.name not in (providers.main, *providers.settings.fallback.providers):
        return
    model = await pool.model(endpoint)
    missing = None if model.info.window else _missing(listing, endpoint.model)
    found += filter(None, [missing])
    client = ModelClient.without_chat(providers, pool)
    client.retries = RetryBudget(retries=0, seconds=30)
    settings = providers.settings.model_copy(update={"reasoning_effort": "auto"})
    spec = RequestSpec("chat", settings, "Answer in one word.", max_tokens=_TEST_TOKENS)
    began = time.monotonic()
    try:
        await client.send(Attempt(model, discard), spec, [UserMessage("Say OK.")])
    except ProviderError as error:
        if missing and error.status == 404:
            return
        raise
    about = ", ".join(ranking.describe(replace(model.info, window=model.window)))
    found.append(
        finding("ok", f"{model.endpoint.model} replied in {time.monotonic() - began:.1f} s{about and f' ({about})'}")
    )
    if ollama.has_small_window(model.info):
        hint = f"`lca context` or :Lca context raises it to {ollama.offered_window(model.info):,}."
        found.append(finding("warn", f"A context of {model.window:,} tokens is too small for real work.", hint))
    if model.connection.corrected_url:
        found.append(
            finding(
                "warn",
                f"The address that works is {replace(endpoint, url=model.connection.corrected_url).display_url}.",
                "LCA finds that by itself.",
            )
        )


def _missing(listing: ModelListing, name: str) -> Json | None:
    if not name or listing.error or discovery.find(listing.models, name):
        return None
    names = [model.name for model in listing.models]
    near = get_close_matches(name, names, 5, 0)
    hint = f"It has {', '.join(near)}{' and more' * (len(names) > len(near))}." if near else "It has no model at all."
    # A cloud takes aliases that it does not list.
    return finding(
        "error" if listing.endpoint.is_local else "warn", f'The model "{name}" was not found on the server.', hint
    )
