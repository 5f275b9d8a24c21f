"""Stopping a reply while it streams, since a slow model takes minutes to finish one that is of no use."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from lca_core.agent import code_blocks
from lca_core.agent.guided import signs

# Characters, of which a token has about four.
_MAX_TEXT_BEFORE_CALL = 1_000
_MAX_TEXT_BEFORE_READING = 400
_MAX_REASONING = 8_000
_ALWAYS_ALLOWED_REASONING = 400
_MAX_TEXT_AFTER_CODE = 10
_MAX_REASONING_SECONDS = 20


@dataclass(eq=False, slots=True)
class StepWatcher:
    """Watches a reply of a model that has its tools."""

    tool_names: Collection[str]
    expects_call: bool
    """A change was asked for, and none has been made."""
    has_seen_nothing: bool
    """It is to repair code that it has not read, so it has little to say, and any code that it shows is made up."""
    caps_thinking: bool
    has_thought_too_long: bool = False
    _first_piece_at: float | None = None

    def should_stop(self, text: str, reasoning: str) -> bool:
        if text.strip():
            return self.expects_call and self._is_wasted(text)
        self._first_piece_at = self._first_piece_at or time.monotonic()
        is_slow = time.monotonic() - self._first_piece_at > _MAX_REASONING_SECONDS
        limit = _ALWAYS_ALLOWED_REASONING if is_slow else _MAX_REASONING
        self.has_thought_too_long = self.caps_thinking and len(reasoning) > limit
        return self.has_thought_too_long

    def _is_wasted(self, text: str) -> bool:
        if self.has_seen_nothing:
            return len(text) > _MAX_TEXT_BEFORE_READING or "```" in text
        return len(text) > _MAX_TEXT_BEFORE_CALL or signs.has_printed_call(text, self.tool_names)


@dataclass(frozen=True, slots=True)
class CodeWatcher:
    """Stops the explanation that follows the code which was asked for."""

    old_code: str
    """A block that only quotes this is not the answer."""

    def should_stop(self, text: str, reasoning: str) -> bool:
        blocks = code_blocks.closed_blocks(text)
        if not blocks or blocks[-1].code.strip() in self.old_code:
            return False
        return len(text) - blocks[-1].end > _MAX_TEXT_AFTER_CODE
