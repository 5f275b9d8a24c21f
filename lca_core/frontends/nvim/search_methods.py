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

_MAX_FILES = 40
_QUICK_ANSWER_SECONDS = 0.5


class SearchMethods:
    def __init__(self, channel: Channel, variables: Mapping[str, str]) -> None:
        self.indexes = Indexes(self._report_progress, variables=variables)
        self._variables = variables
        self._channel = channel
        self._activities: dict[Path, str] = {}
        self._reported_warnings: set[tuple[Path, str]] = set()

    async def search(self, query: str, root: str, settings: Json, wait: bool = False) -> Json:
        """Search the project. With `wait`, let the index be built first. Without a query, only start the index."""
        codebase = self._codebase(root, settings)
        if not query:
            codebase.start()
            return {}
        results = await codebase.search(fix_surrogates(query), _MAX_FILES, None if wait else _QUICK_ANSWER_SECONDS)
        ranked = []
        for hit in results.hits:
            for rank_in_file, span in enumerate(hit.spans):
                ranked.append((rank_in_file, {"path": hit.path, **span._asdict()}))
        ranked.sort(key=lambda pair: pair[0])  # Every file's best comes before any file's second best.
        hits = [hit for _, hit in ranked]
        return {"root": str(codebase.guard.root), "hits": hits, "notes": results.notes, "early": results.early}

    async def build_index(self, rebuild: bool, root: str, settings: Json) -> Json:
        codebase = self._codebase(root, settings)
        summary = await codebase.build(rebuild)
        return {"summary": summary, "warnings": codebase.warnings}

    def _codebase(self, root: str, settings: Json) -> Codebase:
        project = Path(os.path.realpath(root))
        loaded = layers.load(project, editor=settings or {}, variables=self._variables)
        return self.indexes.get(project, loaded.providers)

    def _report_progress(self, codebase: Codebase) -> None:
        root = codebase.guard.root
        activity = codebase.activity
        warnings = [warning for warning in codebase.warnings if (root, warning) not in self._reported_warnings]
        self._reported_warnings.update((root, warning) for warning in warnings)
        if warnings or activity != self._activities.get(root, ""):
            self._activities[root] = activity
            self._channel.post({"kind": "indexing", "root": str(root), "activity": activity, "warnings": warnings})
