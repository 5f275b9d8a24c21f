"""A plan as text, to read and to edit."""

from typing import Literal, NamedTuple, get_args

from lca_core.agent.runtime import Runtime
from lca_core.config import yaml_file
from lca_core.config.layer import MAX_BYTES
from lca_core.protocol.errors import SettingsError, UsageError
from lca_core.protocol.text import code_span, fenced
from lca_core.workflows.plans import proposed
from lca_core.workflows.plans.plan import PlanStep, StepAction, TaskPlan
from lca_core.workflows.plans.stored import StoredPlan, load_plan
from lca_core.workflows.validation import SchemaError, with_line_number


class EditablePlan(NamedTuple):
    text: str
    language: Literal["markdown", "yaml"]


def as_editable(runtime: Runtime) -> EditablePlan:
    """Return the chat's latest plan. Raises UsageError if there is none."""
    prose = proposed.find_plan(runtime)
    if prose:
        return EditablePlan(prose.strip("\n") + "\n", "markdown")
    return EditablePlan(as_yaml(load_plan(runtime).plan), "yaml")


def apply_edit(runtime: Runtime, edited: str) -> str:
    """Take the edited text of `as_editable`, and return the reply that states the plan from now on."""
    if not proposed.find_plan(runtime):
        return as_markdown(replace_plan(runtime, edited))
    _check_size(edited)
    if not edited.strip():
        raise UsageError("The plan is empty.", "The stored plan is as it was.")
    return edited


def _check_size(text: str) -> None:
    if len(text) > MAX_BYTES:
        raise UsageError(f"A plan has at most {MAX_BYTES // 1024} KiB.")


def as_yaml(plan: TaskPlan) -> str:
    import yaml

    heading = f"# Actions: {', '.join(get_args(StepAction))}. Saving stores the plan, and /approve runs it.\n"
    values = plan.model_dump(exclude_defaults=True)
    return heading + yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=100)


def replace_plan(runtime: Runtime, text: str) -> StoredPlan:
    """Put YAML or JSON in place of the plan. Steps that are done stay so, up to the first change."""
    _check_size(text)
    stored = load_plan(runtime)
    document = yaml_file.parse_mapping(text, "The plan")
    try:
        plan = TaskPlan.for_project(document.value or {}, runtime.workspace.guard)
    except SchemaError as error:
        located = with_line_number(error, "The plan", document)
        raise SettingsError(located.message, "The stored plan is as it was.", line=located.line) from None
    unchanged = 0
    for old, new in zip(stored.plan.steps, plan.steps, strict=False):
        if old != new:
            break
        unchanged += 1
    stored.plan = plan
    stored.done = stored.done[:unchanged]
    stored.save(runtime)
    return stored


def as_markdown(stored: StoredPlan) -> str:
    """Show the plan, with all that approving it covers."""
    lines = [f"**Plan:** {stored.plan.summary}".rstrip(), ""]
    for number, step in enumerate(stored.plan.steps, 1):
        marker = f"{number}. "
        status = " (done)" if number <= len(stored.done) else ""
        lines.append(f"{marker}{step.description}{status}")
        detail = describe_step(step)
        if step.prompt and step.action in ("write", "suggestwrite"):
            detail += f"\n{step.prompt}"
        lines += [" " * len(marker) + line for line in detail.split("\n")]
    lines += ["", "`/approve` runs it, `/reject` discards it, and `:Lca plan` in Neovim edits it.", ""]
    return "\n".join(lines)


def describe_step(step: PlanStep) -> str:
    if "\n" in step.target:
        return f"{step.action}:\n{fenced(step.target, 'sh')}"
    return f"{step.action} {code_span(step.target)}"
