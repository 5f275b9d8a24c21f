"""The model's checklist: update_plan."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from lca_core.config.nesting import MAX_DEPTH, load_json
from lca_core.protocol import events
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome

_MOST_STEPS = 100


def _any_spelling(status: object) -> object:
    return (
        re.sub("[ -]", "_", status.strip().lower()).replace("completed", "done") if isinstance(status, str) else status
    )


def _maybe_encoded(steps: object) -> object:
    return load_json(steps, MAX_DEPTH) if isinstance(steps, str) else steps


class Step(Arguments):
    text: str
    status: Annotated[Literal["pending", "in_progress", "done"], BeforeValidator(_any_spelling)]


class UpdatePlan(Arguments):
    steps: Annotated[list[Step], Field(max_length=_MOST_STEPS), BeforeValidator(_maybe_encoded)]


async def _update(arguments: UpdatePlan, context: ToolContext) -> ToolOutcome:
    steps = [events.Step(text=" ".join(step.text.split()), status=step.status) for step in arguments.steps]
    context.emit(events.Plan(steps))
    return ToolOutcome("Plan updated.", f"{sum(step['status'] == 'done' for step in steps)} of {len(steps)} done", "")


update_plan = Tool(
    "update_plan",
    "Show the user your plan as a checklist. Send all steps each time.",
    "read",
    UpdatePlan,
    lambda arguments: "Update the plan",
    _update,
)
