"""The user's allow and deny prefixes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from lca_core.environment.sandbox.policy import git
from lca_core.environment.sandbox.policy.limits import TooComplexError
from lca_core.environment.sandbox.policy.parser import parse_script
from lca_core.environment.sandbox.policy.syntax import ProgramCall, Word


@dataclass(frozen=True, slots=True)
class Rule:
    words: tuple[str, ...]
    """Leading assignments included."""
    writes: frozenset[str] = frozenset()
    """The files that it redirects output to."""

    def covers(self, call: ProgramCall, writes: Iterable[Word]) -> bool:
        """Tell whether it allows the call, with output redirected to `writes`."""
        words = (*call.assignments, *call.words)
        ends_before_program = 0 < len(self.words) <= len(call.assignments)
        if call.words and ends_before_program:
            return False
        return (
            len(words) >= len(self.words)
            and all(word.literal and word.text == text for word, text in zip(words, self.words, strict=False))
            and all(word.literal and word.text in self.writes for word in writes)
        )

    def without_first(self, count: int) -> "Rule":
        """Return what is left of it for the command inside a wrapper. With no words left, it covers any."""
        return replace(self, words=self.words[count:])

    def denies(self, call: ProgramCall) -> bool | None:
        """Tell whether it matches the call as a deny rule. Return None if that depends on what a word expands to."""
        prefix = _as_call(self.words)
        assigned = {word.text for word in call.assignments}
        if prefix.name not in (call.name, call.family):
            return False
        if any(word.text not in assigned for word in prefix.assignments):
            return False
        starts = {1, git.subcommand_start(call)} if call.name == "git" else {1}
        results = {_starts_with(call.words[start:], prefix.args) for start in starts}
        if True in results:
            return True
        # An expansion among git's global options can hold the subcommand.
        may_hide_subcommand = not all(word.literal for word in call.words[: max(starts)])
        return None if may_hide_subcommand or None in results else False


def parse_rules(prefixes: Sequence[str]) -> list[Rule]:
    return [rule for rule in map(_parse, prefixes) if rule]


@lru_cache(maxsize=1024)
def _parse(prefix: str) -> Rule | None:
    try:
        script = parse_script(prefix).script
    except TooComplexError:
        return None
    match script:
        case [[command]] if command.words:
            writes = frozenset(redirect.target.text for redirect in command.redirects if redirect.writes_file)
            return Rule(tuple(word.text for word in command.words), writes)
    return None


@lru_cache(maxsize=1024)
def _as_call(words: tuple[str, ...]) -> ProgramCall:
    return ProgramCall.of([Word(text) for text in words])


def _starts_with(words: Sequence[Word], prefix: Sequence[str]) -> bool | None:
    for word, text in zip(words, prefix, strict=False):
        if word.text != text:
            return False if word.literal else None
    return len(words) >= len(prefix)
