"""Which of the discovered models suits a kind of work, and the words for why."""

from collections.abc import Iterable
from typing import NamedTuple

from lca_core.config.endpoint import Endpoint
from lca_core.llm.model_info import ModelInfo

_AMPLE_WINDOW = 16_384
_MIN_COMPLETION_BILLIONS = 1.0
_TOOL_SUPPORT_SCORES = {True: 2, None: 1, False: 0}


class Candidate(NamedTuple):
    endpoint: Endpoint
    model: ModelInfo


def best(task: str, candidates: Iterable[Candidate]) -> Candidate | None:
    """Pick the best model for a task; between equals, the first."""
    suitable = [candidate for candidate in candidates if _is_suitable(task, candidate.model)]
    return max(suitable, key=lambda candidate: _score(task, candidate), default=None)


def describe(model: ModelInfo) -> list[str]:
    """List what is known of a model, in a few words each."""
    facts = []
    if model.chats and model.tools is not None:
        facts.append("tools" if model.tools else "no tools")
    if model.window:
        facts.append(f"{model.window:,} tokens by default" if model.window_is_assumed else f"{model.window:,} tokens")
    if model.size:
        facts.append(f"{model.size:.3g}B" if model.size >= 1 else f"{model.size * 1000:.0f}M")
    abilities = {
        "images": model.images,
        "fills in the middle": model.fills_in_middle,
        "embeddings": model.embeds,
        "runs in a cloud": model.remote,
    }
    facts += [words for words, is_true in abilities.items() if is_true]
    return [*facts, model.retirement] if model.retirement else facts


def _is_suitable(task: str, model: ModelInfo) -> bool:
    return not model.remote and {"embedding": model.embeds, "completion": model.fills_in_middle}.get(task, model.chats)


def _score(task: str, candidate: Candidate) -> tuple[float, ...]:
    model = candidate.model
    if task == "completion":  # It must keep up with typing.
        return model.size >= _MIN_COMPLETION_BILLIONS, -model.size
    options = candidate.endpoint.options
    tools = model.tools if options.supports_tools is None else options.supports_tools
    window = options.context_window or model.window or _AMPLE_WINDOW // 2
    return _TOOL_SUPPORT_SCORES[tools], min(window, _AMPLE_WINDOW), model.size, window
