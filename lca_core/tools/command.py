"""execute_command: which commands are refused, and which need approval."""

import asyncio

from pydantic import Field

from lca_core.environment.sandbox.sandbox import Access
from lca_core.environment.sandbox.stores.stores import StoreUse
from lca_core.protocol.errors import ToolError
from lca_core.tools.command_grant import command_grant
from lca_core.tools.secret_paths import restore_command
from lca_core.tools.tool import Action, Arguments, Tool, ToolContext

TITLE_PREFIX = "Run "
"""What stands before the command in the title of its card."""
_JOB_TITLE_PREFIX = "Start "
_DEFAULT_TIMEOUT_SECONDS = 120
_MAX_TIMEOUT_SECONDS = 24 * 3600


class ExecuteCommand(Arguments):
    command: str
    timeout: float = Field(_DEFAULT_TIMEOUT_SECONDS, ge=0, description=f"Seconds; default {_DEFAULT_TIMEOUT_SECONDS}")
    background: bool = Field(False, description="Keep a server or watcher running as a job")
    network: bool = Field(False, description="Only if a result asks for it")
    protected: bool = Field(False, description="Ask the user to unlock .git/config and hooks")


async def _prepare_command(arguments: ExecuteCommand, context: ToolContext) -> Action:
    from lca_core.environment.sandbox import policy
    from lca_core.tools.command_plan import Place, needs_whole_network, plan_command, sandbox_warnings
    from lca_core.tools.command_run import CommandRun
    from lca_core.tools.job_start import JobStart

    command = arguments.command
    rules = context.settings.commands
    if not command.strip():
        raise ToolError("The command is empty.")
    command = restore_command(command, context)
    decision = await asyncio.to_thread(
        policy.check_command, command, rules.allow, rules.deny, posix=context.sandbox.shell.is_posix
    )
    if decision.refusal:
        raise ToolError(f"Refused: {decision.refusal}")
    if rules.mode == "allowlist" and not decision.allowed:
        raise ToolError(
            f"Refused: only plain commands that begin like these are allowed: {', '.join(rules.allow) or 'none'}."
        )
    report = await context.sandbox.report(context.settings)
    writes_git_config = bool(decision.git_config) and (context.workspace.root / ".git").exists()
    network = needs_whole_network(report, decision, is_requested=arguments.network)
    access = Access(
        network=network,
        protected=(arguments.protected or writes_git_config) and not arguments.background,
        stores=StoreUse.NAMED if decision.only_looks else StoreUse.ALL,
    )
    plan = await plan_command(command, decision, report, access, context, arguments.background)
    timeout = min(arguments.timeout or _DEFAULT_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS)
    command_run = (JobStart if arguments.background else CommandRun)(plan, timeout, context)
    return Action(
        run=command_run.run,
        detail=command,
        notes=plan.notes,
        sandbox_warnings=sandbox_warnings(plan, context.workspace.guard),
        danger=plan.danger,
        needs_approval=rules.mode == "ask" or not plan.can_run_unasked,
        # A rule that allows a command was made for code that the user has seen.
        matches_allow_rule=decision.allowed and plan.place is not Place.COPY,
        confined=plan.is_confined,
        grant=await command_grant(command, context),
        audit_facts={
            "sandbox": report.backend.name if report.backend else None,
            "place": plan.place.value,
            "background": arguments.background,
            "network": access.network,
            "protected": access.protected,
        },
        outcome_if_stopped=command_run.stopped_outcome,
    )


def _title(arguments: ExecuteCommand) -> str:
    prefix = _JOB_TITLE_PREFIX if arguments.background else TITLE_PREFIX
    return prefix + arguments.command.strip()


execute_command = Tool(
    name="execute_command",
    description="Run a shell command in the project root, with no input. What it starts ends with it.",
    effect="command",
    arguments=ExecuteCommand,
    title=_title,
    prepare=_prepare_command,
)
