"""What `:Lca local` asks. The work, and its imports, stay off the event loop."""

import asyncio
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from lca_core.llm.local import catalogue, server
from lca_core.llm.local.progress import Progress
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json

if TYPE_CHECKING:
    from lca_core.llm.local.plan import InstallPlan


class LocalSetup:
    def __init__(self) -> None:
        self._plan: InstallPlan | None = None
        self._steps: dict[str, str] = {}
        self._cancelled: threading.Event | None = None

    async def models(self) -> list[Json]:
        """The one that suits this machine comes first."""
        default = catalogue.default(catalogue.machine_memory())
        return [
            {
                "name": entry.name,
                "detail": f"{entry.summary}; {'suits this machine' if entry is default else entry.about}",
            }
            for entry in sorted(catalogue.MODELS, key=lambda entry: entry is not default)
        ]

    async def plan(self, model: str, root: str) -> list[str]:
        def make() -> "InstallPlan":
            from lca_core.llm.local import plan

            return plan.make_plan(model, Path(root))

        self._refuse_if_busy()
        self._plan = await asyncio.to_thread(make)
        return self._plan.describe()

    async def install(self, root: str, settings: Json) -> Json:
        """Carries out the plan that was last shown."""
        self._refuse_if_busy()
        plan, self._plan = self._plan, None
        if not plan:
            raise UsageError("The plan was lost when the host restarted.", "Run :Lca local again.")
        self._steps, self._cancelled = {}, threading.Event()
        progress = Progress(self._steps.__setitem__, self._cancelled)

        def carry_out() -> tuple[str, list[str]]:
            from lca_core.llm.local import install

            return install.run_plan(plan, progress, Path(os.path.realpath(root)), settings or {})

        try:
            ready, warnings = await asyncio.to_thread(carry_out)
        finally:
            self._cancelled = None
        return {"ready": ready, "warnings": warnings}

    async def progress(self) -> str:
        step, detail = next(reversed(self._steps.copy().items()), ("Starting", ""))
        return f"{step}… {detail}".rstrip()

    async def stop(self) -> str:
        """The set-up if one is running, else the server."""
        if self._cancelled:
            self._cancelled.set()
            return "Stopping the set-up."
        return await asyncio.to_thread(server.stop)

    async def status(self) -> list[str]:
        return await asyncio.to_thread(server.status)

    def _refuse_if_busy(self) -> None:
        if self._cancelled:
            raise UsageError("A local model is being set up already.", ":Lca local stop ends that.")
