"""What kind of failure a step has met, and a corrected step for one that can be mended."""

import re
import shlex
import shutil
from contextlib import suppress
from typing import Literal

from lca_core.agent.calls import Call
from lca_core.agent.loop import Agent
from lca_core.workflows.plans import making
from lca_core.workflows.plans.plan import STEP_SCHEMA, Step
from lca_core.workflows.validation import SchemaError, json_in

Kind = Literal["transient", "mendable", "unrecoverable"]

_EX_TEMPFAIL, _NOT_EXECUTABLE, _NOT_FOUND = 75, 126, 127
_FEW_LINES = 3
_LAST = 1_000
"""Characters of the output. What a long run printed earlier is not why it failed."""
_TRANSIENT = re.compile(
    r"temporarily unavailable|temporary failure(?! in name)|\b(EAGAIN|EBUSY|ETXTBSY|ETIMEDOUT|ECONNRESET)\b"
    r"|text file busy|database is locked|\.lock': File exists|could not (get|acquire) (a |the )?lock"
    r"|connection (reset|refused)|(connection|operation) timed out|too many (open files|requests)|service unavailable"
    r"|resource busy|try again later|keeps changing in the editor",
    re.IGNORECASE,
)
_MENDABLE = re.compile(
    r"No such file|Directory nonexistent|does not exist|can't cd to|(command|directory) not found"
    r"|cannot find (the )?(file|path)|is a folder|Missing script|No rule to make target",
    re.IGNORECASE,
)
_NO_FOLDER = re.compile(
    r"(?:cannot (?:create(?: regular file| directory)?|touch) |sh: (?:line \d+: )?)"
    r"['\u2018]?([\w./-]+)/[\w.-]+['\u2019]?: (?:No such file or directory|Directory nonexistent)"
)
_OTHER_NAMES = {"python": "python3", "pip": "pip3", "python3": "python", "pip3": "pip"}
_HINTS = (
    (r"timed out after", "It may wait for input, or never end."),
    (r"sandbox has no network", "Commands have no network. Ask for this one in the chat, where you can allow that."),
    (r"sandbox allows writes only", 'Commands can write only in the project, and in "sandbox.writable".'),
    (r"not found", "Install that program, or change the command."),
)


def kind_of(call: Call) -> Kind:
    status, end = call.outcome.command and call.outcome.command["status"], call.outcome.text[-_LAST:]
    if status == _EX_TEMPFAIL or _TRANSIENT.search(end):
        return "transient"
    # A program that could not begin says so in a line or two. Tests that fail on a missing file say much more.
    at_once = end.count("\n") <= _FEW_LINES and _MENDABLE.search(end)
    return "mendable" if status in (_NOT_EXECUTABLE, _NOT_FOUND) or at_once else "unrecoverable"


def hint_for(call: Call) -> str:
    return next((hint for pattern, hint in _HINTS if re.search(pattern, call.outcome.text[-_LAST:])), "")


async def corrected(agent: Agent, step: Step, call: Call) -> Step | None:
    """By a rule where one fits, and else by the model. None if there is none."""
    return _by_rule(step, call) or await _by_model(agent, step)


def _by_rule(step: Step, call: Call) -> Step | None:
    text = call.outcome.text
    if step.action != "run":
        nearest = text.partition("The nearest real paths: ")[2].split(", ")
        same = [path for path in nearest if path.rpartition("/")[2].lower() == step.path.rpartition("/")[2].lower()]
        return step.model_copy(update={"path": same[0]}) if len(same) == 1 else None
    for wrong, right in _OTHER_NAMES.items():
        if re.search(rf"\b{wrong}: (command )?not found|not found: {wrong}\b", text) and shutil.which(right):
            command = re.sub(rf"(^|[;&|(\n]\s*){wrong}(?=\s|$)", rf"\g<1>{right}", step.command)
            return step.model_copy(update={"command": command}) if command != step.command else None
    if not (found := _NO_FOLDER.search(text)) or found[1][0] in "/-" or ".." in found[1]:
        return None
    # The shell says the same of a script that is not there.
    if "cannot" in found[0] or re.search(rf">\s*{re.escape(found[1])}/", step.command):
        return step.model_copy(update={"command": f"mkdir -p {shlex.quote(found[1])} && {step.command}"})
    return None


async def _by_model(agent: Agent, step: Step) -> Step | None:
    written = step.model_dump_json(exclude_defaults=True)
    agent.conversation.add_note(f"This step failed: {written}\nReply with only the corrected step, as one JSON object.")
    reply = await agent.asker.reply(making.brief(agent, STEP_SCHEMA), "Correcting the step")
    found = json_in(reply.message.text, "{") or {}
    steps = found.get("steps")
    # Some models answer with the whole plan, or with only what changes.
    if isinstance(steps, list):
        same = [each for each in steps if isinstance(each, dict) and each.get("description") == step.description]
        found = next(iter(same or steps * (len(steps) == 1)), {})
    with suppress(SchemaError):
        better = Step.of(step.model_dump() | found if isinstance(found, dict) else found)
        better.check(agent.executor.workspace.guard)
        return better if better.action == step.action and better.target != step.target else None
    return None
