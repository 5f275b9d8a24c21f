"""A plan as text, to read and to edit."""

from typing import get_args

from lca_core.agent.loop import Agent
from lca_core.config import yaml_file
from lca_core.config.layer import MAX_BYTES
from lca_core.protocol.errors import UsageError
from lca_core.protocol.text import code_span, fenced
from lca_core.workflows.plans.plan import Action, Plan, Step
from lca_core.workflows.plans.stored import Stored, load
from lca_core.workflows.validation import SchemaError, located


def as_yaml(plan: Plan) -> str:
    import yaml

    heading = f"# Actions: {', '.join(get_args(Action))}. Saving stores the plan, and /approve runs it.\n"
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
    except SchemaError as misfit:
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
    return "\n".join([*lines, "", "`/approve` runs it, `/reject` discards it, and `:Lca plan` in Neovim edits it.", ""])


def described(step: Step) -> str:
    if "\n" in step.target:
        return f"{step.action}:\n{fenced(step.target, 'sh')}"
    return f"{step.action} {code_span(step.target)}"
