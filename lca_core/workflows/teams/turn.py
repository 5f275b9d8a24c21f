"""Beginning or resuming a run in a chat, and ending the chat's turn with it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.agent.meter import meter
from lca_core.protocol.errors import LcaError, StorageError, UsageError
from lca_core.protocol.events import EndReason, Notice
from lca_core.protocol.messages import Image, UserMessage, text_with_attachments
from lca_core.protocol.text import counted
from lca_core.storage.journal import new_id
from lca_core.workflows import testing
from lca_core.workflows.composer import review
from lca_core.workflows.composer.stage import Stage
from lca_core.workflows.teams import files, memory, outcome, staffing, state, teammate, wiring
from lca_core.workflows.teams.files import TeamFile
from lca_core.workflows.teams.running import TeamRun
from lca_core.workflows.teams.state import Run, Seat
from lca_core.workflows.validation import SchemaError

_REREAD = ("system_prompt", "role", "command", "tools", "model", "max_tokens", "output_format")
_REASONS: dict[str, EndReason] = {"finished": "finished", "paused": "paused"}


def checked(chat: Agent, name: str) -> TeamFile:
    """Raises UsageError. A project's team must not send the code anywhere that this chat would not."""
    file, router = files.named(chat.executor.workspace.guard, name), chat.asker.panel.router
    route, providers = router.settled(chat.executor.toolbox().mode.kind), router.providers()
    for at, member in enumerate(file.usable().members()):
        if member.model and file.source == "project":
            target, own = staffing.target_of(chat, member.model), router.endpoint(route) if route else None
            endpoint = providers.endpoint(target.provider, target.model)
            if not (endpoint.private or (own and own.name == endpoint.name and not own.private)):
                why = f"a project's team cannot send code to {endpoint.title}, a cloud that this chat does not use"
                error = file.error(SchemaError(why, "agents", at, "model"))
                raise UsageError(error.message, "To allow it, move the file to ~/.lca/teams/.")
    return file


def to_resume(chat: Agent, name: str) -> Run:
    """The latest if none is named. Raises LcaError."""
    root = chat.executor.workspace.root
    if not (run := state.load(name) if name else next(state.of_project(root), None)):
        raise UsageError("No team has run in this project.", "Start one with /team NAME TASK, or `lca team run`.")
    if run.root != str(root):
        raise UsageError(f"The run {run.id} belongs to {run.root}.", "Resume it there.")
    with state.claimed(run.id):
        return run


@dataclass(frozen=True, slots=True)
class TeamTurn:
    chat: Agent
    ledger: Ledger
    says_yes: bool
    on_start: Callable[[TeamRun], None]

    async def begin(self, file: TeamFile, task: UserMessage, staged: bool) -> EndReason:
        team = file.usable()
        graph, known = (
            wiring.wire(members := team.members()),
            {tool.name for tool in self.chat.executor.toolbox().tools},
        )
        if missing := sorted({tool for member in members for tool in member.tools if "__" in tool} - known):
            self.chat.conversation.tell(Notice("warning", f"No MCP server offers {', '.join(missing)}."))
        run = Run(
            id=new_id(),
            root=str(self.chat.executor.workspace.root),
            team=file.name,
            task=task.text,
            briefing=text_with_attachments(task),
            execution=team.execution,
            seats=[Seat(member=member, node=graph[member.id]) for member in members],
            memory={
                memory.TASK: task.text,
                memory.TEST_COMMAND: await asyncio.to_thread(testing.find_command, self.chat),
                memory.CHANGES: "",
                memory.COMMANDS: {},
            },
            staged={} if staged else None,
        )
        await asyncio.to_thread(state.prune)
        with state.claimed(run.id):
            return await self._go(run, task.images)

    async def resume(self, name: str, answer: str) -> EndReason:
        with state.claimed(name):
            run = state.load(name)
            self._reread(run)
            for failed in (seat for seat in run.seats if seat.node.state == "failed"):
                failed.taken.clear()
            if answer and (seat := next((seat for seat in run.seats if seat.question), None)):
                seat.question, seat.told = "", teammate.answered(answer)
            self.chat.asker.panel.router.note_file(run.held)
            self.chat.conversation.tripwire.tripped |= run.tripped
            return await self._go(run, ())

    def _reread(self, run: Run) -> None:
        """So that a limit can be raised, or an agent mended. The graph stays as it was."""
        try:
            team = checked(self.chat, run.team).usable()
        except LcaError as error:
            self.chat.conversation.tell(Notice("warning", "The run goes on with the team as it was.", error.message))
            return
        run.execution, members = team.execution, {member.id: member for member in team.members()}
        for seat in run.seats:
            if (now := members.get(seat.member.id)) and not seat.parent:
                seat.member = seat.member.model_copy(update={key: getattr(now, key) for key in _REREAD})

    async def _go(self, run: Run, images: tuple[Image, ...]) -> EndReason:
        conversation = self.chat.conversation
        stage = None if run.staged is None else Stage(self.chat.executor.workspace, run.staged, run.save)
        # What the agents do to staged files is not yet what the turn has done.
        deeds = Ledger() if stage else self.ledger
        going = TeamRun(stage.around(self.chat) if stage else self.chat, deeds, run, self.says_yes, images)
        self.on_start(going)
        try:
            await going.go()
            if text := outcome.results(run):
                conversation.say(text + "\n")
            if stage:
                going.board.show()
                await self._review(run, stage)
        except BaseException as error:
            run.state = "cancelled" if isinstance(error, asyncio.CancelledError) else "failed"
            raise
        finally:
            if stage:
                self.ledger.absorb(deeds, but=stage.touched)
            with suppress(StorageError):
                going.changed()
                conversation.tell(outcome.account(run))
            going.board.show()
            conversation.emit(meter(0, 0, conversation.journal.contents.spent))
        title = f"The team {run.team} {'is paused' if run.state == 'paused' else run.state}"
        if troubled := outcome.troubled(run):
            title += f", but {counted(len(troubled), 'agent')} met trouble" * (run.state == "finished")
        self.ledger.verdict = self.ledger.verdict or (title, run.state == "finished" and not troubled)
        return _REASONS.get(run.state, "failed")

    async def _review(self, run: Run, stage: Stage) -> None:
        """A person may still want the edits of a team that has failed."""
        if stage.edits and (run.state == "finished" or (run.state == "failed" and not self.says_yes)):
            warning = f"The team did not finish: {run.note}" * (run.state == "failed")
            agent = self.chat if self.says_yes else self.chat.narrowed(lambda box: replace(box, review="always"))
            if why := await review.apply_or_not(agent, self.ledger, stage, warning):
                run.state, run.note = "failed", why
                self.ledger.verdict = "Nothing was applied", False
        if stage.edits:
            run.note = f"{run.note} The staged edits are kept with the run.".strip()
