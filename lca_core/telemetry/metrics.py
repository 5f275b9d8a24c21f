"""Every metric of this process. Each label is one of a few fixed words, or has come through MODELS or TOOLS."""

from lca_core.telemetry.instruments import Counter, Histogram
from lca_core.telemetry.names import Names

MODELS, TOOLS = Names(50), Names(200)
_ASKED = ("provider", "model", "purpose")

TURNS = Counter("lca_turns_total", "Turns, by how they ended.", ("reason",))
STEPS = Counter("lca_steps_total", "Replies that an agent has acted on.")
REQUESTS = Counter("lca_requests_total", "Requests to a model. Retries are part of their request.", _ASKED)
REQUEST_FAILURES = Counter("lca_request_failures_total", "Requests to a model that failed.", (*_ASKED, "error"))
TOKENS = Counter("lca_tokens_total", "Tokens that servers reported. Input includes cached.", (*_ASKED, "type"))
TOOL_CALLS = Counter("lca_tool_calls_total", "Tool calls, by how they ended.", ("tool", "status"))
SHOWN = Counter("lca_completions_shown_total", "Ghost-text suggestions that were shown.")
ACCEPTED = Counter("lca_completions_accepted_total", "Ghost-text suggestions that were accepted, whole or in part.")
SPANS = Counter("lca_spans_total", "Spans for telemetry.endpoint, by whether they were sent or lost.", ("outcome",))
COUNTERS = (TURNS, STEPS, REQUESTS, REQUEST_FAILURES, TOKENS, TOOL_CALLS, SHOWN, ACCEPTED, SPANS)

REQUEST_SECONDS = Histogram("lca_request_duration_seconds", "Time to a model's whole reply.", _ASKED)
FIRST_TOKEN_SECONDS = Histogram("lca_first_token_seconds", "Time to a reply's first text or reasoning.", _ASKED)
TOOL_SECONDS = Histogram("lca_tool_duration_seconds", "Time that a tool worked, without waits for approval.", ("tool",))
HISTOGRAMS = (REQUEST_SECONDS, FIRST_TOKEN_SECONDS, TOOL_SECONDS)


def exposition() -> bytes:
    """In Prometheus's text format 0.0.4."""
    from lca_core.telemetry import prometheus

    return prometheus.text(COUNTERS, HISTOGRAMS)
