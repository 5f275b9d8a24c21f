"""The only labels that come from outside LCA: the names of models and of tools."""

import re
from collections.abc import Callable

Redact = Callable[[str], str]

OTHER = "other"
_LONGEST = 80


class Names:
    """Lets through a fixed number of different names, which is what bounds the metrics."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._known: set[str] = set()

    def label(self, name: str, redact: Redact) -> str:
        """llama.cpp names a model by the path of its file, so only the last part is kept."""
        last = name.replace("\\", "/").rpartition("/")[2]
        plain = len(last) <= _LONGEST and re.fullmatch(r"[\w.:+-]+(@\d+)?", last, re.ASCII) and "://" not in name
        if not plain or redact(name) != name or (last not in self._known and len(self._known) >= self._most):
            return OTHER
        self._known.add(last)
        return last
