"""The metrics, for a person to read."""

from collections.abc import Sequence

from lca_core.telemetry import metrics
from lca_core.telemetry.instruments import Counter, Times

_NONE = "-"


def lines() -> list[str]:
    """A table's heading is the line after an empty one."""
    return [*_totals(), *_models(), *_tokens(), *_tools()]


def _totals() -> list[str]:
    shown, accepted = metrics.SHOWN.total(), metrics.ACCEPTED.total()
    rows = {
        "Turns": _broken_down(metrics.TURNS),
        "Steps": f"{metrics.STEPS.total():,}",
        "Requests": f"{metrics.REQUESTS.total():,}",
        "  failed": _broken_down(metrics.REQUEST_FAILURES),
        "Tool calls": _broken_down(metrics.TOOL_CALLS),
        "Ghost text": f"{shown:,} shown, {accepted:,} accepted" + (f" ({accepted / shown:.0%})" if shown else ""),
    }
    if metrics.SPANS.total():
        rows["Spans"] = _broken_down(metrics.SPANS)
    return [f"{name:12}{text}" for name, text in rows.items()]


def _broken_down(counter: Counter) -> str:
    """By its last label."""
    counts = {labels[-1]: counter.total(**{counter.labels[-1]: labels[-1]}) for labels in sorted(counter.series())}
    parts = ", ".join(f"{counts[word]:,} {word}" for word in sorted(counts, key=lambda word: -counts[word]))
    return f"{counter.total():,}" + (parts and f" ({parts})")


def _models() -> list[str]:
    whole, first = metrics.REQUEST_SECONDS.series(), metrics.FIRST_TOKEN_SECONDS.series()
    rows = [
        (
            _model(*asked),
            f"{count:,}",
            f"{metrics.REQUEST_FAILURES.total(*asked):,}",
            _times(first.get(asked))[0],
            *_times(whole.get(asked)),
        )
        for asked, count in sorted(metrics.REQUESTS.series().items())
    ]
    return _table(("Model", "Requests", "Failed", "First token", "Mean", "Longest"), rows)


def _tokens() -> list[str]:
    rows = [
        (_model(*asked), *(f"{metrics.TOKENS.total(*asked, kind):,}" for kind in ("input", "cached", "output")))
        for asked in sorted({labels[:-1] for labels in metrics.TOKENS.series()})
    ]
    return _table(("Tokens", "Input", "Cached", "Output"), rows)


def _tools() -> list[str]:
    calls, times = metrics.TOOL_CALLS, metrics.TOOL_SECONDS.series()
    totals = {tool: calls.total(tool) for tool, _ in sorted(calls.series())}
    rows = [
        (
            tool,
            *(f"{calls.total(tool, *only):,}" for only in ((), ("failed",), ("denied",))),
            *_times(times.get((tool,))),
        )
        for tool in sorted(totals, key=lambda tool: -totals[tool])
    ]
    return _table(("Tool", "Calls", "Failed", "Denied", "Mean", "Longest"), rows)


def _model(provider: str, model: str, purpose: str) -> str:
    return f"{provider}/{model}" + " (ghost)" * (purpose == "completion")


def _times(times: Times | None) -> tuple[str, str]:
    return (_duration(times.mean), _duration(times.longest)) if times else (_NONE, _NONE)


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    aligned = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in (heading, *rows))
    return ["", *aligned] if rows else []
