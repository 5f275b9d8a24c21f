"""The commands that start a workflow. Each loads its code when it is first used."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from lca_core.agent.ledger import Ledger
from lca_core.commands import messages
from lca_core.commands.desk import Command, Desk, Order, Work
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import EndReason, Notice
from lca_core.protocol.messages import UserMessage
from lca_core.protocol.text import counted

if TYPE_CHECKING:
    from lca_core.workflows.teams.running import TeamRun
    from lca_core.workflows.teams.turn import TeamTurn

_RUN = re.compile(r"(\d{8}-\S*)?\s*(.*)", re.DOTALL)


async def _take(desk: Desk, order: Order, text: str) -> UserMessage:
    """Open a turn that is grounded like any other. Gives its message as a model may see it."""
    message = UserMessage(text, order.typed, order.images, attachments=await messages.attached(desk, order))
    await desk.take(message, grounded=True)
    return desk.taken()


def _plan(desk: Desk, order: Order) -> Work:
    from lca_core.workflows.plans import making, stored, text

    async def make(_: Ledger) -> None:
        plan = await making.make(desk.agent, (await _take(desk, order, order.words)).text)
        desk.conversation.say(text.shown(plan))

    is_an_edit = order.words.startswith("{") and '"steps"' in order.words
    if order.words and not is_an_edit:
        return make
    if not order.words and not stored.exists(desk.agent):
        raise UsageError("Say what to plan: /plan TASK.", "For the mode that only reads, say /mode plan.")
    earlier = stored.load(desk.agent)

    async def show(_: Ledger) -> None:
        plan = text.edit(desk.agent, order.words) if is_an_edit else earlier
        desk.conversation.echo(order.typed)
        desk.conversation.say(text.shown(plan))

    return show


def _approve(desk: Desk, order: Order) -> Work:
    from lca_core.workflows.plans import running, stored

    steps = (plan := stored.load(desk.agent)).plan.steps
    if order.words and not (re.fullmatch("[0-9]{1,3}", order.words) and 1 <= int(order.words) <= len(steps)):
        raise UsageError(f"Say /approve, or /approve STEP to go on from one of the {counted(len(steps), 'step')}.")
    if (first := int(order.words or len(plan.done) + 1)) > len(steps):
        raise UsageError("The plan is done.", "/approve 1 runs it again.")
    if any(step.action != "read" for step in steps[first - 1 :]):
        desk.agent.executor.toolbox().mode.check_acts()

    async def work(ledger: Ledger) -> EndReason:
        await desk.take(UserMessage(f"Carry out the plan, from step {first}.", order.typed))
        return await running.PlanRun(desk.agent, ledger, plan, first).run()

    return work


def _reject(desk: Desk, order: Order) -> Work:
    from lca_core.workflows.plans import stored

    stored.load(desk.agent)

    async def work(_: Ledger) -> None:
        await desk.take(UserMessage(f"I reject that plan. {order.words}".strip(), order.typed))
        stored.discard(desk.agent)
        desk.conversation.say("The plan is discarded.\n")

    return work


def _fix_tests(desk: Desk, order: Order) -> Work:
    from lca_core.workflows import testing

    desk.agent.executor.toolbox().mode.check_acts()
    if not (command := order.words or testing.find_command(desk.agent)):
        raise UsageError("No test command was found in this project.", testing.HOW_TO_NAME)

    async def work(ledger: Ledger) -> EndReason:
        await _take(desk, replace(order, words=""), f"Make the tests pass. They are run with: {command}")
        return await testing.FixLoop(desk.agent, ledger, command).run()

    return work


def team_command(name: str, task: str) -> str:
    """For a front end that is given the two apart. Raises UsageError."""
    if not name.strip() or not task.strip():
        raise UsageError("The task is empty." if name.strip() else "The team's name is empty.")
    return f"/team {'-'.join(name.split())} {task.strip()}"


def _team(desk: Desk, order: Order) -> Work:
    from lca_core.workflows.teams import files, turn

    if len(words := order.words.split(None, 1)) < 2:
        names = ", ".join(file.name for file in files.available(desk.workspace.guard))
        raise UsageError("Say which team, and what it is to do: /team NAME TASK.", f"The teams are {names}.")
    file = turn.checked(desk.agent, words[0])

    async def work(ledger: Ledger) -> EndReason:
        staged = bool(desk.agent.executor.toolbox().mode.team)
        return await _team_turn(desk, ledger).begin(file, await _take(desk, order, words[1]), staged)

    return work


async def compose(desk: Desk, ledger: Ledger, team: str) -> EndReason:
    """Have the team answer what is in the inbox."""
    from lca_core.workflows.composer import briefing
    from lca_core.workflows.teams import turn

    file, conversation = turn.checked(desk.agent, team), desk.conversation
    await desk.agent.before_message()
    before = len(conversation.journal.contents.messages)
    await conversation.take_inbox(desk.agent.executor.toolbox().settings.guards.pii)
    said = conversation.screened()
    return await _team_turn(desk, ledger).begin(file, briefing.task_of(said[:before], said[before:]), staged=True)


def _resume(desk: Desk, order: Order) -> Work:
    from lca_core.workflows.teams import turn

    name, answer = parts.groups("") if (parts := _RUN.fullmatch(order.words)) else ("", "")
    run = turn.to_resume(desk.agent, name)
    if answer and not any(seat.question for seat in run.seats):
        raise UsageError(f'"{answer[:80]}" is no run, and no agent of the run {run.id} waits for an answer.')

    async def work(ledger: Ledger) -> EndReason:
        desk.note_file(run.held)
        text = f"Go on with the team {run.team}, whose task is: {run.task}"
        await desk.take(UserMessage(text, order.typed), grounded=True)
        return await _team_turn(desk, ledger).resume(run.id, desk.conversation.redactor.redact(answer))

    return work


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
    Command("plan", "TASK", "Have the model plan the steps, and run nothing yet", prepare=_plan, attaches=True),
    Command("approve", "[STEP]", "Run the plan, or go on with it", prepare=_approve),
    Command("reject", "", "Discard the plan", prepare=_reject, needs_model=False),
    Command("fix-tests", "[COMMAND]", "Mend the code until the tests pass", prepare=_fix_tests, attaches=True),
    Command("team", "NAME TASK", "Run a team of agents", prepare=_team, attaches=True),
    Command(
        "team-pause",
        "",
        "Let the running agents end, and start no more",
        at_once=_pause,
        needs_model=False,
        needs="a running turn",
    ),
    Command("team-resume", "[RUN] [ANSWER]", "Go on with a team's run", prepare=_resume),
)
