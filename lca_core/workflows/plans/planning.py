"""Getting a plan from the model."""

import asyncio
from contextlib import suppress
from itertools import islice

from lca_core.agent import prompt, replies
from lca_core.agent.runtime import Runtime
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.walk import any_glob_matcher, walk
from lca_core.index import excerpts
from lca_core.llm.model import Reply
from lca_core.llm.request import RequestSpec
from lca_core.protocol.errors import LcaError, SettingsError
from lca_core.protocol.events import Notice
from lca_core.protocol.messages import Json
from lca_core.protocol.text import shorten
from lca_core.workflows.plans.plan import MAX_STEPS, MIN_STEPS, PLAN_SCHEMA, TaskPlan
from lca_core.workflows.plans.stored import StoredPlan
from lca_core.workflows.validation import SchemaError, extract_json

_MAX_TRIES = 3
_MAX_FILE_NAMES = 100
_MAX_CODE_LENGTH = 4_000
_MAX_QUOTED_LENGTH = 3_000


def request_spec(runtime: Runtime, schema: Json) -> RequestSpec:
    system = prompt.with_memory(prompt.load_prompt("planning"), runtime.conversation.contents.memory)
    return RequestSpec(runtime.mode.task, runtime.settings, system, schema=schema)


async def make_plan(runtime: Runtime, task: str) -> StoredPlan:
    """Plan the task that the conversation ends with, and store the plan. Raises LcaError."""
    conversation = runtime.conversation
    spec = request_spec(runtime, PLAN_SCHEMA)
    project = await _describe_project(runtime, task, await replies.attachment_limit(runtime, spec))
    conversation.add_untrusted_note(f"{project}\n\nNow write the plan for the task above.", "The project")
    stored = StoredPlan(plan=await _ask_until_valid(runtime, spec), turn=conversation.contents.last_turn)
    stored.save(runtime)
    return stored


async def _ask_until_valid(runtime: Runtime, spec: RequestSpec) -> TaskPlan:
    conversation = runtime.conversation
    tries = 0
    while True:
        reply = await replies.next_reply(runtime, spec, "Planning")
        try:
            return _parse_plan(reply, runtime.workspace.guard)
        except SchemaError as error:
            reason = "".join(f"step {part + 1}: " for part in error.location if isinstance(part, int)) + str(error)
        tries += 1
        if tries == _MAX_TRIES:
            hint = "Reword the task, or try another model."
            raise LcaError(f"The model gave no usable plan in {_MAX_TRIES} tries: {reason}.", hint)
        conversation.record(Notice("info", f"The plan was refused, and the model is asked again: {reason}."))
        quoted = shorten(reply.message.text, _MAX_QUOTED_LENGTH)
        conversation.add_note(f"You replied:\n{quoted}\n\nThat plan is invalid: {reason}. Write all of it again.")


def _parse_plan(reply: Reply, guard: PathGuard) -> TaskPlan:
    if reply.cut_off:
        raise SchemaError("it is too long, and was cut off")
    value = extract_json(reply.message.text)
    if value is None:
        raise SchemaError("it is not a JSON object")
    if isinstance(value, dict) and "steps" not in value:
        value = value.get("plan", value)
    if isinstance(value, list):
        value = {"steps": value}
    plan = TaskPlan.for_project(value, guard)
    if not MIN_STEPS <= len(plan.steps) <= MAX_STEPS:
        raise SchemaError(f"it should have {MIN_STEPS} to {MAX_STEPS} steps, not {len(plan.steps)}")
    return plan


async def _describe_project(runtime: Runtime, task: str, limit: int) -> str:
    """List the files, and quote the code that fits the task, since the model has no tools while it plans."""
    workspace = runtime.workspace
    privacy = runtime.router.privacy_rules(runtime.mode.task)
    is_withheld = any_glob_matcher(privacy.withheld)
    entries = walk(workspace.guard, workspace.root, True)
    files = (entry.name for entry in entries if not entry.is_folder and not is_withheld(entry.name))
    names = await asyncio.to_thread(lambda: list(islice(files, _MAX_FILE_NAMES + 1)))
    listing = ", ".join(names[:_MAX_FILE_NAMES])
    if len(names) > _MAX_FILE_NAMES:
        listing += " and more"
    description = f"The project's files: {shorten(listing, limit // 4) or 'none yet'}"
    with suppress(SettingsError):  # The index is switched off.
        code_limit = min(limit // 3, _MAX_CODE_LENGTH)
        found = await excerpts.find(runtime.codebase, workspace, runtime.redactor, task, code_limit, privacy)
        if found.shown:
            description += f"\n\nCode that may matter:\n{found.text}"
    return description
