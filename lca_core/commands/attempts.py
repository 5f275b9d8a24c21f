"""What the commands that take `--attempts` and `--check` share."""

from dataclasses import replace

from lca_core.agent.runtime import Runtime
from lca_core.protocol.errors import UsageError
from lca_core.workflows.attempts.plan import AttemptPlan


def with_check(runtime: Runtime, plan: AttemptPlan) -> AttemptPlan:
    """Give the plan the project's test command, if it has no check. Raises UsageError."""
    from lca_core.workflows.fix_tests import find_test_command

    if not runtime.settings.execute_command_enabled:
        raise UsageError("Commands are switched off in the settings, so no check can be run.")
    check = plan.check or find_test_command(runtime)
    if not check:
        hint = 'Give one with --check COMMAND, or set "testCommand".'
        raise UsageError("Attempts need a check, and no test command was found in this project.", hint)
    return replace(plan, check=check)


def for_message(runtime: Runtime, plan: AttemptPlan) -> AttemptPlan:
    """Check that attempts can answer a message of this chat, and complete the plan. Raises UsageError."""
    if runtime.workspace.is_private:
        raise UsageError(
            "No attempts can be made here, in a task's chat.", "`lca task continue` takes the same options."
        )
    if runtime.mode.team or runtime.mode.read_only:
        raise UsageError(f"No attempts can be made in {runtime.mode.name.title()} mode.")
    return with_check(runtime, plan)
