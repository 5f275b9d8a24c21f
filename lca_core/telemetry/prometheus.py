"""Metrics in Prometheus's text format. The library's global registry is left to a program that embeds LCA."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, HistogramMetricFamily, Metric

from lca_core.telemetry.instruments import BOUNDS, Counter, Histogram


@dataclass(frozen=True, slots=True)
class _Collector:
    counters: Iterable[Counter]
    histograms: Iterable[Histogram]

    def collect(self) -> Iterator[Metric]:
        for counter in self.counters:
            counts = CounterMetricFamily(counter.name, counter.about, labels=counter.labels)
            # Until it has counted something it is a bare 0, so that a query finds it.
            for labels, count in sorted(counter.series().items()) or [((), 0)]:
                counts.add_metric(labels, count)
            yield counts
        for histogram in self.histograms:
            buckets = HistogramMetricFamily(histogram.name, histogram.about, labels=histogram.labels)
            for labels, times in sorted(histogram.series().items()):
                bounds = (*map(str, BOUNDS), "+Inf")
                buckets.add_metric(labels, list(zip(bounds, accumulate(times.counts), strict=True)), times.seconds)
            yield buckets


def text(counters: Iterable[Counter], histograms: Iterable[Histogram]) -> bytes:
    return generate_latest(_Collector(counters, histograms))
