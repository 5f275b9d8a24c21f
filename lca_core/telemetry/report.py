"""The metrics as text for :Lca stats."""

from collections import Counter
from collections.abc import Sequence

from lca_core.telemetry.registry import DurationSummary, Labels, Metrics

_NO_VALUE = "-"


def format_metrics(metrics: Metrics) -> list[str]:
    """Return the totals, then the tables. A table's heading is the line after an empty one."""
    return [*_total_lines(metrics), *_model_table(metrics), *_token_table(metrics), *_tool_table(metrics)]


def _total_lines(metrics: Metrics) -> list[str]:
    shown = _total(metrics.counts(metrics.completions_shown))
    accepted = _total(metrics.counts(metrics.completions_accepted))
    ghost_text = f"{shown:,} shown, {accepted:,} accepted"
    if shown:
        ghost_text += f" ({accepted / shown:.0%})"
    rows = {
        "Turns": _format_by_last_label(metrics.counts(metrics.turns)),
        "Steps": f"{_total(metrics.counts(metrics.steps)):,}",
        "Requests": f"{_total(metrics.counts(metrics.requests)):,}",
        "  failed": _format_by_last_label(metrics.counts(metrics.request_failures)),
        "Tool calls": _format_by_last_label(metrics.counts(metrics.tool_calls)),
        "Ghost text": ghost_text,
    }
    spans = metrics.counts(metrics.spans)
    if spans:
        rows["Spans"] = _format_by_last_label(spans)
    return [f"{name:12}{text}" for name, text in rows.items()]


def _model_table(metrics: Metrics) -> list[str]:
    failures = metrics.counts(metrics.request_failures)
    first_tokens = metrics.durations(metrics.first_token_seconds)
    replies = metrics.durations(metrics.request_seconds)
    rows = []
    for labels, count in metrics.counts(metrics.requests).items():
        failed = _total(failures, *labels)
        first_token, _ = _format_durations(first_tokens.get(labels))
        mean, longest = _format_durations(replies.get(labels))
        rows.append((_format_model(*labels), f"{count:,}", f"{failed:,}", first_token, mean, longest))
    return _format_table(("Model", "Requests", "Failed", "First token", "Mean", "Longest"), rows)


def _token_table(metrics: Metrics) -> list[str]:
    tokens = metrics.counts(metrics.tokens)
    rows = []
    for request_labels in sorted({labels[:-1] for labels in tokens}):
        cells = [f"{_total(tokens, *request_labels, kind):,}" for kind in ("input", "cached", "output")]
        rows.append((_format_model(*request_labels), *cells))
    return _format_table(("Tokens", "Input", "Cached", "Output"), rows)


def _tool_table(metrics: Metrics) -> list[str]:
    calls = metrics.counts(metrics.tool_calls)
    durations = metrics.durations(metrics.tool_seconds)
    totals = Counter({tool: _total(calls, tool) for tool, _ in calls})
    rows = []
    for tool, count in totals.most_common():
        failed = _total(calls, tool, "failed")
        denied = _total(calls, tool, "denied")
        mean, longest = _format_durations(durations.get((tool,)))
        rows.append((tool, f"{count:,}", f"{failed:,}", f"{denied:,}", mean, longest))
    return _format_table(("Tool", "Calls", "Failed", "Denied", "Mean", "Longest"), rows)


def _total(counts: dict[Labels, int], *prefix: str) -> int:
    """Sum the series whose labels begin with `prefix`."""
    return sum(count for labels, count in counts.items() if labels[: len(prefix)] == prefix)


def _format_by_last_label(counts: dict[Labels, int]) -> str:
    """Return the total and its parts, as in `3 (2 finished, 1 failed)`."""
    totals: Counter[str] = Counter()
    for labels, count in counts.items():
        totals[labels[-1]] += count
    if not totals:
        return "0"
    parts = ", ".join(f"{count:,} {label}" for label, count in totals.most_common())
    return f"{totals.total():,} ({parts})"


def _format_model(provider: str, model: str, purpose: str) -> str:
    suffix = " (ghost)" if purpose == "completion" else ""
    return f"{provider}/{model}{suffix}"


def _format_durations(durations: DurationSummary | None) -> tuple[str, str]:
    """Return the mean and the longest."""
    if durations is None:
        return _NO_VALUE, _NO_VALUE
    return _format_seconds(durations.mean), _format_seconds(durations.longest)


def _format_seconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def _format_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Align the first column to the left and the others to the right. A table without rows is left out."""
    if not rows:
        return []
    name_width, *widths = (max(map(len, column)) for column in zip(heading, *rows, strict=True))
    lines = [""]
    for name, *cells in (heading, *rows):
        aligned = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
        lines.append("  ".join([name.ljust(name_width), *aligned]))
    return lines
