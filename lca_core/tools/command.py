"""execute_command: which commands are refused, and which need approval."""

import asyncio

from pydantic import Field

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox.backends.selftest import ESSENTIAL_GUARANTEES, SandboxReport
from lca_core.environment.sandbox.sandbox import Access
from lca_core.guards.secrets import refuse_placeholder
from lca_core.protocol.errors import ToolError
from lca_core.tools.command_grant import command_grant
from lca_core.tools.tool import Action, Arguments, Tool, ToolContext

TITLE_PREFIX = "Run "
"""What stands before the command in the title of its card."""
_DEFAULT_TIMEOUT_SECONDS = 120
_MAX_TIMEOUT_SECONDS = 24 * 3600


class ExecuteCommand(Arguments):
    command: str
    timeout: float = Field(_DEFAULT_TIMEOUT_SECONDS, ge=0, description=f"Seconds; default {_DEFAULT_TIMEOUT_SECONDS}")
    network: bool = Field(False, description="Ask the user for network access")
    protected: bool = Field(False, description="Ask the user to unlock .git/config, hooks, .envrc and the like")


async def _prepare_command(arguments: ExecuteCommand, context: ToolContext) -> Action:
    from lca_core.environment.sandbox import policy
    from lca_core.tools.command_run import CommandRun

    command = arguments.command
    rules = context.settings.commands
    if not command.strip():
        raise ToolError("The command is empty.")
    refuse_placeholder(command)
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
    access = Access(
        network=arguments.network or bool(decision.network), protected=arguments.protected or writes_git_config
    )
    timeout = min(arguments.timeout or _DEFAULT_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS)
    command_run = CommandRun(command, timeout, context, report, access)
    return Action(
        run=command_run.run,
        detail=command,
        sandbox_warnings=_sandbox_warnings(report, context.workspace.guard),
        danger=_describe_danger(access, decision.network),
        matches_allow_rule=decision.allowed,
        confined=report.guarantees >= ESSENTIAL_GUARANTEES,
        grant=await command_grant(command, context),
        audit_facts={
            "sandbox": report.backend.name if report.backend else None,
            "network": access.network,
            "protected": access.protected,
        },
        outcome_if_stopped=command_run.stopped_outcome,
    )


def _describe_danger(access: Access, network_reason: str) -> str:
    sentences = []
    if access.network:
        sentences.append(f"It gets the NETWORK ({network_reason})." if network_reason else "It gets the NETWORK.")
    if access.protected:
        sentences.append("It may change files that run code later, such as .git/config and hooks.")
    return " ".join(sentences)


def _sandbox_warnings(report: SandboxReport, guard: PathGuard) -> tuple[str, ...]:
    if report.backend is None:
        return (f"No sandbox: it runs with all your rights ({report.explanation}).",)
    missing = list(report.missing)
    if not report.backend.can_lock_files and _has_hidden_files(guard):
        missing.append("hidden files inside the project cannot be read")
    if not missing:
        return ()
    return (f"The sandbox ({report.backend.name}) cannot ensure that {'; '.join(missing)}.",)


def _has_hidden_files(guard: PathGuard) -> bool:
    return any(path.is_relative_to(guard.root) and path.exists() for path in guard.private_paths)


execute_command = Tool(
    name="execute_command",
    description="Run a shell command in the project root, with no input or network. "
    "Background processes and /tmp end with it.",
    effect="command",
    arguments=ExecuteCommand,
    title=lambda arguments: TITLE_PREFIX + arguments.command.strip(),
    prepare=_prepare_command,
)
