"""Getting a plan from the model."""

import asyncio
from contextlib import suppress
from itertools import islice

from lca_core.agent import prompt
from lca_core.agent.brief import Brief
from lca_core.agent.loop import Agent
from lca_core.environment.files.walk import any_glob, walk
from lca_core.index import excerpts
from lca_core.protocol.errors import LcaError, SettingsError
from lca_core.protocol.events import Notice
from lca_core.protocol.messages import Json
from lca_core.protocol.text import shorten
from lca_core.workflows.plans.plan import FEWEST, MOST, SCHEMA, Plan
from lca_core.workflows.plans.stored import Stored
from lca_core.workflows.validation import SchemaError, json_in

_TRIES = 3
_MOST_NAMES, _MOST_CODE, _MOST_QUOTED = 100, 4_000, 3_000


def brief(agent: Agent, schema: Json) -> Brief:
    system = prompt.with_memory(prompt.text("planning"), agent.conversation.journal.contents.memory)
    return Brief(agent.executor.toolbox().mode.kind, system, (), schema)


async def make(agent: Agent, task: str) -> Stored:
    """For the task that ends the conversation. Raises LcaError."""
    conversation, asking = agent.conversation, brief(agent, SCHEMA)
    context = await _context(agent, task, await agent.asker.room(asking))
    conversation.add_screened_note(f"{context}\n\nNow write the plan for the task above.", "The project")
    for left in reversed(range(_TRIES)):
        reply = await agent.asker.reply(asking, "Planning")
        try:
            plan = _plan_in(reply.message.text, reply.cut_off, agent)
            break
        except SchemaError as misfit:
            steps = [f"step {part + 1}: " for part in misfit.place if isinstance(part, int)]
            why = "".join([*steps, str(misfit)])
            if not left:
                raise LcaError(
                    f"The model gave no usable plan in {_TRIES} tries: {why}.", "Reword the task, or try another model."
                ) from None
            conversation.tell(Notice("info", f"The plan was refused, and the model is asked again: {why}."))
            said = shorten(reply.message.text, _MOST_QUOTED)
            conversation.add_note(f"You replied:\n{said}\n\nThat plan is invalid: {why}. Write all of it again.")
    (stored := Stored(plan=plan, turn=conversation.journal.contents.last_turn)).save(agent)
    return stored


def _plan_in(text: str, cut_off: bool, agent: Agent) -> Plan:
    if cut_off or (found := json_in(text)) is None:
        raise SchemaError("it is too long, and was cut off" if cut_off else "it is not a JSON object")
    found = found.get("plan", found) if isinstance(found, dict) and "steps" not in found else found
    plan = Plan.checked({"steps": found} if isinstance(found, list) else found, agent.executor.workspace.guard)
    if not FEWEST <= len(plan.steps) <= MOST:
        raise SchemaError(f"it should have {FEWEST} to {MOST} steps, not {len(plan.steps)}")
    return plan


async def _context(agent: Agent, task: str, room: int) -> str:
    """The model has no tools here, so it is handed the names of files, and the code that fits the task."""
    workspace, toolbox = agent.executor.workspace, agent.executor.toolbox()
    discretion = agent.asker.panel.router.discretion(toolbox.mode.kind)
    is_withheld = any_glob(discretion.withheld)
    files = (e.name for e in walk(workspace.guard, workspace.root, True) if not (e.is_folder or is_withheld(e.name)))
    names = await asyncio.to_thread(lambda: list(islice(files, _MOST_NAMES + 1)))
    listing = ", ".join(names[:_MOST_NAMES]) + " and more" * (len(names) > _MOST_NAMES)
    parts = [f"The project's files: {shorten(listing, room // 4) or 'none yet'}"]
    with suppress(SettingsError):  # The index is switched off.
        most, redactor = min(room // 3, _MOST_CODE), agent.conversation.redactor
        if (found := await excerpts.find(agent.asker.codebase(), workspace, redactor, task, most, discretion)).shown:
            parts.append(f"Code that may matter:\n{found.text}")
    return "\n\n".join(parts)
