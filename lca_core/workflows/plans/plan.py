"""What a plan is, how it is kept in the session, and how it is shown and edited."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from lca_core.agent.loop import Agent
from lca_core.config import yaml_file
from lca_core.config.layer import MAX_BYTES, folded
from lca_core.errors import StorageError, ToolError, UsageError
from lca_core.messages import Json, backticks, fenced
from lca_core.workflows.shapes import Misfit, Shape, located
from lca_core.workspace.paths import PathGuard

FEWEST, MOST = 3, 10
"""Steps, in a plan by the model."""
_MOST_BY_HAND = 50
_CHOICE = "plan"
_ACTIONS = ("read", "write", "suggestwrite", "run")
# What is approved must be what was shown, so nothing may hide or reorder it.
_HIDING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TEXT = {"type": "string"}
STEP_SCHEMA: Json = {
    "anyOf": [
        {
            "type": "object",
            "properties": {"action": {"type": "string", "enum": actions}}
            | dict.fromkeys(("description", *keys), _TEXT),
            "required": ["action", "description", *keys],
            "additionalProperties": False,
        }
        for actions, keys in (
            (["read"], ["path"]),
            (["write", "suggestwrite"], ["path", "prompt"]),
            (["run"], ["command"]),
        )
    ]
}
SCHEMA: Json = {
    "type": "object",
    "properties": {
        "summary": _TEXT,
        "steps": {"type": "array", "items": STEP_SCHEMA, "minItems": FEWEST, "maxItems": MOST},
    },
    "required": ["summary", "steps"],
    "additionalProperties": False,
}

_OneLine = Annotated[str, BeforeValidator(lambda text: " ".join(text.split()) if isinstance(text, str) else text)]


class Step(Shape):
    model_config = ConfigDict(extra="ignore")

    action: Annotated[Literal["read", "write", "suggestwrite", "run"], BeforeValidator(lambda a: folded(str(a)))]
    description: Annotated[_OneLine, Field(min_length=1)]
    path: str = ""
    command: str = ""
    prompt: str = ""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        key = "command" if self.action == "run" else "path"
        if not self.target:
            raise Misfit(f'a {self.action} step needs a "{key}"')
        if _HIDING.search(self.target + self.description + self.prompt) or "\n" in self.path:
            raise Misfit("it holds a control character", key)
        return self

    @property
    def target(self) -> str:
        return self.command if self.action == "run" else self.path

    def check(self, guard: PathGuard) -> None:
        try:
            if self.action != "run":
                guard.resolve(self.path)
        except ToolError as error:
            raise Misfit(error.message.rstrip("."), "path") from None


class Plan(Shape):
    model_config = ConfigDict(extra="ignore")

    summary: _OneLine = ""
    steps: Annotated[list[Step], Field(min_length=1, max_length=_MOST_BY_HAND)]

    @classmethod
    def checked(cls, given: object, guard: PathGuard) -> Self:
        """Raises Misfit."""
        plan = cls.of(given)
        for index, step in enumerate(plan.steps):
            try:
                step.check(guard)
            except Misfit as misfit:
                raise Misfit(str(misfit), "steps", index, *misfit.place) from None
        return plan


class Stored(Shape):
    plan: Plan
    turn: int
    """That made it."""
    done: list[int] = Field(default_factory=list)
    """For each step that has been done or passed over, from the first on, the turn."""

    def save(self, agent: Agent) -> None:
        agent.conversation.choose(_CHOICE, self.model_dump(exclude_defaults=True))


def load(agent: Agent) -> Stored:
    """Steps that have been undone or rewound are to do again. Raises UsageError if the chat has no plan."""
    journal, store = agent.conversation.journal, agent.executor.workspace.recorder.store
    turns = {turn.number for turn in journal.contents.turns}
    try:
        stored = Stored.of(saved) if (saved := agent.conversation.choice(_CHOICE)) else None
    except Misfit as misfit:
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


def as_yaml(plan: Plan) -> str:
    import yaml

    heading = f"# Actions: {', '.join(_ACTIONS)}. Saving stores the plan, and /approve runs it.\n"
    return heading + yaml.safe_dump(
        plan.model_dump(exclude_defaults=True), sort_keys=False, allow_unicode=True, width=100
    )


def edit(agent: Agent, text: str) -> Stored:
    """Put YAML or JSON in place of the plan. Steps that are done stay so, up to the first change."""
    if len(text) > MAX_BYTES:
        raise UsageError(f"A plan has at most {MAX_BYTES // 1024} KiB.")
    stored, top = load(agent), yaml_file.mapping(text, "The plan")
    try:
        plan = Plan.checked(top.value or {}, agent.executor.workspace.guard)
    except Misfit as misfit:
        raise UsageError(located(misfit, "The plan", top).message, "The stored plan is as it was.") from None
    same = [old == new for old, new in zip(stored.plan.steps, plan.steps, strict=False)]
    stored.plan, stored.done = plan, stored.done[: [*same, False].index(False)]
    stored.save(agent)
    return stored


def shown(stored: Stored) -> str:
    """In Markdown, with all that approving it covers."""
    lines = [f"**Plan:** {stored.plan.summary}".rstrip(), ""]
    for number, step in enumerate(stored.plan.steps, 1):
        lines.append(f"{number}. {step.description}" + " (done)" * (number <= len(stored.done)))
        detail = [described(step), *[step.prompt] * (bool(step.prompt) and step.action.endswith("write"))]
        lines += [" " * len(f"{number}. ") + line for line in "\n".join(detail).split("\n")]
    return "\n".join([*lines, "", "`/approve` runs it, `/reject` discards it, and `:Lca plan` edits it.", ""])


def described(step: Step) -> str:
    if "\n" in step.target:
        return f"{step.action}:\n{fenced(step.target, 'sh')}"
    marks, pad = backticks(step.target, 1), " " * ("`" in step.target)
    return f"{step.action} {marks}{pad}{step.target}{pad}{marks}"
