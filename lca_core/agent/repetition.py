"""Noticing that a model goes round in circles."""

import json
import re
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from lca_core.protocol.messages import ToolCall

_LONGEST_CYCLE = 6
_WARN_AT, _PAUSE_AT = 3, 5
_WHATEVER_THE_RESULT = 2
"""How many times as long the same calls may go on while their results differ, as when it waits for something."""
# These differ between two runs of the same thing.
_NOISE = re.compile(r"(?<!\d)\d++(\.\d++)? ?(ms|s|sec|seconds)\b|0x[0-9a-f]+|output:[0-9a-f]{8}|\d\d:\d\d:\d\d")

Verdict = Literal["", "warn", "pause"]


@dataclass(eq=False, slots=True)
class Repetition:
    _calls: deque[int] = field(default_factory=lambda: deque(maxlen=_LONGEST_CYCLE * _PAUSE_AT * _WHATEVER_THE_RESULT))
    _steps: deque[int] = field(default_factory=lambda: deque(maxlen=_LONGEST_CYCLE * _PAUSE_AT))
    _warned: bool = False

    def add(self, call: ToolCall, result: str) -> Verdict:
        same = hash((call.name, json.dumps(call.arguments, sort_keys=True), call.problem))
        self._calls.append(same)
        self._steps.append(hash((same, _NOISE.sub("", result) if call.name == "execute_command" else result)))
        rounds = max(_rounds(list(self._steps)), _rounds(list(self._calls)) // _WHATEVER_THE_RESULT)
        if rounds < _WARN_AT:
            self._warned = False
            return ""
        warned, self._warned = self._warned, True
        return "pause" if rounds >= _PAUSE_AT else "" if warned else "warn"


def _rounds(steps: list[int]) -> int:
    """How many times in a row the steps end in the same cycle."""
    most = 1
    for length in range(1, _LONGEST_CYCLE + 1):
        run = 0
        while run + length < len(steps) and steps[-1 - run] == steps[-1 - run - length]:
            run += 1
        most = max(most, 1 + run // length)
    return most
