"""The one road that every tool call takes: validate, prepare, approve, apply, record, audit."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, takewhile
from typing import Any

from lca_core.agent.approvals import Approvals, Cover
from lca_core.agent.calls import Call, join_by_file
from lca_core.agent.conversation import Conversation
from lca_core.agent.ledger import Ledger
from lca_core.agent.toolbox import Toolbox
from lca_core.environment.files.workspace import Workspace
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.index.codebase import Codebase
from lca_core.llm.routing import PrivacyRules
from lca_core.protocol.editor import Approval, Decision
from lca_core.protocol.errors import StorageError, ToolError, describe_error
from lca_core.protocol.events import ToolEnded, tool_started
from lca_core.protocol.messages import AssistantMessage, Json, ToolCall, new_call_id
from lca_core.protocol.text import fix_surrogates
from lca_core.telemetry.tool_calls import ToolCalls
from lca_core.tools.tool import Action, PlannedEdits, Tool, ToolContext, ToolOutcome

DENIED = "The user denied this call, so nothing was done."
_ORDERED_SECONDS = 600
_TITLE_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Executor:
    conversation: Conversation
    workspace: Workspace
    sandbox: Sandbox
    approvals: Approvals
    toolbox: Callable[[], Toolbox]
    """Asked at each decision, since the user may switch mode while a call waits."""
    codebase: Callable[[], Codebase]
    privacy: Callable[[], PrivacyRules]
    turnstile: asyncio.Lock = field(default_factory=asyncio.Lock)
    """All the agents of a chat make their changes one at a time, so that each is recorded as its own."""
    before_edit: Callable[[str], Awaitable[None]] | None = None
    """It is given the path of an edit that has been approved."""
    timing: ToolCalls = field(default_factory=ToolCalls)

    async def execute_all(
        self, calls: Sequence[ToolCall], ledger: Ledger, steps: int, circling: Callable[[ToolCall], bool]
    ) -> str:
        """The calls of one reply, after `steps` earlier ones. Gives why the turn must pause, if it must.

        `circling` is asked after each call has its result.
        """
        waiting, limit, pause = deque(calls), self.toolbox().settings.max_agent_steps, ""

        def after(call: ToolCall) -> str:
            nonlocal steps, pause
            steps += 1
            if circling(call):
                pause = "the model kept repeating the same calls"
            elif steps >= limit:
                pause = f"it has made {steps} tool calls (maxAgentSteps)"
            return pause

        while waiting and not pause:
            edits = takewhile(self._is_edit, waiting) if self.approvals.reviews_together(self.toolbox()) else ()
            count = len(list(islice(edits, max(limit - steps, 1)))) or 1
            await self._execute([waiting.popleft() for _ in range(count)], ledger, after)
        for call in waiting:
            state = Call(call, self._title(call), outcome=_not_run(pause))
            self.conversation.emit(tool_started(call, state.title))
            self._record(state)
        return pause

    async def order(self, tool: str, arguments: Json, ledger: Ledger) -> Call:
        """Make a call in the model's name. Gives it settled."""
        call = ToolCall(new_call_id(), tool, arguments)
        self.conversation.add_reply(AssistantMessage(calls=(call,)))
        ordered = replace(self, toolbox=lambda: replace(self.toolbox(), ordered=True))
        return (await ordered._execute([call], ledger, lambda _: ""))[0]

    async def order_command(self, command: str, ledger: Ledger) -> Call:
        """It gets longer than one of the model's does by default, since nobody can ask for more."""
        return await self.order("execute_command", {"command": command, "timeout": _ORDERED_SECONDS}, ledger)

    def _title(self, call: ToolCall) -> str:
        """Of a call that will not be prepared."""
        with suppress(ToolError):
            tool = self.toolbox().named(call.name)
            return _one_line(tool.title(tool.parse(call.arguments)))
        return call.name[:_TITLE_LENGTH]

    def _is_edit(self, call: ToolCall) -> bool:
        return any(tool.name == call.name and tool.effect == "write" for tool in self.toolbox().tools)

    async def _execute(self, calls: list[ToolCall], ledger: Ledger, after: Callable[[ToolCall], str]) -> list[Call]:
        """All are prepared and put to the user, then applied in order. However it ends, each gets its result."""
        states = deque(Call(call, call.name[:_TITLE_LENGTH] or "A tool call") for call in calls)
        every = list(states)
        planned: PlannedEdits = {}
        pause = ""

        def close(state: Call) -> None:
            if state.decision:
                state.decision.cancel()
            ledger.add(state.title, state.changes, state.status, state.outcome)
            self._record(state)

        try:
            for state in states:
                with _settling(state):
                    await self._prepare(state, planned)
            join_by_file(every)
            for state in states:
                self._ask(state)
            while states:
                state = states[0]
                if pause and not state.settled:
                    state.settle(_not_run(pause), "cancelled")
                elif state.ready:
                    with _settling(state):
                        await self._carry_out(state, *state.ready)
                close(states.popleft())
                pause = pause or after(state.call)
        finally:
            # Every question is withdrawn first, since recording may be what has failed.
            for state in states:
                if state.decision:
                    state.decision.cancel()
            for state in states:
                close(state)
        return every

    async def _prepare(self, state: Call, planned: PlannedEdits) -> None:
        call = state.call
        self.conversation.audit("tool_call", call=call.id, name=call.name, arguments=call.arguments)
        try:
            tool = self.toolbox().named(call.name)
            state.changes = tool.effect != "read"
            if call.problem:
                raise ToolError(call.problem)
            arguments = tool.parse(call.arguments)
            state.title = _one_line(tool.title(arguments))
        finally:
            self.conversation.emit(tool_started(call, state.title))
        self._permit(tool)
        # A tool that reads does its work as it prepares.
        if tool.effect == "read" and self.toolbox().mode.asks:
            approval = Approval(call.id, "read", state.title)
            if _denied(await self.approvals.ask_person(approval), state):
                return
        with self.timing.working(call):
            action = await tool.prepare(arguments, self._context(call, planned))
        if isinstance(action, ToolOutcome):
            state.settle(action)
        else:
            state.ready = tool, action

    def _ask(self, state: Call) -> None:
        if state.ready and state.ready[0].effect != "read":
            tool, action = state.ready
            title = state.title + f" ({len(state.joined) + 1} edits)" * bool(state.joined)
            notes = (*action.sandbox_warnings, *action.notes)
            approval = Approval(state.call.id, tool.effect, title, action.detail, action.diff, notes, action.danger)
            cover = Cover(action.matches_allow_rule, action.confined, action.grant, action.sandbox_warnings)
            joined = [other.call.id for other in state.joined]
            state.decision = asyncio.create_task(self.approvals.decide(approval, cover, self.toolbox(), joined))

    async def _carry_out(self, state: Call, tool: Tool[Any], action: Action) -> None:
        if state.decision:
            if _denied(decision := await state.decision, state):
                return
            if action.diff and self.before_edit:
                await self.before_edit(action.diff.path)
            self._permit(tool)
            if decision.revision:
                if not action.run_revised:
                    raise ToolError("Nothing was done: the user revised this change, which can only be made whole.")
                action = Action(partial(action.run_revised, decision.revision))
        if tool.effect == "command":
            self.conversation.audit(
                "command",
                call=state.call.id,
                command=action.detail,
                root=str(self.workspace.root),
                **action.audit_facts,
            )
        async with nullcontext() if tool.effect == "read" else self.turnstile:
            with self.timing.working(state.call):
                await _apply(action, state)

    def _context(self, call: ToolCall, planned: PlannedEdits) -> ToolContext:
        async def ask_person(approval: Approval) -> bool:
            with self.timing.waiting(call):
                return (await self.approvals.ask_person(approval)).approved

        settings, conversation = self.toolbox().settings, self.conversation
        return ToolContext(
            call.id,
            settings,
            self.workspace,
            self.sandbox,
            conversation.redactor,
            conversation.tell,
            ask_person,
            self.codebase(),
            self.privacy(),
            conversation.room,
            planned,
        )

    def _permit(self, tool: Tool[Any]) -> None:
        if objection := self.toolbox().objection(tool):
            raise ToolError(objection)

    def _record(self, state: Call) -> None:
        call, outcome = state.call, state.outcome
        self.timing.ended(call, state.status, (t.name for t in self.toolbox().tools), self.conversation.redactor.redact)
        summary = _one_line(outcome.summary)
        ended = ToolEnded(
            call.id, call.name, state.title, state.status, summary, outcome.detail or "", outcome.language
        )
        self.conversation.add_result(outcome.text, ended, same_detail=outcome.detail is None)
        files = [file["path"] for file in outcome.files]
        self.conversation.audit("tool_result", call=call.id, status=state.status, summary=summary, files=files)


@contextmanager
def _settling(state: Call) -> Iterator[None]:
    """A failure becomes the call's result."""
    try:
        yield
    except ToolError as error:
        state.settle(ToolOutcome(str(error), error.message.partition("\n")[0].partition(". ")[0].rstrip(".")), "failed")
    except StorageError as error:
        state.settle(ToolOutcome(error.message, "not finished"), "failed")
        raise
    except OSError as error:
        state.settle(ToolOutcome(f"The call failed: {describe_error(error)}.", describe_error(error)), "failed")
    except Exception:
        state.settle(ToolOutcome("The call failed on an error inside LCA.", "internal error"), "failed")
        raise


def _not_run(pause: str) -> ToolOutcome:
    told = f"This call was not run: the turn paused, since {pause}. Send it again if it is still needed."
    return ToolOutcome(told, "not run", "")


def _denied(decision: Decision, state: Call) -> bool:
    if not decision.approved:
        reason = f" The reason: {decision.reason}" if decision.reason else " Do not repeat it."
        state.settle(
            ToolOutcome(DENIED + reason, "denied" + f": {decision.reason}" * bool(decision.reason), ""), "denied"
        )
    return not decision.approved


async def _apply(action: Action, state: Call) -> None:
    if action.outcome_if_stopped:
        try:
            state.settle(await action.run())
        except asyncio.CancelledError:
            state.settle(action.outcome_if_stopped(), "cancelled")
            raise
        return
    # A stop must not leave a buffer changed and its file not, nor a change that the conversation does not show.
    running = asyncio.ensure_future(action.run())
    try:
        state.settle(await asyncio.shield(running))
    except asyncio.CancelledError:
        await asyncio.wait([running])
        if not running.cancelled() and not running.exception():
            state.settle(running.result())
        raise


def _one_line(text: str) -> str:
    first, _, rest = fix_surrogates(text).strip().partition("\n")
    return first[:_TITLE_LENGTH] + " …" * bool(rest or len(first) > _TITLE_LENGTH)
