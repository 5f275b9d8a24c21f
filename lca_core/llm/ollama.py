"""A larger context window for a model in Ollama. Its OpenAI endpoint cannot ask for one, but a derived model can."""

import re
from dataclasses import replace

from lca_core.config.endpoint import Endpoint
from lca_core.llm import discovery, quirks
from lca_core.llm.connection import Connection
from lca_core.llm.discovery import OLLAMA_DEFAULT_WINDOW, ModelInfo
from lca_core.protocol.errors import UsageError

_OFFERED_WINDOW = 32_768
_DERIVED = re.compile(r"-lca\d+$")


def has_small_window(model: ModelInfo) -> bool:
    return model.truncates and model.window <= OLLAMA_DEFAULT_WINDOW and offered_window(model) > model.window


def offered_window(model: ModelInfo) -> int:
    return min(_OFFERED_WINDOW, model.longest or _OFFERED_WINDOW)


async def enlarge_window(connection: Connection, endpoint: Endpoint, window: int = 0) -> str:
    """After `connection.connect`. Derive the model, use it in this one's place from now on, and say so."""
    if endpoint.is_managed:
        raise UsageError("This is the server of `lca local`.", "`lca local --context TOKENS` sets its window.")
    models = await discovery.list_models(connection, endpoint.model)
    if not any(model.truncates for model in models):
        raise UsageError(
            f"{endpoint.display_url} is not Ollama, so LCA cannot change its context window.",
            "Start that server with a larger one: llama-server takes -c, and vLLM --max-model-len.",
        )
    if not (model := discovery.find(models, endpoint.model)):
        raise UsageError(f"Ollama has no model {endpoint.model}.", "`lca models` lists what it has.")
    window = window or offered_window(model)
    if not OLLAMA_DEFAULT_WINDOW // 2 <= window <= (model.longest or window):
        most = f" and at most {model.longest:,}" if model.longest else ""
        raise UsageError(f"{model.name} takes at least {OLLAMA_DEFAULT_WINDOW // 2:,}{most} tokens.")
    name = f"{_DERIVED.sub('', model.name)}{':latest' * (':' not in model.name)}-lca{window}"
    request = {"model": name, "from": model.name, "parameters": {"num_ctx": window}, "stream": False}
    await connection.fetch("/../api/create", request, discovery.LOAD_SECONDS)
    quirks.set_derived_model(replace(endpoint, model=model.name), name)
    return (
        f"{model.name} now runs as {name}, with {window:,} tokens. It shares the weights, and needs more memory. "
        f"`ollama rm {name}` takes this back."
    )
