"""Limits on how deep input may nest.

What Python's parser accepts depends on its release, and may still be too deep for the code that uses the value.
"""

import json
from typing import Any

MAX_DEPTH = 32
"""For what people and models write."""
MAX_MESSAGE_DEPTH = 100
"""For what programs send, which may hold the above."""
MAX_STORED_DEPTH = 128
"""For LCA's own files, which may hold either."""
_LENIENT_DECODER = json.JSONDecoder(strict=False)


class TooDeepError(ValueError):
    def __init__(self, max_depth: int) -> None:
        super().__init__(f"it is nested deeper than {max_depth} levels")


def load_json(text: str | bytes, max_depth: int = MAX_MESSAGE_DEPTH, strict: bool = True) -> Any:
    """Parse JSON. Unless `strict`, a string may hold control characters. Raises ValueError or its TooDeepError."""
    try:
        if strict:
            value = json.loads(text)
        else:
            value = _LENIENT_DECODER.decode(text if isinstance(text, str) else text.decode())
    except RecursionError:
        raise TooDeepError(max_depth) from None
    if _count_opening_brackets(text) > max_depth and is_deeper(value, max_depth):
        raise TooDeepError(max_depth)
    return value


def is_too_deep(message: bytes) -> bool:
    """Check the depth of JSON that a library is about to parse. Any other error is left for the library to report."""
    try:
        if _count_opening_brackets(message) > MAX_MESSAGE_DEPTH:
            load_json(message)
    except ValueError as error:
        return isinstance(error, TooDeepError)
    return False


def is_deeper(value: Any, max_depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(max_depth):
        contents = (container.values() if isinstance(container, dict) else container for container in level)
        level = [item for items in contents for item in items if isinstance(item, dict | list)]
        if not level:
            return False
    return True


def _count_opening_brackets(text: str | bytes) -> int:
    """Return an upper bound of the depth, which is much faster to find than the depth."""
    if isinstance(text, str):
        return text.count("[") + text.count("{")
    return text.count(b"[") + text.count(b"{")
