"""How deep input may nest. What the parser takes depends on the release of Python, and can still break later code."""

import json
from typing import Any

MAX_DEPTH = 32
"""For what people and models write."""
MAX_MESSAGE_DEPTH = 100
"""For what programs send, which may hold the above."""
MAX_STORED_DEPTH = 128
"""For LCA's own files, which may hold either."""
_LENIENT = json.JSONDecoder(strict=False)


class TooDeepError(ValueError):
    def __init__(self, most: int) -> None:
        super().__init__(f"it is nested deeper than {most} levels")


def load_json(text: str | bytes, most: int = MAX_MESSAGE_DEPTH, strict: bool = True) -> Any:
    """Raises ValueError, of which TooDeep is one."""
    try:
        value = json.loads(text) if strict else _LENIENT.decode(text if isinstance(text, str) else text.decode())
    except RecursionError:
        raise TooDeepError(most) from None
    opened = text.count("[") + text.count("{") if isinstance(text, str) else text.count(b"[") + text.count(b"{")
    if opened > most and is_deeper(value, most):
        raise TooDeepError(most)
    return value


def is_too_deep(message: bytes) -> bool:
    """For JSON that a library is about to read. What else is wrong with it is left for that to say."""
    try:
        if message.count(b"[") + message.count(b"{") > MAX_MESSAGE_DEPTH:
            load_json(message)
    except ValueError as error:
        return isinstance(error, TooDeepError)
    return False


def is_deeper(value: Any, most: int) -> bool:
    level = [value]
    for _ in range(most):
        holders = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [item for holder in holders for item in holder if isinstance(item, dict | list)]):
            return False
    return True
