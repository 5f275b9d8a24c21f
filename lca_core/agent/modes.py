"""What the agent may do in each mode."""

from dataclasses import dataclass, replace
from itertools import pairwise

from lca_core.protocol.errors import UsageError


@dataclass(frozen=True, slots=True)
class Mode:
    name: str
    """Also the name of its prompt file."""
    about: str
    read_only: bool = False
    asks: bool = False
    """Every call needs a person, even one that only reads."""
    leads_to: str = ""
    """The mode that is offered when a turn in this one finishes."""
    team: str = ""
    """The team that answers each message, with its edits staged."""

    @property
    def kind(self) -> str:
        """Of work, for the router."""
        return "chat" if self.read_only else "coding"

    @property
    def notice(self) -> str:
        return f"{self.name.title()} mode: {self.about}"

    def check_acts(self) -> None:
        if self.read_only:
            raise UsageError(f"{self.name.title()} mode only reads, so nothing was sent.", "Switch with /mode act.")


ACT = Mode("act", "the agent can edit files and run commands.")
PLAN = Mode("plan", "the agent only reads, and ends with a plan.", read_only=True, leads_to=ACT.name)
ASK = Mode("ask", "the agent only reads, and answers.", read_only=True)
MANUAL = Mode("manual", "the agent explains each call, and each needs your approval.", asks=True)
COMPOSER = Mode("composer", "a team makes each change, and you review all of its edits at once.", team="pipeline")
MODES = {mode.name: mode for mode in (ACT, PLAN, ASK, MANUAL, COMPOSER)}
_OTHER_NAMES = {"agent": ACT}


def narrowed(mode: Mode, other: Mode) -> Mode:
    """`other`, where that gives no right that `mode` withholds."""
    chosen = other if other.read_only or (other.asks and not mode.read_only) else mode
    return replace(chosen, asks=mode.asks or other.asks)


def after(mode: Mode) -> Mode:
    """Composer is left out of the cycle, since landing on it by a slip costs many requests."""
    cycle = (ACT, PLAN, ASK, MANUAL)
    return dict(pairwise(cycle)).get(mode, ACT)


def mode_named(name: str) -> Mode:
    if mode := (MODES | _OTHER_NAMES).get(name.strip().lower()):
        return mode
    raise UsageError(f'There is no mode "{name}".', f"The modes are {', '.join(MODES)}.")
