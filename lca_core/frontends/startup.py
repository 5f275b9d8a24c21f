"""Savings for a process that is LCA's own. A program that imports LCA is left as it is."""

import gc
import sys

_COLLECT_AFTER = 5_000
"""New objects. At Python's usual 700, collecting slows the start. At 50,000, old requests pile up in memory."""


def lighten() -> None:
    gc.set_threshold(_COLLECT_AFTER)
    # httpx loads its own command line, with rich, click and Pygments, wherever those are installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
