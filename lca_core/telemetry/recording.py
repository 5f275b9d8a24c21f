"""Agents and model requests, as metrics and as spans that follow OpenTelemetry's GenAI conventions."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from lca_core.config.endpoint import Endpoint
from lca_core.protocol.errors import ContextError, LcaError, ProviderError
from lca_core.protocol.events import Emit, Event, Reasoning, Text, Usage
from lca_core.telemetry import metrics
from lca_core.telemetry.names import Redact
from lca_core.telemetry.tracing import SpanAttributes, SpanHandle, start_span

RequestPurpose = Literal["chat", "completion"]

_CONVENTIONAL_PROVIDER_NAMES = {"claude": "anthropic", "gemini": "gcp.gemini"}
"""The presets that have another name in the conventions."""
_USAGE_ATTRIBUTES = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cached": "gen_ai.usage.cache_read.input_tokens",
}
_MAX_TOKENS = 2**31


def count_step() -> None:
    """Count one reply of a model in an agent's loop."""
    metrics.get().steps.inc()


@contextmanager
def trace_agent(name: str, conversation: str) -> Iterator[None]:
    """Trace a sub-agent or a team's agent. The chat's main agent has no name, and the turn's span stands for it."""
    if not name:
        yield
        return
    attributes: SpanAttributes = {"gen_ai.agent.name": name, "gen_ai.conversation.id": conversation}
    with _span("invoke_agent", name, attributes) as span, span.as_parent():
        yield


@dataclass(eq=False, slots=True)
class RequestRecord:
    usage: Usage | None = None
    """The caller sets it."""
    first_token_seconds: float | None = None
    start_time: float = field(default_factory=time.monotonic)

    def wrap_emit(self, emit: Emit) -> Emit:
        """Wrap `emit`, to note when the first text or reasoning arrives."""

        def note_and_emit(event: Event) -> None:
            if self.first_token_seconds is None and isinstance(event, Text | Reasoning):
                self.first_token_seconds = time.monotonic() - self.start_time
            emit(event)

        return note_and_emit


@contextmanager
def record_request(endpoint: Endpoint, redact: Redact, purpose: RequestPurpose = "chat") -> Iterator[RequestRecord]:
    """Count, time and trace one request to a model, with its retries."""
    provider = endpoint.preset.name
    model = metrics.MODEL_LABELS.label_for(endpoint.model, redact)
    labels = (provider, model, purpose)
    attributes: SpanAttributes = {
        "gen_ai.provider.name": _CONVENTIONAL_PROVIDER_NAMES.get(provider, provider),
        "gen_ai.request.model": model,
    }
    metrics.count_request(labels)
    with _span("chat", model, attributes):
        record = RequestRecord()
        try:
            yield record
        except Exception as error:
            metrics.get().request_failures.labels(*labels, error_kind(error)).inc()
            raise
        attributes |= _record_reply(record, labels)


def error_kind(error: BaseException) -> str:
    """Return the one word that stands for an error in a label or a span."""
    if isinstance(error, ContextError):
        return "context"
    if isinstance(error, ProviderError):
        return error.failure.value
    return "failed" if isinstance(error, LcaError) else "internal"


def _record_reply(record: RequestRecord, labels: tuple[str, ...]) -> SpanAttributes:
    """Add a reply's times and tokens to the metrics, and return them as attributes for its span."""
    seconds = time.monotonic() - record.start_time
    attributes: SpanAttributes = {}
    registry = metrics.get()
    registry.observe(registry.request_seconds, labels, seconds)
    if record.first_token_seconds is not None:
        registry.observe(registry.first_token_seconds, labels, record.first_token_seconds)
        attributes["gen_ai.response.time_to_first_chunk"] = record.first_token_seconds
    if record.usage:
        for kind, attribute in _USAGE_ATTRIBUTES.items():
            # The server may report any number, and a counter must not fall or overflow.
            count = min(max(getattr(record.usage, kind), 0), _MAX_TOKENS)
            registry.tokens.labels(*labels, kind).inc(count)
            attributes[attribute] = count
    return attributes


@contextmanager
def _span(operation: str, subject: str, attributes: SpanAttributes) -> Iterator[SpanHandle]:
    """Trace a block. The span gets the `attributes` as they are when the block ends."""
    span = start_span(operation)
    failure = ""
    try:
        yield span
    except asyncio.CancelledError:
        attributes["lca.outcome"] = "stopped"
        raise
    except Exception as error:
        failure = error_kind(error)
        raise
    finally:
        span.end(f"{operation} {subject}", attributes, failure)
