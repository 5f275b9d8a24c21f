"""The commands that start a workflow. Each loads its code when it is first used."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from lca_core.agent.ledger import Ledger
from lca_core.commands import messages
from lca_core.commands.desk import Command, Desk, Order
from lca_core.errors import UsageError
from lca_core.events import EndReason, Notice
from lca_core.messages import UserMessage, counted

if TYPE_CHECKING:
    from lca_core.workflows.plans.stored import Stored
    from lca_core.workflows.teams.files import TeamFile
    from lca_core.workflows.teams.running import TeamRun
    from lca_core.workflows.teams.state import Run
    from lca_core.workflows.teams.turn import TeamTurn

_RUN = re.compile(r"(\d{8}-\S*)?\s*(.*)", re.DOTALL)


async def _take(desk: Desk, order: Order, text: str) -> UserMessage:
    """Open a turn that is grounded like any other. Gives its message as a model may see it."""
    message = UserMessage(text, order.typed, order.images, attachments=await messages.attached(desk, order))
    await desk.take(message, grounded=True)
    return desk.taken()


def _is_an_edit(order: Order) -> bool:
    return order.words.startswith("{") and '"steps"' in order.words


def _check_plan(desk: Desk, order: Order) -> None:
    from lca_core.workflows.plans import stored

    if not order.words and not desk.conversation.choice("plan"):
        raise UsageError("Say what to plan: /plan TASK.", "For the mode that only reads, say /mode plan.")
    if not order.words or _is_an_edit(order):
        stored.load(desk.agent)


async def _plan(desk: Desk, order: Order, _: Ledger) -> None:
    from lca_core.workflows.plans import making, stored, text

    if not order.words or _is_an_edit(order):
        plan = text.edit(desk.agent, order.words) if order.words else stored.load(desk.agent)
        desk.conversation.echo(order.typed)
    else:
        plan = await making.make(desk.agent, (await _take(desk, order, order.words)).text)
    desk.conversation.say(text.shown(plan))


def _check_approve(desk: Desk, order: Order) -> tuple["Stored", int]:
    from lca_core.workflows.plans import stored

    steps = (plan := stored.load(desk.agent)).plan.steps
    if order.words and not (re.fullmatch("[0-9]{1,3}", order.words) and 1 <= int(order.words) <= len(steps)):
        raise UsageError(f"Say /approve, or /approve STEP to go on from one of the {counted(len(steps), 'step')}.")
    if (first := int(order.words or len(plan.done) + 1)) > len(steps):
        raise UsageError("The plan is done.", "/approve 1 runs it again.")
    if any(step.action != "read" for step in steps[first - 1 :]):
        desk.agent.executor.toolbox().mode.check_acts()
    return plan, first


async def _approve(desk: Desk, order: Order, ledger: Ledger) -> EndReason:
    from lca_core.workflows.plans.running import PlanRun

    stored, first = _check_approve(desk, order)
    await desk.take(UserMessage(f"Carry out the plan, from step {first}.", order.typed))
    return await PlanRun(desk.agent, ledger, stored, first).run()


def _check_reject(desk: Desk, _: Order) -> None:
    from lca_core.workflows.plans import stored

    stored.load(desk.agent)


async def _reject(desk: Desk, order: Order, _: Ledger) -> None:
    from lca_core.workflows.plans import stored

    await desk.take(UserMessage(f"I reject that plan. {order.words}".strip(), order.typed))
    stored.discard(desk.agent)
    desk.conversation.say("The plan is discarded.\n")


def _check_tests(desk: Desk, order: Order) -> str:
    from lca_core.workflows import testing

    desk.agent.executor.toolbox().mode.check_acts()
    if command := order.words or testing.find_command(desk.agent):
        return command
    raise UsageError("No test command was found in this project.", testing.HOW_TO_NAME)


async def _fix_tests(desk: Desk, order: Order, ledger: Ledger) -> EndReason:
    from lca_core.workflows import testing

    command = _check_tests(desk, order)
    await _take(desk, replace(order, words=""), f"Make the tests pass. They are run with: {command}")
    return await testing.FixLoop(desk.agent, ledger, command).run()


def _check_team(desk: Desk, order: Order) -> tuple["TeamFile", str]:
    from lca_core.workflows.teams import files, turn

    if len(words := order.words.split(None, 1)) < 2:
        names = ", ".join(file.name for file in files.available(desk.workspace.guard))
        raise UsageError("Say which team, and what it is to do: /team NAME TASK.", f"The teams are {names}.")
    return turn.checked(desk.agent, words[0]), words[1]


async def _team(desk: Desk, order: Order, ledger: Ledger) -> EndReason:
    file, task = _check_team(desk, order)
    staged = bool(desk.agent.executor.toolbox().mode.team)
    return await _team_turn(desk, ledger).begin(file, await _take(desk, order, task), staged)


async def compose(desk: Desk, ledger: Ledger, team: str) -> EndReason:
    """Have the team answer what is in the inbox."""
    from lca_core.workflows.composer import briefing
    from lca_core.workflows.teams import turn

    file, conversation = turn.checked(desk.agent, team), desk.conversation
    await desk.agent.before_message()
    before = len(conversation.screened())
    await conversation.take_inbox(desk.agent.executor.toolbox().settings.guards.pii)
    task = briefing.task_of(conversation.screened()[:before], conversation.screened()[before:])
    return await _team_turn(desk, ledger).begin(file, task, staged=True)


def _check_resume(desk: Desk, order: Order) -> tuple["Run", str]:
    from lca_core.workflows.teams import turn

    name, answer = parts.groups("") if (parts := _RUN.fullmatch(order.words)) else ("", "")
    run = turn.to_resume(desk.agent, name)
    if answer and not any(seat.question for seat in run.seats):
        raise UsageError(f'"{answer[:80]}" is no run, and no agent of the run {run.id} waits for an answer.')
    return run, answer


async def _resume(desk: Desk, order: Order, ledger: Ledger) -> EndReason:
    run, answer = _check_resume(desk, order)
    desk.note_file(run.held)
    text = f"Go on with the team {run.team}, whose task is: {run.task}"
    await desk.take(UserMessage(text, order.typed), grounded=True)
    return await _team_turn(desk, ledger).resume(run.id, desk.conversation.redactor.redact(answer))


def _pause(desk: Desk, order: Order) -> None:
    desk.pause_team()
    desk.conversation.echo(order.typed)
    desk.conversation.emit(Notice("info", "The team pauses once its running agents have ended."))


def _team_turn(desk: Desk, ledger: Ledger) -> "TeamTurn":
    from lca_core.workflows.teams.turn import TeamTurn

    def started(going: "TeamRun") -> None:
        desk.on_pause = going.pause

    return TeamTurn(desk.agent, ledger, desk.says_yes, started)


COMMANDS = (
    Command("plan", "TASK", "Have the model plan the steps, and run nothing yet", _plan, check=_check_plan),
    Command("approve", "[STEP]", "Run the plan, or go on with it", _approve, check=_check_approve),
    Command("reject", "", "Discard the plan", _reject, needs_model=False, check=_check_reject),
    Command("fix-tests", "[COMMAND]", "Mend the code until the tests pass", _fix_tests, check=_check_tests),
    Command("team", "NAME TASK", "Run a team of agents", _team, check=_check_team),
    Command("team-pause", "", "Let the running agents end, and start no more", at_once=_pause, needs_model=False),
    Command("team-resume", "[RUN] [ANSWER]", "Go on with a team's run", _resume, check=_check_resume),
)
