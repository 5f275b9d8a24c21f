"""A larger context window for a model in Ollama. Its OpenAI endpoint cannot ask for one, but a derived model can."""

import re
from dataclasses import replace

from lca_core.config.endpoint import Endpoint
from lca_core.llm import discovery, model_table
from lca_core.llm.connection import Connection
from lca_core.llm.discovery import OLLAMA_DEFAULT_WINDOW
from lca_core.llm.model_info import ModelInfo
from lca_core.protocol.errors import UsageError

_OFFERED_WINDOW = 32_768
_MIN_WINDOW = OLLAMA_DEFAULT_WINDOW // 2
_DERIVED_SUFFIX = re.compile(r"-lca\d+$")


def has_small_window(model: ModelInfo) -> bool:
    return model.truncates and model.window <= OLLAMA_DEFAULT_WINDOW and offered_window(model) > model.window


def offered_window(model: ModelInfo) -> int:
    return min(_OFFERED_WINDOW, model.trained_window or _OFFERED_WINDOW)


async def enlarge_window(connection: Connection, endpoint: Endpoint, window: int = 0) -> str:
    """Derive a model with a larger window on a connected server, and use it from now on. Return a report."""
    if endpoint.is_managed:
        raise UsageError("This is the server of `lca local`.", "`lca local --context TOKENS` sets its window.")
    models = await discovery.list_models(connection, endpoint.model)
    if not any(model.truncates for model in models):
        raise UsageError(
            f"{endpoint.display_url} is not Ollama, so LCA cannot change its context window.",
            "Start that server with a larger one: llama-server takes -c, and vLLM --max-model-len.",
        )
    model = discovery.find(models, endpoint.model)
    if not model:
        raise UsageError(f"Ollama has no model {endpoint.model}.", "`lca models` lists what it has.")
    window = window or offered_window(model)
    if not _MIN_WINDOW <= window <= (model.trained_window or window):
        upper_limit = f" and at most {model.trained_window:,}" if model.trained_window else ""
        raise UsageError(f"{model.name} takes at least {_MIN_WINDOW:,}{upper_limit} tokens.")
    base_name = _DERIVED_SUFFIX.sub("", model.name)
    if ":" not in model.name:
        base_name += ":latest"
    name = f"{base_name}-lca{window}"
    request = {"model": name, "from": model.name, "parameters": {"num_ctx": window}, "stream": False}
    await connection.fetch("/../api/create", request, discovery.LOAD_SECONDS)
    model_table.set_derived_model(replace(endpoint, model=model.name), name)
    return (
        f"{model.name} now runs as {name}, with {window:,} tokens. It shares the weights, and needs more memory. "
        f"`ollama rm {name}` undoes this."
    )
