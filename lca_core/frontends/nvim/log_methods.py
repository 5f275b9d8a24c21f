"""What Lua asks about the log, the audit log and the metrics."""

import asyncio

from lca_core.guards import audit
from lca_core.protocol.messages import Json
from lca_core.storage.log import log_path
from lca_core.telemetry import metrics


async def log_file() -> str:
    return str(log_path())


async def verify_audit_log() -> Json:
    verdict = await asyncio.to_thread(audit.verify)
    return {"text": str(verdict), "ok": not verdict.problem}


async def show_stats() -> list[str]:
    from lca_core.telemetry.report import format_metrics

    return format_metrics(metrics.get())


async def count_suggestion(accepted: bool) -> None:
    """Count a ghost-text suggestion as accepted, or else as shown."""
    if accepted:
        metrics.get().completions_accepted.inc()
    else:
        metrics.get().completions_shown.inc()
