"""Reading a team's shared memory: paths, `{{templates}}` and conditions. Nothing here is evaluated as code."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from lca_core.protocol.messages import Json
from lca_core.protocol.text import shorten
from lca_core.workflows.teams.spec import NAME
from lca_core.workflows.validation import json_in

TASK, TEST_COMMAND, CHANGES, COMMANDS = BUILT_IN = ("task", "testCommand", "changes", "commands")

_PATH = rf"{NAME}(?:\.{NAME}|\[\d{{1,9}}\]){{0,32}}"
_QUOTED = r"""'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019|“[^”]*”"""
_SLOT = re.compile(rf"(\\?)\{{\{{ *({_PATH}) *\}}\}}")
_COMPARISON = re.compile(rf"(?P<path>{_PATH})\s*(?P<test>==|!=)\s*(?P<value>{_QUOTED}|[\w.+-]+)")
_SEARCH = re.compile(rf"(?P<value>{_QUOTED})\s*(?P<test>in|not\s+in)\s+(?P<path>{_PATH})")
_LONGEST_CONDITION = 1_000
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def parts(path: str) -> list[str]:
    return re.findall(NAME, path)


def look_up(memory: Json, path: str) -> Any:
    """None if there is nothing there. A path leads into text too, if that holds JSON."""
    value: Any = memory
    for part in parts(path):
        value = json_in(value) if isinstance(value, str) else value
        if isinstance(value, list):
            value = value[int(part)] if part.isdecimal() and int(part) < len(value) else None
        else:
            value = value.get(part) if isinstance(value, dict) else None
    return value


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def slots(template: str) -> list[str]:
    """The paths that it reads."""
    return [path for escaped, path in _SLOT.findall(template) if not escaped]


def filled(template: str, memory: Json, room: int) -> str:
    """In one pass, so that no result is read as a template. Together the values take about `room` characters."""
    each = room // max(len(slots(template)), 1)

    def fill(slot: re.Match[str]) -> str:
        if slot[1]:
            return slot[0][1:]
        return "" if (value := look_up(memory, slot[2])) is None else shorten(as_text(value), each)

    return _SLOT.sub(fill, template)


@dataclass(frozen=True, slots=True)
class Condition:
    path: str
    value: str
    searches: bool
    negated: bool

    @classmethod
    def parse(cls, text: str, keys: Collection[str] = ()) -> "Condition":
        """Raises ValueError. A bare word is text, unless it is one of `keys` and so may have been meant as a path."""
        text = text.strip()
        found = len(text) <= _LONGEST_CONDITION and (_COMPARISON.fullmatch(text) or _SEARCH.fullmatch(text))
        if not found:
            raise ValueError("write `path == 'text'`, `path != 'text'`, `'text' in path` or `'text' not in path`")
        value, test = found["value"], found["test"]
        if re.fullmatch(_QUOTED, value):
            value = value[1:-1]
        elif value.partition(".")[0] in keys:
            raise ValueError(f"two paths cannot be compared; if {value} is text, put it in quotes")
        elif value.lower() in ("true", "false", "null", "none"):
            value = value.lower().replace("none", "null")
        return cls(found["path"], value, test.endswith("in"), test not in ("==", "in"))

    def holds(self, memory: Json) -> bool:
        there = look_up(memory, self.path)
        if not self.searches:
            return _same(there, self.value) != self.negated
        if isinstance(there, list):
            return any(_same(each, self.value) for each in there) != self.negated
        return (there is not None and self.value in as_text(there)) != self.negated


def _same(there: object, value: str) -> bool:
    """Models write `true` and `"True"`, or `3` and `"3.0"`, for the same thing."""
    text = as_text(there).strip()
    if _NUMBER.fullmatch(text) and _NUMBER.fullmatch(value):
        return float(text) == float(value)
    return text == value or (value in ("true", "false") and text.lower() == value)
