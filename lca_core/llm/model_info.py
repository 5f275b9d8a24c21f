"""What is known about a model, and what a server's list of models says of it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from lca_core.config.schema import Prices
from lca_core.protocol.json_fields import dict_at
from lca_core.protocol.messages import Json

_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_RETIREMENT_FIELDS = ("shutdown_date", "retires_at", "expiration_date", "deprecation")
_PRICE_FIELDS = {
    "input": "prompt",
    "output": "completion",
    "cached": "input_cache_read",
    "cacheWrite": "input_cache_write",
}
_EMBEDDING = re.compile(r"embed|minilm|\b(bge|e5|gte)\b", re.IGNORECASE)
_NOT_FOR_CHAT = re.compile(r"rerank|whisper|\btts\b|dall-e|moderation|transcribe", re.IGNORECASE)
_FIM_CAPABLE = re.compile(r"qwen2\.5-?coder|qwen3-?coder|codestral|starcoder|codegemma|deepseek-coder|codellama", re.I)
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?) ?([bm])(?![a-z\d])", re.IGNORECASE)


class Engine(StrEnum):
    """A server that runs models itself. The values are the names of the presets."""

    OLLAMA = "ollama"
    LLAMACPP = "llamacpp"
    LMSTUDIO = "lmstudio"
    VLLM = "vllm"


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """0 and None mean that the server did not report it."""

    name: str
    engine: Engine | None = None
    window: int = 0
    trained_window: int = 0
    """The window that it was trained for."""
    max_output: int = 0
    slots: int = 0
    """How many requests the server works on at once."""
    size: float = 0
    """Billions of parameters."""
    tools: bool | None = None
    images: bool | None = None
    reasons: bool | None = None
    temperature: float | None = None
    """The default that the model or the server's owner has set."""
    prices: Prices | None = None
    retirement: str = ""
    """How the server lists its end, such as "retires on 2027-04-30"."""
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
            size=parse_billions(name),
            fills_in_middle=bool(_FIM_CAPABLE.search(name)),
            embeds=embeds,
            chats=not (embeds or _NOT_FOR_CHAT.search(name)),
        )

    @classmethod
    def from_listing(cls, entry: Json) -> "ModelInfo":
        """Read an entry of /models, with the fields that each cloud and engine adds."""
        model = cls.from_name(str(entry["id"]))
        meta = dict_at(entry, "meta")
        capabilities = dict_at(entry, "capabilities")
        windows = [as_count(entry.get(name)) for name in _WINDOW_FIELDS]
        top_provider = dict_at(entry, "top_provider")
        max_output = as_count(top_provider.get("max_completion_tokens") or entry.get("max_completion_tokens"))
        tools = as_flag(capabilities.get("function_calling"))
        reasons = as_flag(dict_at(capabilities, "thinking").get("supported", capabilities.get("reasoning")))
        parameters = entry.get("supported_parameters")
        if isinstance(parameters, list):
            tools = "tools" in parameters
            reasons = "reasoning" in parameters
        temperature = dict_at(entry, "default_parameters").get("temperature", entry.get("default_model_temperature"))
        return replace(
            model,
            window=next(filter(None, windows), as_count(meta.get("n_ctx"))),
            trained_window=as_count(meta.get("n_ctx_train")),
            max_output=max_output or as_count(entry.get("max_tokens")),
            size=as_count(meta.get("n_params")) / 1e9 or model.size,
            tools=tools,
            images=as_flag(dict_at(capabilities, "image_input").get("supported", capabilities.get("vision"))),
            reasons=reasons,
            temperature=temperature if isinstance(temperature, int | float) else None,
            prices=_listed_prices(dict_at(entry, "pricing")),
            retirement=_retirement(entry),
        )


def _listed_prices(pricing: Json) -> Prices | None:
    """Read OpenRouter's prices, which are for one token. A router's own model has negative ones."""
    with suppress(TypeError, ValueError):
        given = {ours: float(pricing[theirs]) * 1e6 for ours, theirs in _PRICE_FIELDS.items() if theirs in pricing}
        return Prices.model_validate(given) if given else None
    return None


def _retirement(entry: Json) -> str:
    date = next(filter(None, (_as_date(entry.get(name)) for name in _RETIREMENT_FIELDS)), "")
    if entry.get("lifecycle") == "retired":
        words = "is retired"
    elif date:
        words = f"retires on {date}"
    elif entry.get("lifecycle") == "deprecated":
        words = "is deprecated"
    else:
        return ""
    successor = entry.get("deprecation_replacement_model")
    return f"{words}, in favour of {successor}" if successor else words


def _as_date(value: Any) -> str:
    """Read a time in ISO 8601, or in seconds, which Azure gives under `inference`."""
    if isinstance(value, dict):
        value = value.get("inference")
    with suppress(TypeError, ValueError, OverflowError, OSError):
        time = datetime.fromtimestamp(value, UTC) if as_count(value) else datetime.fromisoformat(value)
        return time.date().isoformat()
    return ""


def parse_billions(text: str) -> float:
    """Find a parameter count such as "7b", "8x7B" or "135M", and return it in billions, or 0."""
    sizes = []
    for experts, number, unit in _SIZE.findall(text[:200]):
        size = int(experts or 1) * float(number)
        sizes.append(size / 1000 if unit in "mM" else size)
    # "1M" in a name is a window.
    return max((size for size in sizes if size >= 0.01), default=0)


def as_count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def as_flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None
