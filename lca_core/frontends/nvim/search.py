"""What `:Lca search` and `:Lca index` ask, and the progress that Lua shows."""

import os
from collections.abc import Mapping
from pathlib import Path

from lca_core.config import layers
from lca_core.frontends.nvim.channel import Channel
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates

_MOST_FILES = 40
_PATIENCE = 0.5


class SearchMethods:
    def __init__(self, channel: Channel, variables: Mapping[str, str]) -> None:
        self.indexes = Indexes(self._report_progress, variables)
        self._variables = variables
        self._channel = channel
        self._activities: dict[Path, str] = {}
        self._warned: set[tuple[Path, str]] = set()

    async def search(self, query: str, root: str, settings: Json, patient: bool = False) -> Json:
        """Without a query it only starts the index."""
        codebase = self._codebase(root, settings)
        if not query:
            codebase.start()
            return {}
        results = await codebase.search(fix_surrogates(query), _MOST_FILES, None if patient else _PATIENCE)
        # Every file's best comes before any file's second best.
        spans = sorted(
            (later, rank, hit.path, span)
            for rank, hit in enumerate(results.hits)
            for later, span in enumerate(hit.spans)
        )
        hits = [{"path": path, **span._asdict()} for _, _, path, span in spans]
        return {"root": str(codebase.guard.root), "hits": hits, "notes": results.notes, "early": results.early}

    async def index(self, afresh: bool, root: str, settings: Json) -> Json:
        codebase = self._codebase(root, settings)
        summary = await codebase.build(afresh)
        return {"summary": summary, "warnings": codebase.warnings}

    def _codebase(self, root: str, settings: Json) -> Codebase:
        real = Path(os.path.realpath(root))
        return self.indexes.get(real, layers.load(real, editor=settings or {}, variables=self._variables).providers)

    def _report_progress(self, codebase: Codebase) -> None:
        root, activity = codebase.guard.root, codebase.activity
        warnings = [warning for warning in codebase.warnings if (root, warning) not in self._warned]
        self._warned.update((root, warning) for warning in warnings)
        if warnings or activity != self._activities.get(root, ""):
            self._activities[root] = activity
            self._channel.post({"kind": "indexing", "root": str(root), "activity": activity, "warnings": warnings})
