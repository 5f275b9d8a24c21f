"""Setting up a process that is LCA's own. A program that imports LCA is left as it is."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

_GC_THRESHOLD = 5_000
"""New objects. At Python's usual 700, collecting slows the start. At 50,000, old requests pile up in memory."""


@cache
def user_variables() -> Mapping[str, str]:
    """Return the environment as the user gave it, for the programs that LCA runs for them."""
    return dict(os.environ)


def prepare_process() -> None:
    gc.set_threshold(_GC_THRESHOLD)
    user_variables()  # Taken before the change below.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # A plugin would be shown our keys and calls.


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the garbage collector for the first imports, which make no garbage. It never looks at what they made."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
