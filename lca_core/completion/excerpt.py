"""The text around the cursor: redacted first, and only then cut, so that no cut can hide a secret's shape."""

from dataclasses import dataclass

from lca_core.guards.secrets import Redactor
from lca_core.protocol.text import fix_surrogates

_MOST_CHARACTERS = 4_000
_MOST_LINES = 100
_STEP = 16


@dataclass(frozen=True, slots=True)
class CursorContext:
    """A cursor, with whole lines around it: far more than will be sent."""

    path: str
    before: str
    after: str
    line: int
    """From 0."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    name: str
    prefix: str
    suffix: str
    """It ends in a line break. Ollama takes a request with no suffix for a chat."""

    @property
    def head(self) -> str:
        """Of the cursor's line."""
        return self.prefix.rpartition("\n")[2]

    @property
    def tail(self) -> str:
        return self.suffix.partition("\n")[0]


def excerpt(spot: CursorContext, name: str, redactor: Redactor, window: int) -> Excerpt | None:
    """None if the cursor's own line holds a secret. `window` is the model's, or 0."""
    *above, head = fix_surrogates(spot.before).split("\n")
    tail, *below = fix_surrogates(spot.after).split("\n")
    row, plain = len(above), [*above, head + tail, *below]
    lines = redactor.redact("\n".join(plain)).split("\n")
    if len(lines) != len(plain) or lines[row] != plain[row]:
        return None
    room = min(_MOST_CHARACTERS, window or _MOST_CHARACTERS) - len(lines[row])
    count = _fitting(lines[:row][::-1], room * 3 // 4)
    # The start moves in steps, so that a server's prompt cache outlasts a new line.
    if count > 2 * _STEP:
        count -= (count - spot.line) % _STEP
    after = lines[row + 1 :]
    return Excerpt(
        redactor.redact(fix_surrogates(name)),
        "\n".join([*lines[row - count : row], head]),
        "\n".join([tail, *after[: _fitting(after, room // 4)], ""]),
    )


def _fitting(lines: list[str], room: int) -> int:
    for count, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0 or count == _MOST_LINES:
            return count
    return len(lines)
