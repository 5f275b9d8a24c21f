"""What a command is refused for, what it needs a person for, and whether the user's rules cover it.

Nothing here runs or opens anything. The sandbox is the guard: this reads only what the command line spells out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from lca_core.environment.sandbox.policy.grammar import confirms
from lca_core.environment.sandbox.policy.limits import LimitError
from lca_core.environment.sandbox.policy.rules import parse_rules
from lca_core.environment.sandbox.policy.syntax import Dialect
from lca_core.environment.sandbox.policy.walk import review

__all__ = ["PolicyDecision", "judge"]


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
    """Judge a command for bash, or for cmd.exe if not `posix`. One that is past a limit is refused.

    A rule is the first words of one command, quoted as in a shell. Any other rule matches nothing.
    """
    try:
        found = review(command, Dialect.BASH if posix else Dialect.CMD, parse_rules(allow), parse_rules(deny))
    except LimitError as error:
        return PolicyDecision(refusal=f"The command is refused: {error}, which is too much to check.")
    allowed = found.covered and not found.refusal and all(map(confirms, found.readings))
    return PolicyDecision(found.refusal, found.network, found.git_config, allowed)
