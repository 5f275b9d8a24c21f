"""What a server tells about its models. Each kind of server has its own words for it."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lca_core.llm import failures
from lca_core.llm.connection import Connection
from lca_core.protocol.errors import ProviderError
from lca_core.protocol.messages import Json

OLLAMA_DEFAULT_WINDOW = 4096
LOAD_SECONDS = 600
_AT_ONCE, _DETAIL_SECONDS = 6, 3
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_OWNERS = {"llamacpp": "llamacpp", "library": "ollama", "organization_owner": "lmstudio", "vllm": "vllm"}
_EMBEDDING = re.compile(r"embed|minilm|\b(bge|e5|gte)\b", re.IGNORECASE)
_NOT_FOR_CHAT = re.compile(r"rerank|whisper|\btts\b|dall-e|moderation|transcribe", re.IGNORECASE)
_FILLS = re.compile(r"qwen2\.5-?coder|qwen3-?coder|codestral|starcoder|codegemma|deepseek-coder|codellama", re.I)
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?) ?([bm])(?![a-z\d])", re.IGNORECASE)
_WRONG_SHAPE = (ProviderError, LookupError, TypeError, ValueError, AttributeError)


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """0 and None mean that the server did not tell."""

    name: str
    window: int = 0
    longest: int = 0
    """The window that it was trained for."""
    max_output: int = 0
    size: float = 0
    """Billions of parameters."""
    tools: bool | None = None
    images: bool | None = None
    fills: bool = False
    """It can fill in the middle."""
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
        """What the name alone gives away."""
        embeds = bool(_EMBEDDING.search(name))
        chats = not (embeds or _NOT_FOR_CHAT.search(name))
        return cls(name, size=_billions(name), fills=bool(_FILLS.search(name)), embeds=embeds, chats=chats)


async def list_models(connection: Connection, only: str = "") -> list[ModelInfo]:
    """After `connection.connect`. With `only`, no other model is asked about in detail. Raises ProviderError."""
    match listing := await connection.fetch((await connection.wire()).models_path):
        case {"data": list(listed)} | list(listed):
            entries = [entry for entry in listed if isinstance(entry, dict) and "id" in entry]
        case {"data": None}:
            entries = []
        case _:
            raise failures.unreadable(connection.endpoint, json.dumps(listing).encode())
    models = [_from_listing(entry) for entry in entries]
    owners = (_OWNERS.get(str(entry.get("owned_by")), "") for entry in entries)
    kind = next(filter(None, owners), connection.endpoint.preset.name)
    # A proxy or an unusual model can hide what the server is, and only one on the user's own network is asked.
    unknown = connection.endpoint.is_local and not any(model.window for model in models)
    for dialect in [_DIALECTS[kind]] if kind in _DIALECTS else _DIALECTS.values() if unknown else ():
        with suppress(*_WRONG_SHAPE):
            return await dialect(connection, models, only)
    return [with_ollama_defaults(model) for model in models] if kind == "ollama" else models


def find(models: list[ModelInfo], name: str) -> ModelInfo | None:
    spellings = (name, f"{name}:latest", f"models/{name}")
    exact = (model for model in models if model.name in spellings)
    in_any_case = (model for model in models if model.name.lower() in map(str.lower, spellings))
    return next(exact, None) or next(in_any_case, None)


def with_ollama_defaults(model: ModelInfo) -> ModelInfo:
    """The worst that may be so, until Ollama tells otherwise."""
    return replace(model, truncates=True, window=OLLAMA_DEFAULT_WINDOW, window_is_assumed=True)


async def with_real_window(connection: Connection, model: ModelInfo) -> ModelInfo:
    """Ollama tells its window only for a loaded model. An empty request loads it, as the first real one would."""
    with suppress(*_WRONG_SHAPE):
        await connection.fetch("/../api/generate", {"model": model.name, "stream": False}, LOAD_SECONDS)
        return replace(model, window=(await _loaded_windows(connection))[model.name], window_is_assumed=False)
    return model


def _from_listing(entry: Json) -> ModelInfo:
    model, meta, can = ModelInfo.from_name(str(entry["id"])), _part(entry, "meta"), _part(entry, "capabilities")
    window = next(filter(None, (_count(entry.get(name)) for name in _WINDOW_FIELDS)), _count(meta.get("n_ctx")))
    most = _count(_part(entry, "top_provider").get("max_completion_tokens") or entry.get("max_completion_tokens"))
    takes = entry.get("supported_parameters")
    return replace(
        model,
        window=window,
        longest=_count(meta.get("n_ctx_train")),
        max_output=most or _count(entry.get("max_tokens")),
        size=_count(meta.get("n_params")) / 1e9 or model.size,
        tools="tools" in takes if isinstance(takes, list) else _flag(can.get("function_calling")),
        images=_flag(_part(can, "image_input").get("supported", can.get("vision"))),
    )


async def _llamacpp(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    props = await connection.fetch("/../props")
    window = int(props["default_generation_settings"]["n_ctx"])
    if len(models) > 1:  # It is a router, and these are no one model's.
        return models
    told = replace(
        models[0],
        window=window or models[0].window,
        tools=_flag(_part(props, "chat_template_caps").get("supports_tools")),
        images=_flag(_part(props, "modalities").get("vision")),
    )
    # It ignores the model's name.
    return [replace(told, name=only or told.name)]


async def _ollama(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    loaded, turns = await _loaded_windows(connection), asyncio.Semaphore(_AT_ONCE)
    plain: list[str] = []

    async def described(model: ModelInfo) -> ModelInfo:
        window = loaded.get(model.name, 0)
        model = replace(model, truncates=True, window=window or OLLAMA_DEFAULT_WINDOW, window_is_assumed=not window)
        if only and not find([model], only):
            return model
        with suppress(*_WRONG_SHAPE):
            async with turns:
                shown = await connection.fetch("/../api/show", {"model": model.name}, _DETAIL_SECONDS)
            plain.extend([model.name] * ("num_ctx" not in str(shown.get("parameters"))))
            return _with_ollamas_details(model, shown)
        return model

    found = await asyncio.gather(*map(described, models))
    # A loaded model that sets no window of its own shows the server's default.
    usual = max((loaded.get(model.name, 0) for model in found if model.name in plain), default=0)
    return [replace(m, window=min(usual, m.longest or usual)) if m.window_is_assumed and usual else m for m in found]


def _with_ollamas_details(model: ModelInfo, shown: Json) -> ModelInfo:
    longest = next((_count(v) for k, v in _part(shown, "model_info").items() if k.endswith(".context_length")), 0)
    size = _billions(str(_part(shown, "details").get("parameter_size"))) or model.size
    model = replace(model, longest=longest, size=size)
    if isinstance(can := shown.get("capabilities"), list):
        model = replace(model, tools="tools" in can, images="vision" in can, fills="insert" in can)
        model = replace(model, embeds="embedding" in can, chats="completion" in can)
    if shown.get("remote_host") or model.name.endswith((":cloud", "-cloud")):
        return replace(model, remote=True, window=longest, truncates=False, window_is_assumed=False)
    # A loaded copy with another window is replaced by one with the model's own.
    if own := re.search(r"^num_ctx\s+(\d+)", str(shown.get("parameters")), re.MULTILINE):
        model = replace(model, window=int(own[1]), window_is_assumed=False)
    return replace(model, window=min(model.window, longest or model.window))


async def _loaded_windows(connection: Connection) -> dict[str, int]:
    running = (await connection.fetch("/../api/ps"))["models"] or ()
    windows = {str(entry.get("name") or entry["model"]): _count(entry.get("context_length")) for entry in running}
    return windows | {name.removesuffix(":latest"): window for name, window in windows.items()}


async def _lmstudio(connection: Connection, models: list[ModelInfo], only: str) -> list[ModelInfo]:
    return [
        replace(
            ModelInfo.from_name(str(entry["id"])),
            window=_count(entry.get("loaded_context_length")),
            longest=_count(entry.get("max_context_length")),
            # It has a way of its own to give tools to any other model.
            tools=True if "tool_use" in (entry.get("capabilities") or ()) else None,
            images=entry["type"] == "vlm",
            embeds=entry["type"] == "embeddings",
            chats=entry["type"] != "embeddings",
        )
        for entry in (await connection.fetch("/../api/v0/models"))["data"]
    ]


_DIALECTS: dict[str, Callable[[Connection, list[ModelInfo], str], Awaitable[list[ModelInfo]]]] = {
    "llamacpp": _llamacpp,
    "ollama": _ollama,
    "lmstudio": _lmstudio,
}


def _billions(text: str) -> float:
    sizes = (int(n or 1) * float(size) / (1000 if unit in "mM" else 1) for n, size, unit in _SIZE.findall(text[:200]))
    # "1M" in a name is a window.
    return max((size for size in sizes if size >= 0.01), default=0)


def _part(entry: Json, name: str) -> Json:
    return part if isinstance(part := entry.get(name), dict) else {}


def _count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def _flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None
