"""Stop: the user's hooks may send the model back to work, a few times."""

from lca_core.agent.hooks import Hook, NextStep
from lca_core.agent.runtime import Runtime
from lca_core.agent.turn_summary import TurnSummary
from lca_core.agent.user_hooks.tool_events import recording_changes
from lca_core.llm.model import Reply
from lca_core.protocol.events import Notice

MAX_OBJECTIONS = 5


class StopHooks(Hook):
    def __init__(self, summary: TurnSummary) -> None:
        self._summary = summary
        self._objections = 0

    async def on_message(self, runtime: Runtime) -> None:
        self._objections = 0
        self._summary.has_objection = False

    async def on_stop(self, runtime: Runtime, reply: Reply) -> NextStep:
        conversation = runtime.conversation
        runner = runtime.user_hooks.runner
        matches = runner.find("Stop")
        # A hook would look at the project, which has none of a private view's changes.
        if not matches or runtime.is_subagent or runtime.workspace.is_private or conversation.inbox:
            return NextStep.STOP
        fields = {"stop_hook_active": self._objections > 0, "last_assistant_message": reply.message.text}
        async with recording_changes(runtime) as report:
            answers = await runner.run(matches, fields)
        self._summary.add_changes(report.files)
        if not answers.objections or answers.stops_turn:
            return NextStep.STOP
        self._objections += 1
        reason = answers.objection
        if self._objections > MAX_OBJECTIONS:
            self._summary.has_objection = True
            conversation.record(Notice("warning", f"A Stop hook still objects after {MAX_OBJECTIONS} rounds.", reason))
            return NextStep.STOP
        conversation.record(Notice("info", "A Stop hook sends the model back to work.", reason))
        task = f"The user's hook says that you are not done: {reason}"
        conversation.add_instructions(task)
        if runtime.guide:
            runtime.guide.redirect(conversation, task)
        return NextStep.ASK_AGAIN
