"""What Lua asks for :Lca stats, and what it adds to them."""

from lca_core.telemetry import metrics, report


async def show_stats() -> list[str]:
    return report.lines()


async def count_suggestion(accepted: bool) -> None:
    (metrics.ACCEPTED if accepted else metrics.SHOWN).add()
