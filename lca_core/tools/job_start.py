"""Starting a command as a background job, and waiting for its first output."""

import asyncio
from dataclasses import replace

from lca_core.environment.jobs.job import Job
from lca_core.environment.jobs.jobs import JobRequest
from lca_core.environment.sandbox.sandbox import Locks, ProjectView
from lca_core.tools import command_limits
from lca_core.tools.command_network import CommandNetwork
from lca_core.tools.command_plan import CommandPlan
from lca_core.tools.job import report_on
from lca_core.tools.tool import ToolContext, ToolOutcome
from lca_core.tools.withheld_notes import explain_withheld

_MAX_START_SECONDS = 10
_QUIET_SECONDS = 2
"""A job that has printed nothing for this long has started."""
_QUIET_SECONDS_WITH_PORT = 0.3


class JobStart:
    def __init__(self, plan: CommandPlan, timeout: float, context: ToolContext) -> None:
        self._plan = plan
        self._seconds = min(timeout, _MAX_START_SECONDS)
        self._context = context
        self._job: Job | None = None

    async def run(self) -> ToolOutcome:
        context = self._context
        network = CommandNetwork(self._plan, context)
        job = self._job = context.jobs.start(await self._build_request(network))
        job.offered_ports = network.offered_ports

        def has_started() -> bool:
            return job.seconds_quiet > (_QUIET_SECONDS_WITH_PORT if job.ports else _QUIET_SECONDS)

        await job.wait_until_launched()
        await job.wait_until(has_started, self._seconds)
        notes = network.take_notes()
        if job.is_running:
            notes.append("Use the job tool to read more, wait or stop it.")
        elif self._plan.report.backend:
            notes += self._explain_failure(job)
        output, _ = job.read(0)
        notes += await asyncio.to_thread(explain_withheld, self._plan, output, bool(job.exit_status), context)
        return await report_on(job, context, notes)

    def stopped_outcome(self) -> ToolOutcome:
        state = f"Job {self._job.id} {self._job.describe()}." if self._job else "The job was not started."
        return ToolOutcome(f"[The user stopped the turn. {state}]", "stopped", ok=False)

    async def _build_request(self, network: CommandNetwork) -> JobRequest:
        context = self._context
        plan = self._plan
        backend = plan.report.backend
        access = await network.open_access()
        await asyncio.to_thread(context.sandbox.secrets.scan)
        network.gate.leave_call(context.approver.job_connections, context.jobs.next_id)
        argv = context.sandbox.shell.argv(plan.command)
        access = replace(access, outlasts_shell=True)
        preparation = context.sandbox.prepare(argv, context.settings, backend, access, ProjectView(Locks.REPOSITORY))
        may_run_git = plan.policy.runs_git and not (backend and backend.can_lock_files)
        return JobRequest(plan.command, network.gate, preparation, bool(backend), may_run_git)

    def _explain_failure(self, job: Job) -> list[str]:
        backend = self._plan.report.backend
        assert backend
        output, _ = job.read(0)
        failed = job.exit_status != 0
        limits = command_limits.guess_limits(output, failed, backend, self._plan.access)
        notes = command_limits.explain_limits(output, limits, failed, has_locks=False, has_proxy=backend.can_open_ports)
        if ".git" in output and notes:
            notes.append("A job cannot change the repository. Run git without background.")
        return notes
