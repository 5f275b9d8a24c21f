"""execute_command: what is refused, and what needs a person."""

import asyncio

from pydantic import Field

from lca_core.environment.sandbox.backends.selftest import ESSENTIAL, SandboxReport
from lca_core.environment.sandbox.sandbox import Access
from lca_core.guards.secrets import refuse_placeholder
from lca_core.protocol.errors import ToolError
from lca_core.tools.tool import Action, Arguments, Grant, GrantScope, Tool, ToolContext

_DEFAULT_SECONDS = 120
_MOST_SECONDS = 24 * 3600


class ExecuteCommand(Arguments):
    command: str
    timeout: float = Field(_DEFAULT_SECONDS, ge=0, description=f"Seconds; default {_DEFAULT_SECONDS}")
    network: bool = Field(False, description="Ask the user for network access")
    protected: bool = Field(False, description="Ask the user to unlock .git/config, hooks, .envrc and the like")


async def _execute(arguments: ExecuteCommand, context: ToolContext) -> Action:
    from lca_core.environment.sandbox import policy
    from lca_core.tools.command_run import CommandRun

    command, rules = arguments.command, context.settings.commands
    if not command.strip():
        raise ToolError("The command is empty.")
    refuse_placeholder(command)
    verdict = await asyncio.to_thread(
        policy.check_command, command, rules.allow, rules.deny, posix=context.sandbox.shell.is_posix
    )
    if verdict.refusal:
        raise ToolError(f"Refused: {verdict.refusal}")
    if rules.mode == "allowlist" and not verdict.allowed:
        raise ToolError(
            f"Refused: only plain commands that begin like these are allowed: {', '.join(rules.allow) or 'none'}."
        )
    finding = await context.sandbox.finding(context.settings)
    needs_config = bool(verdict.git_config) and (context.workspace.root / ".git").exists()
    access = Access(arguments.network or bool(verdict.network), arguments.protected or needs_config)
    dangers = [f"It gets the NETWORK{verdict.network and f' ({verdict.network})'}."] * access.network
    dangers += ["It may change files that run code later, such as .git/config and hooks."] * access.protected
    running = CommandRun(command, min(arguments.timeout or _DEFAULT_SECONDS, _MOST_SECONDS), context, finding, access)
    return Action(
        running.run,
        command,
        sandbox_warnings=_shortfalls(finding, context),
        danger=" ".join(dangers),
        matches_allow_rule=verdict.allowed,
        confined=finding.holds >= ESSENTIAL,
        grant=Grant(GrantScope.COMMAND, command),
        audit_facts={
            "sandbox": finding.backend.name if finding.backend else None,
            "network": access.network,
            "protected": access.protected,
        },
        outcome_if_stopped=lambda: running.outcome(None, "stopped", "The user stopped the command."),
    )


def _shortfalls(finding: SandboxReport, context: ToolContext) -> tuple[str, ...]:
    if finding.backend is None:
        return (f"No sandbox: it runs with all your rights ({'; '.join(finding.remarks)}).",)
    missing, guard = finding.missing, context.workspace.guard
    if not finding.backend.locks and any(p.is_relative_to(guard.root) and p.exists() for p in guard.private_places):
        missing.append("hidden files inside the project cannot be read")
    return (f"The sandbox ({finding.backend.name}) cannot ensure that {'; '.join(missing)}.",) if missing else ()


execute_command = Tool(
    "execute_command",
    "Run a shell command in the project root, with no input or network. Background processes and /tmp end with it.",
    "command",
    ExecuteCommand,
    lambda arguments: f"Run {arguments.command.strip()}",
    _execute,
)
