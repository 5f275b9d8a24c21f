"""Tool calls, as metrics and spans. A call works twice, to prepare and to apply, and may wait long in between."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lca_core.protocol.events import ToolStatus
from lca_core.protocol.messages import ToolCall
from lca_core.telemetry import metrics
from lca_core.telemetry.names import Redact
from lca_core.telemetry.spans import Span

_UNKNOWN = "unknown"


@dataclass(eq=False, slots=True)
class _Open:
    call: ToolCall
    span: Span = field(default_factory=lambda: Span("execute_tool", "", {"gen_ai.tool.type": "function"}))
    seconds: float = 0


class ToolCalls:
    def __init__(self) -> None:
        self._open: dict[int, _Open] = {}
        """By the call's identity, since two models may give their calls the same id."""

    @contextmanager
    def working(self, call: ToolCall) -> Iterator[None]:
        entry = self._open.get(id(call)) or self._open.setdefault(id(call), _Open(call))
        began = time.monotonic()
        try:
            with entry.span.current():
                yield
        finally:
            entry.seconds += time.monotonic() - began

    @contextmanager
    def waiting(self, call: ToolCall) -> Iterator[None]:
        """For a person, in the midst of its work."""
        began = time.monotonic()
        try:
            yield
        finally:
            if entry := self._open.get(id(call)):
                entry.seconds -= time.monotonic() - began

    def ended(self, call: ToolCall, status: ToolStatus, tools: Iterable[str], redact: Redact) -> None:
        """A name that is not among the `tools` is the model's own text, and is not kept."""
        name = metrics.TOOLS.label(call.name, redact) if call.name in tools else _UNKNOWN
        metrics.TOOL_CALLS.add(name, status)
        entry = self._open.pop(id(call), None)
        if entry and status in ("ok", "failed"):
            metrics.TOOL_SECONDS.add(max(entry.seconds, 0), name)
        span = (entry or _Open(call)).span
        span.subject, span.error = name, "failed" * (status == "failed")
        span.attributes |= {"gen_ai.tool.name": name, "lca.outcome": status}
        span.end()
