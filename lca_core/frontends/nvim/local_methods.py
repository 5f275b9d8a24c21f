"""What `:Lca local` asks. The work, and its imports, stay off the event loop."""

import asyncio
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from lca_core.llm.local import server
from lca_core.llm.local.progress import Progress
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json

if TYPE_CHECKING:
    from lca_core.llm.local.plan import InstallPlan


class LocalModelMethods:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._plan: InstallPlan | None = None
        self._progress_text = ""
        self._cancel_install: threading.Event | None = None
        """None unless an installation is running."""

    async def models(self) -> list[Json]:
        """List the suggested models. The one that suits this machine comes first."""

        def describe() -> list[Json]:
            from lca_core.llm.local import suggestions

            models = []
            for model in sorted(suggestions.list_all(), key=lambda model: not model.is_default):
                about = "suits this machine" if model.is_default else model.about
                models.append({"name": model.name, "detail": f"{model.summary}; {about}"})
            return models

        return await asyncio.to_thread(describe)

    async def plan(self, model: str, root: str) -> list[str]:
        """Plan the installation of a model, and describe the plan."""

        def make() -> "InstallPlan":
            from lca_core.llm.local.plan import make_plan

            return make_plan(model, Path(root))

        self._check_idle()
        self._plan = await asyncio.to_thread(make)
        return self._plan.describe()

    async def install(self, root: str, settings: Json) -> Json:
        """Run the plan that was last shown."""
        self._check_idle()
        plan = self._plan
        if not plan:
            raise UsageError("The plan was lost when the host restarted.", "Run :Lca local again.")
        self._plan = None
        self._progress_text = ""
        self._cancel_install = threading.Event()
        progress = Progress(self._record_progress, self._cancel_install)

        def run() -> tuple[str, list[str]]:
            from lca_core.llm.local.install import run_plan

            return run_plan(plan, progress, Path(os.path.realpath(root)), self._variables, settings or {})

        try:
            ready, warnings = await asyncio.to_thread(run)
        finally:
            self._cancel_install = None
        return {"ready": ready, "warnings": warnings}

    async def progress(self) -> str:
        return self._progress_text or "Starting…"

    async def stop(self) -> str:
        """Stop the installation if one is running, and else the server."""
        if self._cancel_install:
            self._cancel_install.set()
            return "Stopping the set-up."
        return await asyncio.to_thread(server.stop)

    async def status(self) -> list[str]:
        return await asyncio.to_thread(server.status)

    def _record_progress(self, step: str, detail: str) -> None:
        self._progress_text = f"{step}… {detail}".rstrip()

    def _check_idle(self) -> None:
        if self._cancel_install:
            raise UsageError("A local model is being set up already.", ":Lca local stop ends that.")
