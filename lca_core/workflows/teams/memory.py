"""Reading a team's shared memory: paths, `{{templates}}` and conditions. Nothing here is evaluated as code."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from lca_core.protocol.messages import Json
from lca_core.protocol.text import shorten
from lca_core.workflows.teams.spec import NAME
from lca_core.workflows.validation import extract_json

TASK = "task"
TEST_COMMAND = "testCommand"
CHANGES = "changes"
COMMANDS = "commands"
BUILT_IN = (TASK, TEST_COMMAND, CHANGES, COMMANDS)

_PATH = rf"{NAME}(?:\.{NAME}|\[\d{{1,9}}\]){{0,32}}"
_QUOTED = r"""'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019|“[^”]*”"""
_PLACEHOLDER = re.compile(rf"(\\?)\{{\{{ *({_PATH}) *\}}\}}")
_COMPARISON = re.compile(rf"(?P<path>{_PATH})\s*(?P<operator>==|!=)\s*(?P<value>{_QUOTED}|[\w.+-]+)")
_MEMBERSHIP = re.compile(rf"(?P<value>{_QUOTED})\s*(?P<operator>in|not\s+in)\s+(?P<path>{_PATH})")
_MAX_CONDITION_LENGTH = 1_000
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def split_path(path: str) -> list[str]:
    return re.findall(NAME, path)


def look_up(memory: Json, path: str) -> Any:
    """Return the value at a path, or None. A path leads into text too, if that holds JSON."""
    value: Any = memory
    for part in split_path(path):
        if isinstance(value, str):
            value = extract_json(value)
        if isinstance(value, dict):
            value = value.get(part)
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return None
    return value


def template_paths(template: str) -> list[str]:
    return [path for escaped, path in _PLACEHOLDER.findall(template) if not escaped]


def fill_template(template: str, memory: Json, limit: int) -> str:
    """Fill it in one pass, so that no result is read as a template. The values share about `limit` characters."""
    value_limit = limit // max(len(template_paths(template)), 1)

    def fill(placeholder: re.Match[str]) -> str:
        is_escaped = placeholder[1]
        if is_escaped:
            return placeholder[0][1:]
        value = look_up(memory, placeholder[2])
        return "" if value is None else shorten(_as_text(value), value_limit)

    return _PLACEHOLDER.sub(fill, template)


@dataclass(frozen=True, slots=True)
class Condition:
    path: str
    value: str
    tests_membership: bool
    negated: bool

    @classmethod
    def parse(cls, text: str, keys: Collection[str] = ()) -> "Condition":
        """Read a condition. A bare word is text, unless it is one of the memory's `keys`. Raises ValueError."""
        text = text.strip()
        found = None
        if len(text) <= _MAX_CONDITION_LENGTH:
            found = _COMPARISON.fullmatch(text) or _MEMBERSHIP.fullmatch(text)
        if not found:
            raise ValueError("write `path == 'text'`, `path != 'text'`, `'text' in path` or `'text' not in path`")
        value = found["value"]
        if re.fullmatch(_QUOTED, value):
            value = value[1:-1]
        elif value.partition(".")[0] in keys:
            raise ValueError(f"two paths cannot be compared; if {value} is text, put it in quotes")
        elif value.lower() in ("true", "false", "null", "none"):
            value = value.lower().replace("none", "null")
        operator = found["operator"]
        return cls(found["path"], value, operator.endswith("in"), negated=operator not in ("==", "in"))

    def holds(self, memory: Json) -> bool:
        matches = self._matches(look_up(memory, self.path))
        return not matches if self.negated else matches

    def _matches(self, actual: object) -> bool:
        if not self.tests_membership:
            return _loosely_equal(actual, self.value)
        if isinstance(actual, list):
            return any(_loosely_equal(item, self.value) for item in actual)
        return actual is not None and self.value in _as_text(actual)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _loosely_equal(actual: object, expected: str) -> bool:
    """Compare as models write: `true` and `"True"`, or `3` and `"3.0"`, are the same thing."""
    text = _as_text(actual).strip()
    if _NUMBER.fullmatch(text) and _NUMBER.fullmatch(expected):
        return float(text) == float(expected)
    if expected in ("true", "false"):
        return text.lower() == expected
    return text == expected
