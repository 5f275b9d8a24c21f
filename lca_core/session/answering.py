"""Who answers the messages of a turn: the agent, a team, or several attempts."""

from typing import TYPE_CHECKING

from lca_core.agent import loop
from lca_core.agent.turn_summary import TurnSummary
from lca_core.commands import workflows
from lca_core.commands.command import CommandContext
from lca_core.protocol.events import EndReason
from lca_core.workflows.attempts.plan import AttemptPlan

if TYPE_CHECKING:
    from lca_core.workflows.tasks.open_task import OpenTask


async def answer_inbox(
    context: CommandContext, task: "OpenTask | None", plan: AttemptPlan | None, summary: TurnSummary
) -> EndReason:
    runtime = context.runtime
    first = runtime.conversation.inbox[0]
    await first.message()  # If it cannot be built, no turn is stored.
    await context.chat.begin_turn(first.typed)
    if runtime.mode.team:
        return await workflows.answer_with_team(context, summary, runtime.mode.team)
    plan = task.plan if task else plan
    if plan:
        return await _answer_with_attempts(context, task, plan, summary)
    if task:
        await task.try_check(runtime)
    reason = await loop.run_agent(runtime, summary)
    if task and reason == "finished" and not await task.check(runtime, summary):
        return "failed"
    return reason


async def _answer_with_attempts(
    context: CommandContext, task: "OpenTask | None", plan: AttemptPlan, summary: TurnSummary
) -> EndReason:
    from lca_core.workflows.attempts.runner import AttemptRunner

    runtime = context.runtime
    await loop.prepare_for_message(runtime)
    await runtime.conversation.take_inbox(runtime.settings.guards.pii)
    runtime.user_hooks.add_notes()
    runner = AttemptRunner(runtime, summary, plan)
    reason = await runner.run()
    if task and runner.check:
        task.mark_checked(runtime, runner.check)
    return reason
