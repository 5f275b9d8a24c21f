"""What the agent may do in each mode."""

from dataclasses import dataclass, replace
from itertools import pairwise

from lca_core.protocol.errors import UsageError


@dataclass(frozen=True, slots=True)
class Mode:
    name: str
    """Also the name of its prompt file."""
    description: str
    read_only: bool = False
    always_asks: bool = False
    """Every call needs a person, even one that only reads."""
    leads_to: str = ""
    """The mode that is offered when a turn in this one finishes."""
    team: str = ""
    """The team that answers each message, with its edits staged."""

    @property
    def task(self) -> str:
        """The kind of work, by which its requests are routed."""
        return "chat" if self.read_only else "coding"

    @property
    def notice(self) -> str:
        return f"{self.name.title()} mode: {self.description}"

    def check_can_write(self) -> None:
        """Raise UsageError if it only reads."""
        if self.read_only:
            raise UsageError(f"{self.name.title()} mode only reads, so nothing was sent.", "Switch with /mode act.")


ACT = Mode("act", "the agent can edit files and run commands.")
PLAN = Mode("plan", "the agent only reads, and ends with a plan.", read_only=True, leads_to=ACT.name)
ASK = Mode("ask", "the agent only reads, and answers.", read_only=True)
MANUAL = Mode("manual", "the agent explains each call, and each needs your approval.", always_asks=True)
COMPOSER = Mode("composer", "a team makes each change, and you review all of its edits at once.", team="pipeline")
MODES = {mode.name: mode for mode in (ACT, PLAN, ASK, MANUAL, COMPOSER)}
_ALIASES = {"agent": ACT}
# Composer is left out, since reaching it by a slip costs many requests.
_CYCLE = (ACT, PLAN, ASK, MANUAL)


def restrict_mode(mode: Mode, wanted: Mode) -> Mode:
    """Switch to `wanted` as far as that gives no right that `mode` withholds."""
    is_narrower = wanted.read_only or (wanted.always_asks and not mode.read_only)
    return replace(wanted if is_narrower else mode, always_asks=mode.always_asks or wanted.always_asks)


def next_mode(mode: Mode) -> Mode:
    return dict(pairwise(_CYCLE)).get(mode, ACT)


def mode_named(name: str) -> Mode:
    """Look a mode up, in any letter case. Raises UsageError."""
    mode = (MODES | _ALIASES).get(name.strip().lower())
    if not mode:
        raise UsageError(f'There is no mode "{name}".', f"The modes are {', '.join(MODES)}.")
    return mode
