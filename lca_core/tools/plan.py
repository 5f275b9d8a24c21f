"""The model's checklist: update_plan."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from lca_core.config.nesting import MAX_DEPTH, load_json
from lca_core.protocol import events
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome

_MAX_STEPS = 100


def _normalize_status(status: object) -> object:
    """Accept the other spellings that models use, such as "In Progress" and "completed"."""
    if not isinstance(status, str):
        return status
    return re.sub("[ -]", "_", status.strip().lower()).replace("completed", "done")


def _decode_if_json_text(steps: object) -> object:
    return load_json(steps, MAX_DEPTH) if isinstance(steps, str) else steps


# The model sees this class's name, in the error for a step that is not an object.
class Step(Arguments):
    text: str
    status: Annotated[Literal["pending", "in_progress", "done"], BeforeValidator(_normalize_status)]


class UpdatePlan(Arguments):
    steps: Annotated[list[Step], Field(max_length=_MAX_STEPS), BeforeValidator(_decode_if_json_text)]


async def _update_plan(arguments: UpdatePlan, context: ToolContext) -> ToolOutcome:
    steps = [events.ChecklistItem(text=" ".join(step.text.split()), status=step.status) for step in arguments.steps]
    context.emit(events.Plan(steps))
    done_count = sum(step.status == "done" for step in arguments.steps)
    return ToolOutcome("Plan updated.", f"{done_count} of {len(steps)} done", detail="")


update_plan = Tool(
    name="update_plan",
    description="Show the user your plan as a checklist. Send all steps each time.",
    effect="read",
    arguments=UpdatePlan,
    title=lambda arguments: "Update the plan",
    prepare=_update_plan,
)
