"""Ask a server about its models. Each kind of server has its own fields and routes for this."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lca_core.config.endpoint import CLOUD_MODEL_SUFFIXES
from lca_core.llm import failures
from lca_core.llm.connection import Connection
from lca_core.protocol.errors import ProviderError
from lca_core.protocol.messages import Json

OLLAMA_DEFAULT_WINDOW = 4096
LOAD_SECONDS = 600
_MAX_PARALLEL_REQUESTS = 6
_DETAIL_SECONDS = 3
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_SERVERS_BY_OWNER = {"llamacpp": "llamacpp", "library": "ollama", "organization_owner": "lmstudio", "vllm": "vllm"}
_EMBEDDING = re.compile(r"embed|minilm|\b(bge|e5|gte)\b", re.IGNORECASE)
_NOT_FOR_CHAT = re.compile(r"rerank|whisper|\btts\b|dall-e|moderation|transcribe", re.IGNORECASE)
_FIM_CAPABLE = re.compile(r"qwen2\.5-?coder|qwen3-?coder|codestral|starcoder|codegemma|deepseek-coder|codellama", re.I)
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?) ?([bm])(?![a-z\d])", re.IGNORECASE)
_DISCOVERY_ERRORS = (ProviderError, LookupError, TypeError, ValueError, AttributeError)
"""A request failed, or its reply did not have the expected fields."""


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """What is known about a model. 0 and None mean that the server did not report it."""

    name: str
    window: int = 0
    trained_window: int = 0
    """The window that it was trained for."""
    max_output: int = 0
    size: float = 0
    """Billions of parameters."""
    tools: bool | None = None
    images: bool | None = None
    fills_in_middle: bool = False
    embeds: bool = False
    chats: bool = True
    remote: bool = False
    """The server passes its requests on to a cloud."""
    truncates: bool = False
    """The server cuts a prompt that is too long, and does not say so."""
    window_is_assumed: bool = False
    """The window is the server's usual one, since the model is not loaded."""

    @classmethod
    def from_name(cls, name: str) -> "ModelInfo":
        """Guess what a model can do from its name alone."""
        embeds = bool(_EMBEDDING.search(name))
        return cls(
            name,
            size=_parse_billions(name),
            fills_in_middle=bool(_FIM_CAPABLE.search(name)),
            embeds=embeds,
            chats=not (embeds or _NOT_FOR_CHAT.search(name)),
        )


async def list_models(connection: Connection, only: str = "") -> list[ModelInfo]:
    """List the models of a connected server. With `only`, ask for the details of no other. Raises ProviderError."""
    entries = await _fetch_listing(connection)
    models = [_from_listing(entry) for entry in entries]
    server = _identify_server(entries) or connection.endpoint.preset.name
    if server in _DETAIL_READERS:
        readers = [_DETAIL_READERS[server]]
    elif connection.endpoint.is_local and not any(model.window for model in models):
        # A proxy or an unusual model can hide what the server is. Only one on the user's own network is probed.
        readers = list(_DETAIL_READERS.values())
    else:
        readers = []
    for read_details in readers:
        with suppress(*_DISCOVERY_ERRORS):
            return await read_details(connection, models, only)
    if server == "ollama":
        return [with_ollama_defaults(model) for model in models]
    return models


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
    return replace(model, truncates=True, window=OLLAMA_DEFAULT_WINDOW, window_is_assumed=True)


async def with_real_window(connection: Connection, model: ModelInfo) -> ModelInfo:
    """Load a model in Ollama with an empty request, and read its window, which is reported only while it is loaded."""
    with suppress(*_DISCOVERY_ERRORS):
        await connection.fetch("/../api/generate", {"model": model.name, "stream": False}, LOAD_SECONDS)
        windows = await _fetch_loaded_windows(connection)
        return replace(model, window=windows[model.name], window_is_assumed=False)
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


def _identify_server(entries: list[Json]) -> str:
    """Return the kind of server that the owners of its models show, or ""."""
    for entry in entries:
        owner = str(entry.get("owned_by"))
        if owner in _SERVERS_BY_OWNER:
            return _SERVERS_BY_OWNER[owner]
    return ""


def _from_listing(entry: Json) -> ModelInfo:
    model = ModelInfo.from_name(str(entry["id"]))
    meta = _object_at(entry, "meta")
    capabilities = _object_at(entry, "capabilities")
    windows = [_as_count(entry.get(name)) for name in _WINDOW_FIELDS]
    top_provider = _object_at(entry, "top_provider")
    max_output = _as_count(top_provider.get("max_completion_tokens") or entry.get("max_completion_tokens"))
    parameters = entry.get("supported_parameters")
    tools = "tools" in parameters if isinstance(parameters, list) else _as_flag(capabilities.get("function_calling"))
    return replace(
        model,
        window=next(filter(None, windows), _as_count(meta.get("n_ctx"))),
        trained_window=_as_count(meta.get("n_ctx_train")),
        max_output=max_output or _as_count(entry.get("max_tokens")),
        size=_as_count(meta.get("n_params")) / 1e9 or model.size,
        tools=tools,
        images=_as_flag(_object_at(capabilities, "image_input").get("supported", capabilities.get("vision"))),
    )


async def _read_llamacpp(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    props = await connection.fetch("/../props")
    window = int(props["default_generation_settings"]["n_ctx"])
    if len(models) > 1:  # It is a router, so the properties belong to no single model.
        return models
    model = replace(
        models[0],
        name=only or models[0].name,  # The server ignores the name in a request.
        window=window or models[0].window,
        tools=_as_flag(_object_at(props, "chat_template_caps").get("supports_tools")),
        images=_as_flag(_object_at(props, "modalities").get("vision")),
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
    facts = _object_at(details, "model_info")
    trained_window = next((_as_count(facts[key]) for key in facts if key.endswith(".context_length")), 0)
    size = _parse_billions(str(_object_at(details, "details").get("parameter_size")))
    model = replace(model, trained_window=trained_window, size=size or model.size)
    capabilities = details.get("capabilities")
    if isinstance(capabilities, list):
        model = replace(
            model,
            tools="tools" in capabilities,
            images="vision" in capabilities,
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
    windows = {str(entry.get("name") or entry["model"]): _as_count(entry.get("context_length")) for entry in running}
    return windows | {name.removesuffix(":latest"): window for name, window in windows.items()}


async def _read_lmstudio(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    listing = await connection.fetch("/../api/v0/models")
    return [_from_lmstudio_listing(entry) for entry in listing["data"]]


def _from_lmstudio_listing(entry: Json) -> ModelInfo:
    return replace(
        ModelInfo.from_name(str(entry["id"])),
        window=_as_count(entry.get("loaded_context_length")),
        trained_window=_as_count(entry.get("max_context_length")),
        # It is never False, because LM Studio has its own way to give tools to any other model.
        tools=True if "tool_use" in (entry.get("capabilities") or ()) else None,
        images=entry["type"] == "vlm",
        embeds=entry["type"] == "embeddings",
        chats=entry["type"] != "embeddings",
    )


_DETAIL_READERS: dict[str, Callable[[Connection, list[ModelInfo], str], Awaitable[list[ModelInfo]]]] = {
    "llamacpp": _read_llamacpp,
    "ollama": _read_ollama,
    "lmstudio": _read_lmstudio,
}


def _parse_billions(text: str) -> float:
    """Find a parameter count such as "7b", "8x7B" or "135M", and return it in billions, or 0."""
    sizes = []
    for experts, number, unit in _SIZE.findall(text[:200]):
        size = int(experts or 1) * float(number)
        sizes.append(size / 1000 if unit in "mM" else size)
    # "1M" in a name is a window.
    return max((size for size in sizes if size >= 0.01), default=0)


def _object_at(entry: Json, key: str) -> Json:
    value = entry.get(key)
    return value if isinstance(value, dict) else {}


def _as_count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def _as_flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None
