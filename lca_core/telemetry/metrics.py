"""Access to the metrics of this process. prometheus_client is imported only after the first request has been sent."""

import threading
from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING

from lca_core.telemetry.names import LabelLimiter

if TYPE_CHECKING:
    from lca_core.telemetry.registry import Metrics

MODEL_LABELS = LabelLimiter(50)
TOOL_LABELS = LabelLimiter(200)

_lock = threading.Lock()
_pending_requests: defaultdict[tuple[str, ...], int] = defaultdict(int)


def count_request(labels: tuple[str, ...]) -> None:
    """Count a request as it begins. The next `get()` adds it to the counter, so the request waits for no import."""
    with _lock:
        _pending_requests[labels] += 1


def get() -> "Metrics":
    """Return the metrics. Any thread may call this."""
    with _lock:
        metrics = _create_metrics()
        for labels, count in _pending_requests.items():
            metrics.requests.labels(*labels).inc(count)
        _pending_requests.clear()
    return metrics


def exposition() -> bytes:
    """Return the metrics in Prometheus's text format 0.0.4."""
    return get().to_text()


@cache
def _create_metrics() -> "Metrics":
    from lca_core.telemetry.registry import Metrics

    return Metrics()
