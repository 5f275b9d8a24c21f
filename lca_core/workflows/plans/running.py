"""Carrying out an approved plan. Each step is a call in the chat, so later ones see what earlier ones did."""

import asyncio
import time
from dataclasses import dataclass

from lca_core.agent import writing
from lca_core.agent.calls import CallState
from lca_core.agent.executor import call_command, call_tool
from lca_core.agent.guided import splicing, wording
from lca_core.agent.runtime import Runtime
from lca_core.agent.toolset import Restriction, Review
from lca_core.agent.turn_summary import Conclusion, TurnSummary
from lca_core.protocol.editor import Approver
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import EndReason, Notice
from lca_core.protocol.messages import text_with_attachments
from lca_core.protocol.text import counted
from lca_core.workflows.plans import failures
from lca_core.workflows.plans.failures import FailureKind
from lca_core.workflows.plans.plan import PlanStep
from lca_core.workflows.plans.stored import StoredPlan
from lca_core.workflows.plans.text import describe_step

_MAX_RETRIES = 2
_MAX_CORRECTIONS = 2
_RETRY_SECONDS = 0.5
_MAX_OUTPUT_LINES = 10
_MAX_OUTPUT_WIDTH = 200


@dataclass(frozen=True, slots=True)
class _StepResult:
    ok: bool
    seconds: float
    note: str


class PlanRunner:
    """Steps are numbered from 1."""

    def __init__(self, runtime: Runtime, summary: TurnSummary, stored: StoredPlan) -> None:
        self._runtime = runtime
        self._summary = summary
        self._stored = stored
        self._steps = stored.plan.steps
        self._turn = runtime.conversation.contents.last_turn
        self._results: dict[int, _StepResult] = {}
        self._corrected: set[int] = set()

    async def run(self, first: int) -> EndReason:
        """Run the steps from number `first` on, until one fails."""
        done = self._stored.done[: first - 1]
        skipped = [self._turn] * (first - 1 - len(done))
        self._stored.done = done + skipped
        self._stored.save(self._runtime)
        failed = None
        for number in range(first, len(self._steps) + 1):
            self._results[number] = await self._run_step(number)
            if not self._results[number].ok:
                failed = number
                break
        self._runtime.conversation.add_own_reply(self._report(first, failed))
        if failed:
            self._summary.conclusion = Conclusion(f"The plan stopped at step {failed} of {len(self._steps)}", ok=False)
            return "failed"
        self._summary.conclusion = Conclusion("The plan is done", ok=True)
        return "finished"

    async def _run_step(self, number: int) -> _StepResult:
        label = self._label(number)
        self._notify(Notice("info", f"{label}: {self._steps[number - 1].description}"))
        started_at = time.monotonic()
        try:
            call = await self._run_with_recovery(number)
        except LcaError as error:
            self._notify(Notice("error", f"{label} failed. {error.message}", error.hint))
            return _StepResult(False, time.monotonic() - started_at, error.message)
        seconds = time.monotonic() - started_at
        output = self._last_output(call)
        if call.status == "ok":
            self._notify(Notice("info", f"{label} took {seconds:.1f} s.", output))
            self._stored.done.append(self._turn)
            self._stored.save(self._runtime)
        else:
            hint = "\n".join(filter(None, (output, failures.hint_for(call.outcome))))
            self._notify(Notice("error", f"{label} failed after {seconds:.1f} s: {call.outcome.summary}.", hint))
        return _StepResult(call.status == "ok", seconds, call.outcome.summary)

    async def _run_with_recovery(self, number: int) -> CallState:
        """Retry a step after a transient failure, and correct one that can be fixed."""
        step = self._steps[number - 1]
        is_approved = True  # The plan's approval does not cover a correction, which it did not show.
        if step.action != "run" and step.path in self._stored.moved:
            step = step.model_copy(update={"path": self._stored.moved[step.path]})
            is_approved = False
            self._announce_correction(number, step)
        retries = 0
        corrections = 0
        while True:
            call = await self._attempt(step, is_approved)
            if call.status == "ok":
                self._keep_step(number, step)
            if call.status != "failed":
                return call
            kind = failures.classify(call.outcome)
            if kind is FailureKind.TRANSIENT and retries < _MAX_RETRIES:
                retries += 1
                text = f"{self._label(number)} met a passing fault. Retry {retries} of {_MAX_RETRIES}."
                self._notify(Notice("info", text))
                await asyncio.sleep(_RETRY_SECONDS * retries)
                continue
            if kind is not FailureKind.FIXABLE or corrections == _MAX_CORRECTIONS:
                return call
            corrected = await failures.correct(self._runtime, step, call.outcome)
            if not corrected:
                return call
            step = corrected
            is_approved = False
            corrections += 1
            self._announce_correction(number, step)

    async def _attempt(self, step: PlanStep, is_approved: bool) -> CallState:
        runtime = self._runtime
        if is_approved:
            runtime = runtime.restrict(Restriction(preapproved_by=Approver.PLAN))
        if step.action == "read":
            runtime.router.note_file(step.path.removeprefix("./"))
            return await call_tool(runtime, self._summary, "read_file", {"path": step.path})
        if step.action == "run":
            return await call_command(runtime, self._summary, step.command)
        return await self._write(runtime, step)

    async def _write(self, runtime: Runtime, step: PlanStep) -> CallState:
        file = await writing.open_file(runtime, step.path)
        await writing.check_fits(runtime, file)
        instruction = f"{step.description}\n{step.prompt}".strip()
        request = writing.request_message(file, instruction)
        runtime.conversation.add_untrusted_note(text_with_attachments(request), file.name)
        content = await writing.ask_for_content(runtime, file, instruction)
        may_shrink = bool(wording.removable_names(instruction))
        problem = splicing.find_problem(file.name, file.redacted, content, may_shrink) if file.text else ""
        if problem:
            self._notify(Notice("warning", f"The plan's approval does not cover this text for {file.name}. {problem}"))
            runtime = self._runtime
        if step.action == "suggestwrite":
            runtime = runtime.restrict(Restriction(review=Review.ALWAYS))
        return await call_tool(runtime, self._summary, "write_file", {"path": file.name, "content": content})

    def _keep_step(self, number: int, step: PlanStep) -> None:
        """Put the form of a step that has worked into the plan."""
        planned = self._steps[number - 1]
        if step.action != "run" and step.path != planned.path:
            self._stored.moved[planned.path] = step.path
        if step != planned:
            self._corrected.add(number)
        self._steps[number - 1] = step

    def _last_output(self, call: CallState) -> str:
        """Return the end of what a command printed, as the model is told it."""
        if not call.outcome.command:
            return ""
        lines = self._runtime.conversation.sanitized_messages()[-1].text.split("\n")[:-1]
        return "\n".join(line[:_MAX_OUTPUT_WIDTH] for line in lines[-_MAX_OUTPUT_LINES:])

    def _report(self, first: int, failed: int | None) -> str:
        seconds = sum(result.seconds for result in self._results.values())
        lines = [f"{len(self._stored.done)} of {counted(len(self._steps), 'step')} done, in {seconds:.1f} s.", ""]
        lines += [self._report_step(number) for number in range(first, len(self._steps) + 1)]
        if failed:
            options = [f"`/approve` tries step {failed} again"]
            if failed < len(self._steps):
                options.append(f"`/approve {failed + 1}` passes over it")
            options.append("`:Lca plan` in Neovim edits the plan")
            lines += ["", f"{', '.join(options)}, and `/undo` takes back what this run changed."]
        return "\n".join(lines) + "\n"

    def _report_step(self, number: int) -> str:
        step = self._steps[number - 1]
        result = self._results.get(number)
        status = "not run"
        if result:
            status = f"{'done' if result.ok else 'failed'}, {result.seconds:.1f} s, {result.note}".rstrip(", .")
        line = f"{number}. {step.description} ({status})"
        return f"{line}, as {describe_step(step)}" if number in self._corrected else line

    def _label(self, number: int) -> str:
        return f"Step {number} of {len(self._steps)}"

    def _announce_correction(self, number: int, step: PlanStep) -> None:
        self._notify(Notice("warning", f"{self._label(number)} is corrected to: {describe_step(step)}"))

    def _notify(self, notice: Notice) -> None:
        redact = self._runtime.redactor.redact
        self._runtime.conversation.record(Notice(notice.level, redact(notice.text), redact(notice.hint)))
