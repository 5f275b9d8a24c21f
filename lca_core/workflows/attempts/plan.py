"""How many attempts the user asks for, and what judges them."""

import re
from dataclasses import dataclass, replace

from lca_core.protocol.errors import UsageError

MAX_ATTEMPTS = 20
_OPTION = re.compile(r"""--(attempts|check)(?:=|\s+|$)("(?:\\.|[^"\\])*"(?!\S)|'[^']*'(?!\S)|\S*)\s*""", re.DOTALL)


@dataclass(frozen=True, slots=True)
class AttemptPlan:
    count: int = 1
    check: str = ""
    """A shell command. If empty: the project's test command."""


def parse_count(text: str) -> int:
    """Raises UsageError."""
    if not re.fullmatch("[0-9]{1,3}", text) or not 1 <= int(text) <= MAX_ATTEMPTS:
        raise UsageError(f'--attempts takes a number from 1 to {MAX_ATTEMPTS}, not "{text[:40]}".')
    return int(text)


def split_options(text: str, given: AttemptPlan | None = None) -> tuple[AttemptPlan | None, str]:
    """Take `--attempts N` and `--check COMMAND` off the start of a text, and add them to `given`. Raises UsageError."""
    plan = given
    while option := _OPTION.match(text):
        plan = plan or AttemptPlan()
        if option[1] == "attempts":
            plan = replace(plan, count=parse_count(option[2]))
        else:
            plan = replace(plan, check=_parse_command(option[2]))
        text = text[option.end() :]
    return plan, text


def _parse_command(word: str) -> str:
    command = word
    if word.startswith(("'", '"')):
        if len(word) < 2 or word[-1] != word[0]:
            raise UsageError("The command after --check has no closing quote.")
        command = word[1:-1] if word[0] == "'" else re.sub(r'\\(["\\])', r"\1", word[1:-1])
    if not command.strip():
        raise UsageError("--check needs a command.", 'Put one that has spaces in quotes: --check "make test".')
    return command
