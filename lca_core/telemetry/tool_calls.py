"""Tool calls, as metrics and spans. A call works twice, to prepare and to apply, and may wait long in between."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lca_core.protocol.events import ToolStatus
from lca_core.protocol.messages import ToolCall
from lca_core.telemetry import metrics
from lca_core.telemetry.names import Redact
from lca_core.telemetry.tracing import SpanAttributes, SpanHandle, start_span

_OPERATION = "execute_tool"
_UNKNOWN_TOOL = "unknown"


@dataclass(eq=False, slots=True)
class _RunningCall:
    call: ToolCall
    """Keeps the object alive, so that no other call gets its `id()`."""
    span: SpanHandle
    work_seconds: float = 0


class ToolCallTelemetry:
    def __init__(self) -> None:
        self._running: dict[int, _RunningCall] = {}
        """By `id(call)`, because two models may give their calls the same `call.id`."""

    @contextmanager
    def time_work(self, call: ToolCall) -> Iterator[None]:
        """Add the time of a block to the call's work."""
        if id(call) not in self._running:
            self._running[id(call)] = _RunningCall(call, start_span(_OPERATION))
        running = self._running[id(call)]
        start_time = time.monotonic()
        try:
            with running.span.as_parent():
                yield
        finally:
            running.work_seconds += time.monotonic() - start_time

    @contextmanager
    def exclude_wait(self, call: ToolCall) -> Iterator[None]:
        """Subtract a wait for the user, inside `time_work`, from the call's work."""
        start_time = time.monotonic()
        try:
            yield
        finally:
            running = self._running.get(id(call))
            if running:
                running.work_seconds -= time.monotonic() - start_time

    def record_end(self, call: ToolCall, status: ToolStatus, tools: Iterable[str], redact: Redact) -> None:
        """Count the call and end its span. A name that is not in `tools` is the model's own text, and is not kept."""
        name = metrics.TOOL_LABELS.label_for(call.name, redact) if call.name in tools else _UNKNOWN_TOOL
        running = self._running.pop(id(call), None)
        registry = metrics.get()
        registry.tool_calls.labels(name, status).inc()
        if running and status in ("ok", "failed"):
            registry.observe(registry.tool_seconds, (name,), max(running.work_seconds, 0))
        span = running.span if running else start_span(_OPERATION)
        attributes: SpanAttributes = {"gen_ai.tool.type": "function", "gen_ai.tool.name": name, "lca.outcome": status}
        span.end(f"{_OPERATION} {name}", attributes, "failed" if status == "failed" else "")
