"""Noticing that a model makes the same calls again and again."""

import json
import re
from collections import deque
from enum import Enum, auto

from lca_core.protocol.messages import ToolCall

_MAX_CYCLE_LENGTH = 6
_ROUNDS_TO_WARN = 3
_ROUNDS_TO_PAUSE = 5
_CHANGING_RESULT_FACTOR = 2
"""How many times as long the same calls may go on while their results differ, as when it waits for something."""
# These differ between two runs of the same command.
_NOISE = re.compile(r"(?<!\d)\d++(\.\d++)? ?(ms|s|sec|seconds)\b|0x[0-9a-f]+|output:[0-9a-f]{8}|\d\d:\d\d:\d\d")


class RepetitionLevel(Enum):
    WARN = auto()
    PAUSE = auto()


class RepetitionDetector:
    def __init__(self) -> None:
        remembered = _MAX_CYCLE_LENGTH * _ROUNDS_TO_PAUSE
        self._calls: deque[int] = deque(maxlen=remembered * _CHANGING_RESULT_FACTOR)
        self._calls_with_results: deque[int] = deque(maxlen=remembered)
        self._has_warned = False

    def add(self, call: ToolCall, result: str) -> RepetitionLevel | None:
        """Note a finished call, and return what its repetition calls for. Each cycle is warned of once."""
        call_hash = hash((call.name, json.dumps(call.arguments, sort_keys=True), call.problem))
        if call.name == "execute_command":
            result = _NOISE.sub("", result)
        self._calls.append(call_hash)
        self._calls_with_results.append(hash((call_hash, result)))
        rounds = max(_rounds(list(self._calls_with_results)), _rounds(list(self._calls)) // _CHANGING_RESULT_FACTOR)
        had_warned = self._has_warned
        self._has_warned = rounds >= _ROUNDS_TO_WARN
        if rounds >= _ROUNDS_TO_PAUSE:
            return RepetitionLevel.PAUSE
        return RepetitionLevel.WARN if self._has_warned and not had_warned else None


def _rounds(steps: list[int]) -> int:
    """Count how many times in a row the steps end in the same cycle."""
    rounds = 1
    for length in range(1, _MAX_CYCLE_LENGTH + 1):
        run = 0
        while run + length < len(steps) and steps[-1 - run] == steps[-1 - run - length]:
            run += 1
        rounds = max(rounds, 1 + run // length)
    return rounds
