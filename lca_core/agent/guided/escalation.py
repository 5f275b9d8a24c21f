"""Giving a model more help when it shows that it needs it."""

import time

from lca_core.agent import command_kinds
from lca_core.agent.calls import CallState
from lca_core.agent.guided import signs
from lca_core.agent.guided.levels import HelpLevel, RequestHelp
from lca_core.agent.guided.signs import Sign
from lca_core.agent.hooks import Hook, NextStep
from lca_core.agent.repetition import RepetitionDetector, RepetitionLevel
from lca_core.agent.reply_checker import ReplyChecker
from lca_core.agent.request_kind import RequestKind
from lca_core.agent.runtime import Runtime
from lca_core.agent.turn_summary import TurnSummary
from lca_core.llm.model import Reply
from lca_core.llm.model_table import HOW_TO_FORGET
from lca_core.protocol.events import Notice

_MAX_BRIEF_STEPS = 8
_MAX_BRIEF_SECONDS = 75
_CONSEQUENCES = {
    HelpLevel.FILES: "it is given the files that you named",
    HelpLevel.SCHEMA: "its calls must now fit a schema",
    HelpLevel.GUIDED: "it is now guided",
}
_HOW_TO_PREVENT = "Setting toolCallStyle in config.yaml turns this off."
_MAKE_THE_CALL = "Nothing in that reply was carried out. Make the next step as a tool call, outside any code block."


class Escalation(Hook):
    """Counts the signs in the model's own replies and calls. The guide acts on the level that follows from them."""

    def __init__(self, summary: TurnSummary, reply_checker: ReplyChecker) -> None:
        self._summary = summary
        self._reply_checker = reply_checker
        self._help: RequestHelp | None = None
        """Of the last reply, unless LCA made that."""
        self._signs: list[Sign] = []
        self._repetition = RepetitionDetector()
        self._steps = 0
        self._started_at = time.monotonic()
        self._tests_pass: bool | None = None
        """By the last run since the last edit."""

    async def on_new_task(self, runtime: Runtime) -> None:
        self._repetition = RepetitionDetector()
        self._steps = 0
        self._started_at = time.monotonic()

    async def after_reply(self, runtime: Runtime, reply: Reply) -> None:
        self._help = runtime.guide.help if runtime.guide and not reply.final else None
        self._signs.clear()
        self._steps += 1

    async def after_tool_call(self, runtime: Runtime, call: CallState) -> None:
        request_help = self._help
        if not request_help or not request_help.is_automatic:
            return
        if call.status == "ok" and call.action and call.action.diff:
            request_help.add_edit(call.action.diff)
            self._tests_pass = None
        if call.outcome.files or (call.outcome.command and not request_help.is_repair):
            request_help.has_acted = True
        sign = signs.sign_of_call(call)
        if sign:
            self._signs.append(sign)
        elif request_help.is_brief and call.outcome.error:
            self._signs.append(Sign.FAILED_CALL)
        if self._repetition.add(call.call, call.outcome.text) is RepetitionLevel.WARN:
            self._signs.append(Sign.REPETITION)
        ran = call.outcome.command
        if ran and command_kinds.runs_tests(ran["command"]):
            self._tests_pass = ran["status"] == 0
            request_help.has_acted = request_help.has_acted or self._tests_pass
            if request_help.is_brief and request_help.own_edits and not self._tests_pass:
                self._signs.append(Sign.NO_PROGRESS)

    async def after_tool_calls(self, runtime: Runtime) -> None:
        request_help = self._help
        if not request_help or runtime.mode.read_only or self._summary.has_denial:
            return
        is_slow = time.monotonic() - self._started_at > _MAX_BRIEF_SECONDS and not request_help.has_acted
        if request_help.is_brief and (self._steps >= _MAX_BRIEF_STEPS or is_slow) and not self._tests_pass:
            self._signs.append(Sign.NO_PROGRESS)
        if self._signs:
            _add_slip(runtime, request_help, max(self._signs, key=lambda sign: sign.weight))
        else:
            request_help.add_good_step()

    async def on_stop(self, runtime: Runtime, reply: Reply) -> NextStep:
        request_help = self._help
        if not request_help or not request_help.is_automatic or runtime.mode.read_only or self._summary.has_denial:
            return NextStep.STOP
        sign = self._sign_of_reply(runtime, request_help, reply)
        if not sign:
            return NextStep.STOP
        has_risen = _add_slip(runtime, request_help, sign)
        is_left_to_checker = sign is Sign.UNDONE_WORK and request_help.level is HelpLevel.FILES
        if not (has_risen or reply.stopped_early) or is_left_to_checker:
            return NextStep.STOP
        self._reply_checker.note_challenged(reply.message.text)
        runtime.conversation.add_note(_MAKE_THE_CALL)
        return NextStep.ASK_AGAIN

    def _sign_of_reply(self, runtime: Runtime, request_help: RequestHelp, reply: Reply) -> Sign | None:
        from lca_core.agent import claim_check
        from lca_core.agent.turn_facts import collect_facts

        text = reply.message.text
        facts = collect_facts(runtime, self._summary)
        wants_work = facts.request is RequestKind.CHANGE or request_help.is_repair
        tool_names = [tool.name for tool in runtime.toolset.offered]
        if wants_work and not facts.shows_edit and signs.has_printed_call(text, tool_names):
            return Sign.PRINTED_CALL
        if reply.stopped_early:
            return Sign.RAMBLING
        may_pass = facts.shows_command if self._tests_pass is None else self._tests_pass
        if wants_work and signs.says_tests_pass(text) and not may_pass:
            return Sign.FALSE_TEST_CLAIM
        if claim_check.find_undone_work(text, facts, can_act=True):
            return Sign.UNDONE_WORK
        return Sign.NO_PROGRESS if request_help.is_brief and not self._tests_pass else None


class HelpMemory(Hook):
    """Remembers the help with which a task has ended well. It must be the last hook that decides on a stop."""

    def __init__(self, summary: TurnSummary) -> None:
        self._summary = summary

    async def on_stop(self, runtime: Runtime, reply: Reply) -> NextStep:
        request_help = runtime.guide.help if runtime.guide else None
        has_worked = self._summary.files and not self._summary.problem_title
        if request_help and has_worked:
            for sentence in request_help.remember():
                runtime.conversation.record(Notice("info", sentence, HOW_TO_FORGET))
        return NextStep.STOP


def _add_slip(runtime: Runtime, request_help: RequestHelp, sign: Sign) -> bool:
    """Count a slip, and tell the user if the model gets more help for it. Return whether it does."""
    if not request_help.add_slip(sign.weight):
        return False
    if request_help.level is HelpLevel.FILES and not request_help.names_file:
        return True
    text = f"{request_help.model.endpoint.model} {sign.description}, so {_CONSEQUENCES[request_help.level]}."
    runtime.conversation.record(Notice("info", text, _HOW_TO_PREVENT))
    return True
