"""A chat's plan, and how far it has come, as the session keeps them."""

from pydantic import Field

from lca_core.agent.loop import Agent
from lca_core.protocol.errors import StorageError, UsageError
from lca_core.workflows.plans.plan import Plan
from lca_core.workflows.validation import LenientModel, SchemaError

_CHOICE = "plan"


class Stored(LenientModel):
    plan: Plan
    turn: int
    """That made it."""
    done: list[int] = Field(default_factory=list)
    """For each step that has been done or passed over, from the first on, the turn."""
    moved: dict[str, str] = Field(default_factory=dict)
    """The wrong paths that have been corrected, each with the right one."""

    def save(self, agent: Agent) -> None:
        agent.conversation.choose(_CHOICE, self.model_dump(exclude_defaults=True))


def exists(agent: Agent) -> bool:
    return bool(agent.conversation.choice(_CHOICE))


def load(agent: Agent) -> Stored:
    """Steps that have been undone or rewound are to do again. Raises UsageError if the chat has no plan."""
    journal, store = agent.conversation.journal, agent.executor.workspace.recorder.store
    turns = {turn.number for turn in journal.contents.turns}
    try:
        stored = Stored.of(saved) if (saved := agent.conversation.choice(_CHOICE)) else None
    except SchemaError as misfit:
        raise StorageError(f"This chat's plan is damaged: {misfit}.", "Make another with /plan TASK.") from None
    if not stored or stored.turn not in turns:
        raise UsageError("This chat has no plan.", "Make one with /plan TASK.")
    if stored.done and store.path.exists():
        with store.transaction():
            turns -= {entry.turn for entry in store.entries() if entry.session == journal.id and entry.undone}
    stored.done = stored.done[: next((at for at, turn in enumerate(stored.done) if turn not in turns), None)]
    return stored


def discard(agent: Agent) -> None:
    agent.conversation.choose(_CHOICE, None)
