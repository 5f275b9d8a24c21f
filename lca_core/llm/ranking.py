"""Which of the discovered models suits a kind of work, and the words for why."""

from collections.abc import Iterable

from lca_core.config.endpoint import Endpoint
from lca_core.llm.discovery import ModelInfo

Candidate = tuple[Endpoint, ModelInfo]

ROOMY_WINDOW = 16_384
_SMALLEST_TO_COMPLETE = 1.0


def best(kind: str, candidates: Iterable[Candidate]) -> Candidate | None:
    """Between equals, the first."""
    suitable = [candidate for candidate in candidates if _suits(kind, candidate[1])]
    return max(suitable, key=lambda candidate: _merit(kind, *candidate), default=None)


def facts(model: ModelInfo) -> list[str]:
    size = f"{model.size:.3g}B" if model.size >= 1 else f"{model.size * 1000:.0f}M"
    told = {
        {True: "tools", False: "no tools", None: ""}[model.tools]: model.chats,
        f"{model.window:,} tokens" + " by default" * model.assumed: model.window,
        size: model.size,
        "images": model.images,
        "fills in the middle": model.fills,
        "embeddings": model.embeds,
        "runs in a cloud": model.remote,
    }
    return [words for words, holds in told.items() if words and holds]


def _suits(kind: str, model: ModelInfo) -> bool:
    return not model.remote and {"embedding": model.embeds, "completion": model.fills}.get(kind, model.chats)


def _merit(kind: str, endpoint: Endpoint, model: ModelInfo) -> tuple[float, ...]:
    if kind == "completion":  # It must keep up with typing.
        return model.size >= _SMALLEST_TO_COMPLETE, -model.size
    given = endpoint.options
    tools = model.tools if given.supports_tools is None else given.supports_tools
    window = given.context_window or model.window or ROOMY_WINDOW // 2
    return {True: 2, None: 1, False: 0}[tools], min(window, ROOMY_WINDOW), model.size, window
