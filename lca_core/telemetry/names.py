"""The only labels that come from outside LCA: the names of models and of tools."""

import re
from collections.abc import Callable

Redact = Callable[[str], str]

_OTHER = "other"
_MAX_LABEL_LENGTH = 80
_PLAIN_NAME = r"[\w.:+-]+(@\d+)?"


class LabelLimiter:
    """Allows a fixed number of different names as labels, which bounds the memory that the metrics use."""

    def __init__(self, max_labels: int) -> None:
        self._max_labels = max_labels
        self._labels: set[str] = set()

    def label_for(self, name: str, redact: Redact) -> str:
        """Return the label for a name, or "other" if it is not plain, holds a secret, or is over the limit."""
        # llama.cpp names a model by the path of its file.
        label = name.replace("\\", "/").rpartition("/")[2]
        if len(label) > _MAX_LABEL_LENGTH or not re.fullmatch(_PLAIN_NAME, label, re.ASCII):
            return _OTHER
        if "://" in name or redact(name) != name:
            return _OTHER
        if label not in self._labels and len(self._labels) >= self._max_labels:
            return _OTHER
        self._labels.add(label)
        return label
