"""Checking a command line: whether it is refused, needs extra access, or matches the user's allow rules.

Nothing here runs or opens anything. The sandbox is the guard: this reads only what the command line spells out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from lca_core.environment.sandbox.policy.analysis import analyze
from lca_core.environment.sandbox.policy.cross_check import is_parse_certain
from lca_core.environment.sandbox.policy.limits import TooComplexError
from lca_core.environment.sandbox.policy.rules import parse_rules
from lca_core.environment.sandbox.policy.syntax import Dialect

__all__ = ["PolicyDecision", "check_command"]


@dataclass(frozen=True, slots=True)
class PolicyDecision:
    refusal: str = ""
    """A sentence that names the offending part and says why it is refused outright."""
    network: str = ""
    """The first part that looks like network use, such as `git push`."""
    git_config: str = ""
    """The first part that has to write an existing `.git/config` or hooks, such as `git remote add`."""
    allowed: bool = False
    """Parsed with certainty, not refused, and covered by allow prefixes in every part.

    It does not waive `network` or `git_config`.
    """


def check_command(
    command: str, allow: Sequence[str] = (), deny: Sequence[str] = (), *, posix: bool = True
) -> PolicyDecision:
    """Check a command for bash, or for cmd.exe if not `posix`. One that is too long or too deep is refused.

    A rule is the first words of one command, quoted as in a shell. Any other rule matches nothing.
    """
    dialect = Dialect.BASH if posix else Dialect.CMD
    try:
        result = analyze(command, dialect, parse_rules(allow), parse_rules(deny))
    except TooComplexError as error:
        return PolicyDecision(refusal=f"The command is refused: {error}, which is too much to check.")
    allowed = result.covered and not result.refusal and all(map(is_parse_certain, result.parsed_scripts))
    return PolicyDecision(result.refusal, result.network, result.git_config, allowed)
