"""Every metric, in a registry of LCA's own. The global registry is left to a program that imports LCA."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.values import MutexValue

Labels = tuple[str, ...]

_BUCKET_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0)
"""A file is read in less than the first, and a local model may need the last for one prompt."""
_REQUEST_LABELS = ("provider", "model", "purpose")


@dataclass(frozen=True, slots=True)
class DurationSummary:
    """In seconds."""

    mean: float
    longest: float


class Metrics:
    """A label's value is one of a few fixed words, or has passed a `LabelLimiter`."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._longest: dict[tuple[Histogram, Labels], float] = {}
        """For :Lca stats. A histogram does not keep its maximum."""

        self.turns = self._add_counter("lca_turns_total", "Turns, by how they ended.", "reason")
        self.steps = self._add_counter("lca_steps_total", "Replies that an agent has acted on.")
        self.requests = self._add_counter(
            "lca_requests_total", "Requests to a model. Retries are part of their request.", *_REQUEST_LABELS
        )
        self.request_failures = self._add_counter(
            "lca_request_failures_total", "Requests to a model that failed.", *_REQUEST_LABELS, "error"
        )
        self.tokens = self._add_counter(
            "lca_tokens_total", "Tokens that servers reported. Input includes cached.", *_REQUEST_LABELS, "type"
        )
        self.tool_calls = self._add_counter("lca_tool_calls_total", "Tool calls, by how they ended.", "tool", "status")
        self.completions_shown = self._add_counter(
            "lca_completions_shown_total", "Ghost-text suggestions that were shown."
        )
        self.completions_accepted = self._add_counter(
            "lca_completions_accepted_total", "Ghost-text suggestions that were accepted, whole or in part."
        )
        self.spans = self._add_counter(
            "lca_spans_total", "Spans for telemetry.endpoint, by whether they were sent or lost.", "outcome"
        )
        self.request_seconds = self._add_histogram(
            "lca_request_duration_seconds", "Time to a model's whole reply.", *_REQUEST_LABELS
        )
        self.first_token_seconds = self._add_histogram(
            "lca_first_token_seconds", "Time to a reply's first text or reasoning.", *_REQUEST_LABELS
        )
        self.tool_seconds = self._add_histogram(
            "lca_tool_duration_seconds", "Time that a tool worked, without waits for approval.", "tool"
        )

    def observe(self, histogram: Histogram, labels: Labels, seconds: float) -> None:
        """Add a duration to a histogram, and remember the longest one."""
        self._longest[histogram, labels] = max(seconds, self._longest.get((histogram, labels), 0))
        histogram.labels(*labels).observe(seconds)

    def counts(self, counter: Counter) -> dict[Labels, int]:
        """Return the value of each series of a counter, sorted by labels."""
        return {labels: int(value) for labels, value in sorted(_sample_values(counter, "_total").items())}

    def durations(self, histogram: Histogram) -> dict[Labels, DurationSummary]:
        """Return a summary of each series of a histogram."""
        counts = _sample_values(histogram, "_count")
        sums = _sample_values(histogram, "_sum")
        return {
            labels: DurationSummary(sums[labels] / count, self._longest[histogram, labels])
            for labels, count in counts.items()
            if count
        }

    def to_text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics for `generate_latest`."""
        for family in self._registry.collect():
            # The library's switch for these samples is global.
            family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
            if family.type == "counter" and not family.samples:
                # A query should find a counter that has counted nothing yet.
                family.add_sample(f"{family.name}_total", {}, 0)
            yield family

    def _add_counter(self, name: str, description: str, *labels: str) -> Counter:
        return _InMemoryCounter(name, description, labels, registry=self._registry)

    def _add_histogram(self, name: str, description: str, *labels: str) -> Histogram:
        return _InMemoryHistogram(name, description, labels, registry=self._registry, buckets=_BUCKET_SECONDS)


def _sample_values(metric: Counter | Histogram, suffix: str) -> dict[Labels, float]:
    (family,) = metric.collect()
    samples = (sample for sample in family.samples if sample.name == family.name + suffix)
    return {tuple(sample.labels.values()): sample.value for sample in samples}


# If PROMETHEUS_MULTIPROC_DIR is set, the library writes every value to a file in that folder, and fails if the folder
# is missing. The variable is meant for the user's own program, and the library has no option to ignore it.


class _InMemoryCounter(Counter):
    def _metric_init(self) -> None:
        self._created = time.time()
        self._value = _in_memory_value()


class _InMemoryHistogram(Histogram):
    def _metric_init(self) -> None:
        self._created = time.time()
        self._sum = _in_memory_value()
        self._buckets = [_in_memory_value() for _ in self._upper_bounds]


def _in_memory_value() -> MutexValue:
    # It ignores its arguments.
    return MutexValue("", "", "", (), (), "")  # type: ignore[no-untyped-call]
