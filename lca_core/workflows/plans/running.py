"""Carrying out an approved plan. Each step is a call in the chat, so later ones see what earlier ones did."""

import asyncio
import time
from dataclasses import replace

from lca_core.agent import writing
from lca_core.agent.calls import Call
from lca_core.agent.guided import splicing, wording
from lca_core.agent.ledger import Ledger
from lca_core.agent.loop import Agent
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import EndReason, Notice
from lca_core.protocol.messages import text_with_attachments
from lca_core.protocol.text import counted
from lca_core.workflows.graph import Graph, Node
from lca_core.workflows.plans import mending
from lca_core.workflows.plans.plan import Step
from lca_core.workflows.plans.stored import Stored
from lca_core.workflows.plans.text import described
from lca_core.workflows.runner import Runner, Verdict

_MOST_RETRIES = _MOST_CORRECTIONS = 2
_RETRY_SECONDS = 0.5
_SHOWN_LINES, _SHOWN_WIDTH = 10, 200


class PlanRun:
    def __init__(self, agent: Agent, ledger: Ledger, stored: Stored, first: int) -> None:
        """`first` is the step to go on from, from 1."""
        self._agent = agent
        self._ledger = ledger
        self._stored = stored
        self._steps = stored.plan.steps
        self._changed: set[int] = set()
        self._turn = agent.conversation.journal.contents.last_turn
        self._graph = Graph(Node(str(n), [str(n - 1)] * (n > first)) for n in range(first, len(self._steps) + 1))
        stored.done = (stored.done + [self._turn] * first)[: first - 1]

    async def run(self) -> EndReason:
        self._stored.save(self._agent)
        await Runner(self._graph, self._step).run()
        stuck = next(iter(self._graph.having("failed", "pending")), None)
        self._agent.conversation.say(self._summary(stuck))
        title = f"The plan stopped at step {stuck.id} of {len(self._steps)}" if stuck else "The plan is done"
        self._ledger.verdict = title, not stuck
        return "failed" if stuck else "finished"

    async def _step(self, node: Node) -> Verdict:
        step, title = self._steps[int(node.id) - 1], f"Step {node.id} of {len(self._steps)}"
        self._tell(Notice("info", f"{title}: {step.description}"))
        began = time.monotonic()
        try:
            call = await self._with_remedies(int(node.id) - 1, title)
        except LcaError as error:
            self._tell(Notice("error", f"{title} failed. {error.message}", error.hint))
            return Verdict("failed", error.message)
        took, output = f"{time.monotonic() - began:.1f} s", self._output(call)
        if call.status == "ok":
            self._tell(Notice("info", f"{title} took {took}.", output))
            self._stored.done.append(self._turn)
            self._stored.save(self._agent)
            return Verdict(note=call.outcome.summary)
        hint = "\n".join(filter(None, (output, mending.hint_for(call))))
        self._tell(Notice("error", f"{title} failed after {took}: {call.outcome.summary}.", hint))
        return Verdict("failed", call.outcome.summary)

    async def _with_remedies(self, at: int, title: str) -> Call:
        agent, retries, corrections = self._agent.vouched("the approved plan"), 0, 0
        if (step := self._steps[at]).action != "run" and step.path in self._stored.moved:
            agent, step = self._corrected(step.model_copy(update={"path": self._stored.moved[step.path]}), title)
        while (call := await self._attempt(agent, step)).status == "failed":
            kind = mending.kind_of(call)
            if kind == "transient" and retries < _MOST_RETRIES:
                retries += 1
                self._tell(Notice("info", f"{title} met a passing fault. Retry {retries} of {_MOST_RETRIES}."))
                await asyncio.sleep(_RETRY_SECONDS * retries)
                continue
            better = kind == "mendable" and corrections < _MOST_CORRECTIONS
            if not (better and (mended := await mending.corrected(self._agent, step, call))):
                break
            (agent, step), corrections = self._corrected(mended, title), corrections + 1
        if call.status == "ok":
            if step.action != "run" and step.path != self._steps[at].path:
                self._stored.moved[self._steps[at].path] = step.path
            self._changed |= {at} if step != self._steps[at] else set()
            self._steps[at] = step
        return call

    def _corrected(self, step: Step, title: str) -> tuple[Agent, Step]:
        """The plan's approval does not cover what it did not show."""
        self._tell(Notice("warning", f"{title} is corrected to: {described(step)}"))
        return self._agent, step

    async def _attempt(self, agent: Agent, step: Step) -> Call:
        order = agent.executor.order
        if step.action == "read":
            agent.asker.panel.router.note_file(step.path.removeprefix("./"))
            return await order("read_file", {"path": step.path}, self._ledger)
        if step.action == "run":
            return await agent.executor.order_command(step.command, self._ledger)
        file, wish = await writing.open_file(agent, step.path), f"{step.description}\n{step.prompt}".strip()
        await writing.check_fits(agent, file)
        agent.conversation.add_screened_note(text_with_attachments(writing.request(file, wish)), file.name)
        arguments = {"path": file.name, "content": (content := await writing.content(agent, file, wish))}
        if file.text and (why := splicing.doubt(file.name, file.redacted, content, bool(wording.may_go(wish)))):
            self._tell(Notice("warning", f"The plan's approval does not cover this text for {file.name}. {why}"))
            order = self._agent.executor.order
        if step.action == "suggestwrite":
            order = agent.narrowed(lambda toolbox: replace(toolbox, review="always")).executor.order
        return await order("write_file", arguments, self._ledger)

    def _output(self, call: Call) -> str:
        """The end of what a command printed, as the model is told it."""
        if not call.outcome.command:
            return ""
        lines = self._agent.conversation.screened()[-1].text.split("\n")[:-1]
        return "\n".join(line[:_SHOWN_WIDTH] for line in lines[-_SHOWN_LINES:])

    def _summary(self, stuck: Node | None) -> str:
        seconds = sum(node.seconds for node in self._graph.nodes.values())
        lines = [f"{len(self._stored.done)} of {counted(len(self._steps), 'step')} done, in {seconds:.1f} s.", ""]
        for node in self._graph.nodes.values():
            how = f"{node.state}, {node.seconds:.1f} s, {node.note}".rstrip(", .") if node.runs else "not run"
            step = self._steps[at := int(node.id) - 1]
            lines.append(f"{node.id}. {step.description} ({how})" + f", as {described(step)}" * (at in self._changed))
        if stuck:
            skip = f"`/approve {int(stuck.id) + 1}` passes over it, " * (int(stuck.id) < len(self._steps))
            ways = f"`/approve` tries step {stuck.id} again, {skip}`:Lca plan` in Neovim edits the plan"
            lines += ["", f"{ways}, and `/undo` takes back what this run changed."]
        return "\n".join(lines) + "\n"

    def _tell(self, notice: Notice) -> None:
        redact = self._agent.conversation.redactor.redact
        self._agent.conversation.tell(replace(notice, text=redact(notice.text), hint=redact(notice.hint)))
