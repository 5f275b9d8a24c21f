"""What the configured servers offer, and whether they work. None of the user's code is sent."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from difflib import get_close_matches

from lca_core.config.endpoint import Endpoint, all_credentials
from lca_core.config.providers import TASK_KINDS, Providers
from lca_core.frontends.doctor import finding
from lca_core.guards.secrets import Redactor
from lca_core.llm import discovery, model_table, ollama, ranking
from lca_core.llm.client import ModelClient
from lca_core.llm.fallback import Attempt
from lca_core.llm.model import Model
from lca_core.llm.model_info import ModelInfo
from lca_core.llm.pool import ModelListing, ProviderPool
from lca_core.llm.request import RequestSpec
from lca_core.llm.retries import RetryBudget
from lca_core.protocol.errors import LcaError, ProviderError
from lca_core.protocol.events import discard
from lca_core.protocol.messages import Json, UserMessage
from lca_core.protocol.text import counted

_MAX_TEST_SECONDS = 120
_MAX_TEST_TOKENS = 16
_MAX_SIMILAR_NAMES = 5
_NO_LISTING_STATUSES = (403, 404, 405)
"""Some servers have no list of models, or none that a key for chat may read."""


def create_pool(providers: Providers) -> ProviderPool:
    redactor = Redactor()
    redactor.learn(all_credentials(providers.settings, providers.variables))
    return ProviderPool(redactor)


async def list_models(providers: Providers) -> list[Json]:
    """List each provider's `models`, or its `error`. The learned quirks are forgotten, so they are learned again."""
    pool = create_pool(providers)
    model_table.forget_quirks()
    try:
        names = providers.names or [providers.endpoint().name]
        return await asyncio.gather(*(_list_provider(pool, providers, name) for name in names))
    finally:
        await pool.close()


async def check_providers(providers: Providers, model_in_use: str = "") -> list[Json]:
    """Send a few words to each provider that may be asked to chat, and return findings like the doctor's.

    `model_in_use` is a chat's `provider/model`, which is tried in place of that provider's usual model.
    """
    pool = create_pool(providers)
    target = providers.parse_target(model_in_use)
    checks = [
        _check_provider(pool, providers, name, target.model if target.provider == name else "")
        for name in providers.names
    ]
    try:
        sections = await asyncio.gather(*checks)
    finally:
        await pool.close()
    return [line for section in sections for line in section]


async def _list_provider(pool: ProviderPool, providers: Providers, name: str) -> Json:
    try:
        listing = await pool.list_models(providers.endpoint(name))
    except LcaError as error:
        return {"provider": name, "models": [], "error": str(error)}
    fields: Json = {
        "provider": name,
        "url": listing.endpoint.display_url,
        "local": listing.endpoint.is_local,
        "models": [_describe_model(model) for model in listing.models],
    }
    if listing.error:
        fields["error"] = str(listing.error)
    return fields


def _describe_model(model: ModelInfo) -> Json:
    return {
        "name": model.name,
        "contextWindow": model.window or None,
        "tools": model.tools,
        "chats": model.chats,
        "about": ", ".join(ranking.describe(model)),
    }


async def _check_provider(pool: ProviderPool, providers: Providers, name: str, model_name: str) -> list[Json]:
    findings = [finding("start", f"Provider {name}")]
    seconds = min(providers.settings.timeout, _MAX_TEST_SECONDS)
    try:
        endpoint = providers.endpoint(name, model_name)
        async with asyncio.timeout(seconds):
            # One at a time, so that a failure keeps the findings before it.
            async for line in _check_endpoint(pool, providers, endpoint):
                findings.append(line)
    except TimeoutError:
        hint = 'It may still be loading the model. Try again, or raise "timeout" in the settings.'
        findings.append(finding("error", f"{endpoint.display_url} timed out: no answer in {seconds:g} seconds.", hint))
    except LcaError as error:
        findings.append(finding("error", error.message, error.hint))
    return findings


async def _check_endpoint(pool: ProviderPool, providers: Providers, endpoint: Endpoint) -> AsyncIterator[Json]:
    listing = await pool.list_models(endpoint)
    if listing.error:
        has_no_listing = isinstance(listing.error, ProviderError) and listing.error.status in _NO_LISTING_STATUSES
        if not has_no_listing:
            raise listing.error
    elif not endpoint.is_managed:
        yield finding("ok", f"{endpoint.display_url} answers, and lists {counted(len(listing.models), 'model')}")

    routed_models = _routed_models(providers, endpoint.name)
    for name in routed_models:
        if name != endpoint.model and _is_unlisted(listing, name):
            yield _report_unlisted(listing, name)
    is_main_or_fallback = endpoint.name in (providers.main, *providers.settings.fallback.providers)
    if routed_models and not endpoint.model and not is_main_or_fallback:
        return  # Its default model is never asked.

    model = await pool.model(endpoint)
    is_unlisted = not model.info.window and _is_unlisted(listing, endpoint.model)
    if is_unlisted:
        yield _report_unlisted(listing, endpoint.model)
    try:
        yield await _send_test_message(pool, providers, model)
    except ProviderError as error:
        if is_unlisted and error.status == 404:
            return
        raise
    if model.info.retirement:
        yield finding("warn", f"{model.endpoint.model} {model.info.retirement}.", "`lca models` lists the others.")
    if ollama.has_small_window(model.info):
        hint = f"`lca context` or :Lca context raises it to {ollama.offered_window(model.info):,}."
        yield finding("warn", f"A context of {model.window:,} tokens is too small for real work.", hint)
    if model.connection.corrected_url:
        corrected = replace(endpoint, url=model.connection.corrected_url)
        yield finding("warn", f"The address that works is {corrected.display_url}.", "LCA finds that by itself.")


def _routed_models(providers: Providers, provider: str) -> list[str]:
    """List the models of this provider that the routing settings name."""
    routing = providers.settings.routing
    routes = [*routing.rules, *(getattr(routing, kind) for kind in TASK_KINDS)]
    names = []
    for route in routes:
        if route and route.model and (route.provider or providers.main) == provider:
            names.append(route.model)
    return list(dict.fromkeys(names))


async def _send_test_message(pool: ProviderPool, providers: Providers, model: Model) -> Json:
    client = ModelClient.without_chat(providers, pool)
    client.retries = RetryBudget(retries=0, seconds=30)
    settings = providers.settings.model_copy(update={"reasoning_effort": "auto"})
    spec = RequestSpec("chat", settings, "Answer in one word.", max_tokens=_MAX_TEST_TOKENS)
    started = time.monotonic()
    await client.send(Attempt(model, discard), spec, [UserMessage("Say OK.")])
    text = f"{model.endpoint.model} replied in {time.monotonic() - started:.1f} s"
    details = ", ".join(ranking.describe(replace(model.info, window=model.window, retirement="")))
    return finding("ok", f"{text} ({details})" if details else text)


def _is_unlisted(listing: ModelListing, name: str) -> bool:
    return bool(name) and not listing.error and not discovery.find(listing.models, name)


def _report_unlisted(listing: ModelListing, name: str) -> Json:
    names = [model.name for model in listing.models]
    similar = get_close_matches(name, names, _MAX_SIMILAR_NAMES, cutoff=0)
    if not similar:
        hint = "It has no model at all."
    elif len(names) > len(similar):
        hint = f"It has {', '.join(similar)} and more."
    else:
        hint = f"It has {', '.join(similar)}."
    text = f'The model "{name}" was not found on the server.'
    # A cloud takes aliases that it does not list.
    return finding("error" if listing.endpoint.is_local else "warn", text, hint)
