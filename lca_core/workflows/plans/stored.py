"""A chat's plan, and how far it has come, as the session keeps them."""

from itertools import takewhile

from pydantic import Field

from lca_core.agent.runtime import Runtime
from lca_core.protocol.errors import StorageError, UsageError
from lca_core.workflows.plans.plan import TaskPlan
from lca_core.workflows.validation import LenientModel, SchemaError

_CHOICE = "plan"


class StoredPlan(LenientModel):
    plan: TaskPlan
    turn: int
    """The turn that made it."""
    done: list[int] = Field(default_factory=list)
    """For each step that has been done or skipped, from the first on, the turn in which that was."""
    moved: dict[str, str] = Field(default_factory=dict)
    """The wrong paths that have been corrected, each with the right one."""

    def save(self, runtime: Runtime) -> None:
        runtime.conversation.choose(_CHOICE, self.model_dump(exclude_defaults=True))


def has_plan(runtime: Runtime) -> bool:
    return bool(runtime.conversation.choice(_CHOICE))


def turn_of_plan(runtime: Runtime) -> int | None:
    saved = runtime.conversation.choice(_CHOICE)
    return saved.get("turn") if isinstance(saved, dict) else None


def load_plan(runtime: Runtime) -> StoredPlan:
    """Load the chat's plan. Steps that were undone or rewound are to do again. Raises UsageError if there is none."""
    journal = runtime.conversation.journal
    turns = {turn.number for turn in journal.contents.turns}
    saved = runtime.conversation.choice(_CHOICE)
    try:
        stored = StoredPlan.parse(saved) if saved else None
    except SchemaError as error:
        raise StorageError(f"This chat's plan is damaged: {error}.", "Make another with /plan TASK.") from None
    if not stored or stored.turn not in turns:
        raise UsageError("This chat has no plan.", "Make one with /plan TASK.")
    store = runtime.environment.checkpoints.store
    if stored.done and store.path.exists():
        with store.transaction():
            turns -= {entry.turn for entry in store.entries() if entry.session == journal.id and entry.undone}
    stored.done = list(takewhile(lambda turn: turn in turns, stored.done))
    return stored


def discard_plan(runtime: Runtime) -> None:
    runtime.conversation.choose(_CHOICE, None)
