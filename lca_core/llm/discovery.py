"""Ask a server about its models. Each kind of server has its own fields and routes for this."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from lca_core.config.endpoint import CLOUD_MODEL_SUFFIXES, Endpoint
from lca_core.llm import failures
from lca_core.llm.connection import Connection
from lca_core.llm.model_info import Engine, ModelInfo, as_count, as_flag, parse_billions
from lca_core.protocol.errors import ProviderError
from lca_core.protocol.json_fields import dict_at
from lca_core.protocol.messages import Json

OLLAMA_DEFAULT_WINDOW = 4096
LOAD_SECONDS = 600
_MAX_PARALLEL_REQUESTS = 6
_DETAIL_SECONDS = 3
_LLAMACPP_DEFAULT_TEMPERATURE = 0.8
_ENGINES_BY_OWNER = {
    "llamacpp": Engine.LLAMACPP,
    "library": Engine.OLLAMA,
    "organization_owner": Engine.LMSTUDIO,
    "vllm": Engine.VLLM,
}
_THINKING_TEMPLATE = re.compile(r"enable_thinking|reasoning_effort|<think>")
_DISCOVERY_ERRORS = (ProviderError, LookupError, TypeError, ValueError, AttributeError)
"""A request failed, or its reply did not have the expected fields."""


async def list_models(connection: Connection, only: str = "") -> list[ModelInfo]:
    """List the models of a connected server. With `only`, ask for the details of no other. Raises ProviderError."""
    entries = await _fetch_listing(connection)
    models = [ModelInfo.from_listing(entry) for entry in entries]
    engine = _identify_engine(entries) or engine_of_preset(connection.endpoint)
    if engine:
        candidates = [engine] if engine in _DETAIL_READERS else []
    elif connection.endpoint.is_local and not any(model.window for model in models):
        # A proxy or an unusual model can hide what the server is. Only one on the user's own network is probed.
        candidates = list(_DETAIL_READERS)
    else:
        candidates = []
    for candidate in candidates:
        with suppress(*_DISCOVERY_ERRORS):
            detailed = await _DETAIL_READERS[candidate](connection, models, only)
            return [replace(model, engine=candidate) for model in detailed]
    if engine is Engine.OLLAMA:
        return [with_ollama_defaults(model) for model in models]
    return [replace(model, engine=engine) for model in models]


def engine_of_preset(endpoint: Endpoint) -> Engine | None:
    if endpoint.is_managed:
        return Engine.LLAMACPP
    return next((engine for engine in Engine if engine == endpoint.preset.name), None)


def find(models: list[ModelInfo], name: str) -> ModelInfo | None:
    """Find a model by any usual spelling of its name. One that matches in letter case comes first."""
    spellings = (name, f"{name}:latest", f"models/{name}")
    for model in models:
        if model.name in spellings:
            return model
    lower_case = [spelling.lower() for spelling in spellings]
    return next((model for model in models if model.name.lower() in lower_case), None)


def with_ollama_defaults(model: ModelInfo) -> ModelInfo:
    """Assume Ollama's small default window, until Ollama reports the real one."""
    return replace(model, engine=Engine.OLLAMA, truncates=True, window=OLLAMA_DEFAULT_WINDOW, window_is_assumed=True)


async def with_real_window(connection: Connection, model: ModelInfo) -> ModelInfo:
    """Load a model in Ollama with an empty request, and read its window, which is reported only while it is loaded."""
    with suppress(*_DISCOVERY_ERRORS):
        await connection.fetch("/../api/generate", {"model": model.name, "stream": False}, LOAD_SECONDS)
        windows = await _fetch_loaded_windows(connection)
        return replace(model, window=windows[model.name], window_is_assumed=False)
    return model


async def with_loaded_window(connection: Connection, model: ModelInfo) -> ModelInfo:
    """Ask LM Studio again after a request. It loads a model for the first one, and only then has a window for it."""
    if model.engine is Engine.LMSTUDIO and not model.window:
        with suppress(*_DISCOVERY_ERRORS):
            loaded = find(await _read_lmstudio(connection, [], model.name), model.name)
            return replace(model, window=loaded.window) if loaded else model
    return model


async def _fetch_listing(connection: Connection) -> list[Json]:
    wire = await connection.wire()
    listing = await connection.fetch(wire.models_path)
    match listing:
        case {"data": list(entries)} | list(entries):
            return [entry for entry in entries if isinstance(entry, dict) and "id" in entry]
        case {"data": None}:
            return []
    raise failures.unreadable(connection.endpoint, json.dumps(listing).encode())


def _identify_engine(entries: list[Json]) -> Engine | None:
    """Return the kind of server that the owners of its models show."""
    owners = (str(entry.get("owned_by")) for entry in entries)
    return next((_ENGINES_BY_OWNER[owner] for owner in owners if owner in _ENGINES_BY_OWNER), None)


async def _read_llamacpp(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    props = await connection.fetch("/../props")
    window = int(props["default_generation_settings"]["n_ctx"])
    if len(models) > 1:  # It is a router, so the properties belong to no single model.
        return models
    sampling = dict_at(props["default_generation_settings"], "params")
    temperature = round(sampling.get("temperature", _LLAMACPP_DEFAULT_TEMPERATURE), 3)
    model = replace(
        models[0],
        name=only or models[0].name,  # The server ignores the name in a request.
        window=window or models[0].window,
        slots=as_count(props.get("total_slots")),
        tools=as_flag(dict_at(props, "chat_template_caps").get("supports_tools")),
        images=as_flag(dict_at(props, "modalities").get("vision")),
        reasons=True if _THINKING_TEMPLATE.search(str(props.get("chat_template"))) else models[0].reasons,
        temperature=None if temperature == _LLAMACPP_DEFAULT_TEMPERATURE else temperature,
    )
    return [model]


async def _read_ollama(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    loaded_windows = await _fetch_loaded_windows(connection)
    request_slots = asyncio.Semaphore(_MAX_PARALLEL_REQUESTS)
    # A loaded model that sets no window of its own shows the server's default.
    default_windows: list[int] = []

    async def add_details(model: ModelInfo) -> ModelInfo:
        window = loaded_windows.get(model.name, 0)
        model = replace(model, truncates=True, window=window or OLLAMA_DEFAULT_WINDOW, window_is_assumed=not window)
        if only and not find([model], only):
            return model
        with suppress(*_DISCOVERY_ERRORS):
            async with request_slots:
                details = await connection.fetch("/../api/show", {"model": model.name}, _DETAIL_SECONDS)
            if "num_ctx" not in str(details.get("parameters")):
                default_windows.append(window)
            return _with_ollama_details(model, details)
        return model

    detailed = await asyncio.gather(*map(add_details, models))
    default_window = max(default_windows, default=0)
    return [
        _with_window(model, default_window) if model.window_is_assumed and default_window else model
        for model in detailed
    ]


def _with_ollama_details(model: ModelInfo, details: Json) -> ModelInfo:
    facts = dict_at(details, "model_info")
    trained_window = next((as_count(facts[key]) for key in facts if key.endswith(".context_length")), 0)
    size = parse_billions(str(dict_at(details, "details").get("parameter_size")))
    model = replace(model, trained_window=trained_window, size=size or model.size)
    own_temperature = re.search(r"^temperature\s+(\d+(\.\d+)?)", str(details.get("parameters")), re.MULTILINE)
    if own_temperature:
        model = replace(model, temperature=float(own_temperature[1]))
    capabilities = details.get("capabilities")
    if isinstance(capabilities, list):
        model = replace(
            model,
            tools="tools" in capabilities,
            images="vision" in capabilities,
            reasons=True if "thinking" in capabilities else None,
            fills_in_middle="insert" in capabilities,
            embeds="embedding" in capabilities,
            chats="completion" in capabilities,
        )
    if details.get("remote_host") or model.name.endswith(CLOUD_MODEL_SUFFIXES):
        return replace(model, remote=True, window=trained_window, truncates=False, window_is_assumed=False)
    # Ollama replaces a loaded copy that has another window with one that has the model's own.
    own_window = re.search(r"^num_ctx\s+(\d+)", str(details.get("parameters")), re.MULTILINE)
    if own_window:
        model = replace(model, window=int(own_window[1]), window_is_assumed=False)
    return _with_window(model, model.window)


def _with_window(model: ModelInfo, window: int) -> ModelInfo:
    """Set the window, but to no more than the model was trained for."""
    return replace(model, window=min(window, model.trained_window or window))


async def _fetch_loaded_windows(connection: Connection) -> dict[str, int]:
    running = (await connection.fetch("/../api/ps"))["models"] or ()
    windows = {str(entry.get("name") or entry["model"]): as_count(entry.get("context_length")) for entry in running}
    return windows | {name.removesuffix(":latest"): window for name, window in windows.items()}


async def _read_lmstudio(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    listing = await connection.fetch("/../api/v0/models", seconds=_DETAIL_SECONDS)
    return [_from_lmstudio_listing(entry) for entry in listing["data"]]


def _from_lmstudio_listing(entry: Json) -> ModelInfo:
    return replace(
        ModelInfo.from_name(str(entry["id"])),
        window=as_count(entry.get("loaded_context_length")),
        trained_window=as_count(entry.get("max_context_length")),
        # It is never False, because LM Studio has its own way to give tools to any other model.
        tools=True if "tool_use" in (entry.get("capabilities") or ()) else None,
        images=entry["type"] == "vlm",
        embeds=entry["type"] == "embeddings",
        chats=entry["type"] != "embeddings",
    )


_DETAIL_READERS: dict[Engine, Callable[[Connection, list[ModelInfo], str], Awaitable[list[ModelInfo]]]] = {
    Engine.LLAMACPP: _read_llamacpp,
    Engine.OLLAMA: _read_ollama,
    Engine.LMSTUDIO: _read_lmstudio,
}
