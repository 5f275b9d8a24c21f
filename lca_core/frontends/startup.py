"""Savings for a process that is LCA's own. A program that imports LCA is left as it is."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_COLLECT_AFTER = 5_000
"""New objects. At Python's usual 700, collecting slows the start. At 50,000, old requests pile up in memory."""


class _NoPlugins(ModuleType):
    """Stands in for pydantic's search of every installed package. A plugin would be shown our keys and calls.

    The documented switch is a variable, which the user's own commands would inherit.
    """

    @staticmethod
    def get_plugins() -> tuple[()]:
        return ()

    def __getattr__(self, name: str) -> Any:
        """A later pydantic that wants more gets the real module."""
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules[self.__name__] is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def lighten() -> None:
    gc.set_threshold(_COLLECT_AFTER)
    # httpx loads its own command line, with rich, click and Pygments, wherever those are installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    sys.modules.setdefault(loader := "pydantic.plugin._loader", _NoPlugins(loader))


@contextmanager
def loading() -> Iterator[None]:
    """For the first imports, which make no garbage. No later collection looks at what they made."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
