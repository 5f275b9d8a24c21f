"""The requests from Lua that read or add to the metrics."""

from lca_core.telemetry import metrics


async def show_stats() -> list[str]:
    from lca_core.telemetry.report import format_metrics

    return format_metrics(metrics.get())


async def count_suggestion(accepted: bool) -> None:
    """Count a ghost-text suggestion as accepted, or else as shown."""
    if accepted:
        metrics.get().completions_accepted.inc()
    else:
        metrics.get().completions_shown.inc()
