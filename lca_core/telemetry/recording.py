"""Turns, agents and model requests, as metrics and as spans by OpenTelemetry's GenAI conventions."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from lca_core.config.endpoint import Endpoint
from lca_core.protocol.errors import ContextError, LcaError, ProviderError
from lca_core.protocol.events import Emit, EndReason, Event, Reasoning, Text, Usage
from lca_core.telemetry import metrics
from lca_core.telemetry.names import Redact
from lca_core.telemetry.spans import Span

_PROVIDERS = {"claude": "anthropic", "gemini": "gcp.gemini"}
"""The presets that the conventions have another name for."""
_USAGE = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cached": "gen_ai.usage.cache_read.input_tokens",
}
_MOST_TOKENS = 2**31


def turn(work: Coroutine[None, None, EndReason], chat: str, on_end: Callable[[Span], None]) -> asyncio.Task[EndReason]:
    """Start `work` as a task with a trace of its own, whose spans all go to `on_end`."""
    span = Span("invoke_agent", "lca", {"gen_ai.agent.name": "lca", "gen_ai.conversation.id": chat}, None, on_end)

    def ended(task: asyncio.Task[EndReason]) -> None:
        error = None if task.cancelled() else task.exception()
        reason = "stopped" if task.cancelled() else "failed" if error else task.result()
        if reason == "finished" and not span.has_children:  # It was a command such as /help.
            return
        metrics.TURNS.add(reason)
        span.attributes["lca.outcome"] = reason
        span.error = _kind(error) if error else "failed" * (reason == "failed")
        span.end()

    with span.current():
        task = asyncio.create_task(work)
    task.add_done_callback(ended)
    return task


def count_step() -> None:
    """Count one reply of a model in an agent's loop."""
    metrics.STEPS.add()


@contextmanager
def agent(name: str, conversation: str) -> Iterator[None]:
    """One that works for another. The chat's own has no name, since the turn stands for it."""
    if not name:
        yield
        return
    span = Span("invoke_agent", name, {"gen_ai.agent.name": name, "gen_ai.conversation.id": conversation})
    with _ending(span), span.current():
        yield


@dataclass(eq=False, slots=True)
class Request:
    span: Span
    usage: Usage | None = None
    """For the caller to fill in."""
    first_token: float | None = None

    def watching(self, emit: Emit) -> Emit:
        def watched(event: Event) -> None:
            if self.first_token is None and isinstance(event, Text | Reasoning):
                self.first_token = self.span.seconds
            emit(event)

        return watched


@contextmanager
def request(endpoint: Endpoint, redact: Redact, purpose: Literal["chat", "completion"] = "chat") -> Iterator[Request]:
    provider, model = endpoint.preset.name, metrics.MODELS.label(endpoint.model, redact)
    labels = provider, model, purpose
    span = Span("chat", model, {"gen_ai.provider.name": _PROVIDERS.get(provider, provider)})
    span.attributes["gen_ai.request.model"] = model
    metrics.REQUESTS.add(*labels)
    with _ending(span):
        try:
            yield (made := Request(span))
        except Exception as error:
            metrics.REQUEST_FAILURES.add(*labels, _kind(error))
            raise
        metrics.REQUEST_SECONDS.add(span.seconds, *labels)
        if made.first_token is not None:
            metrics.FIRST_TOKEN_SECONDS.add(made.first_token, *labels)
            span.attributes["gen_ai.response.time_to_first_chunk"] = made.first_token
        for kind, attribute in _USAGE.items() if made.usage else ():
            # The number is the server's word, and a counter must not fall or overflow.
            span.attributes[attribute] = count = min(max(getattr(made.usage, kind), 0), _MOST_TOKENS)
            metrics.TOKENS.add(*labels, kind, count=count)


@contextmanager
def _ending(span: Span) -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        span.attributes["lca.outcome"] = "stopped"
        raise
    except Exception as error:
        span.error = _kind(error)
        raise
    finally:
        span.end()


def _kind(error: BaseException) -> str:
    if isinstance(error, ProviderError):
        return "context" if isinstance(error, ContextError) else error.failure.value
    return "failed" if isinstance(error, LcaError) else "internal"
