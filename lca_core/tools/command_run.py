"""One approved command, from its checkpoint to what it leaves behind."""

import re

from lca_core.environment.sandbox.backends.selftest import SandboxReport
from lca_core.environment.sandbox.backends.supervisor import LEFT_RUNNING
from lca_core.environment.sandbox.process import Exit
from lca_core.environment.sandbox.sandbox import Access, SandboxJob
from lca_core.protocol.events import RanCommand
from lca_core.tools.change_tracker import ChangeTracker, Settle
from lca_core.tools.command_output import Output
from lca_core.tools.tool import SandboxLimit, ToolContext, ToolOutcome

_SHORT_COMMAND = 60
# A pipeline hides its status, and git exits with 0 from a checkout that it could only half make. So these count
# whatever the status is, and must be unlikely in a program's source or manual.
_SURELY_NO_NETWORK = re.compile(r"Could not resolve host: \w|Temporary failure in name resolution|EAI_AGAIN \w+\.\w")
_SURELY_NO_WRITE = re.compile(r": (Read-only file system|Device or resource busy)\b(?![\"'])")
_NO_NETWORK = re.compile(
    r"resolve (host|proxy)|name resolution|Name or service not known|Network is unreachable|getaddrinfo|EAI_AGAIN"
    r"|ENETUNREACH|ENOTFOUND|dns error|Connection refused|ECONNREFUSED|(Failed|Couldn't) (to )?connect",
    re.IGNORECASE,
)
_NO_WRITE = re.compile(r"Read-only file system|EROFS|resource busy|Permission denied|not permitted", re.IGNORECASE)
_NO_SIGNING = re.compile(
    r"^error: (gpg failed to sign|Couldn't load public key|Couldn't get agent socket)", re.MULTILINE
)


class CommandRun:
    def __init__(
        self, command: str, seconds: float, context: ToolContext, finding: SandboxReport, access: Access
    ) -> None:
        self._command = command
        self._seconds = seconds
        self._context = context
        self._backend = finding.backend
        self._access = access
        self._output = Output(context)
        self._footprint = ChangeTracker(context)

    async def run(self) -> ToolOutcome:
        ended = await self._run_checkpointed()
        remarks = [LEFT_RUNNING[1:-1]] * ended.left_children
        remarks += filter(None, [await self._footprint.ask_to_keep()])
        if ended.status is None:
            ending = f"The command timed out after {self._seconds:g} s and was ended."
            return self.outcome(None, "timed out", " ".join([ending, *remarks]))
        return self.outcome(ended.status, f"exit {ended.status}", " ".join([f"Exit status {ended.status}.", *remarks]))

    def outcome(self, status: int | None, summary: str, ending: str) -> ToolOutcome:
        text = self._output.finish()
        limits = self._limits_hit(text, status != 0)
        text = f"{text}\n[{ending}{self._explanation(text, limits, status != 0)}]".lstrip("\n")
        in_title = len(self._command) < _SHORT_COMMAND and "\n" not in self._command
        ran = RanCommand(command=self._command.strip(), status=status)
        detail = None if in_title else f"$ {self._command}\n{text}"
        return ToolOutcome(
            text, summary, detail, ok=status == 0, files=self._footprint.files, command=ran, sandbox_limits=limits
        )

    async def _run_checkpointed(self) -> Exit:
        context, jobs = self._context, list[SandboxJob]()

        def begin() -> Settle:
            argv = context.sandbox.shell.argv(self._command)
            jobs.append(context.sandbox.prepare(argv, context.settings, self._backend, self._access))
            return jobs[0].finish

        async with self._footprint.recorded(begin):
            return await context.sandbox.run(jobs[0], self._seconds, self._output.add)

    def _limits_hit(self, output: str, failed: bool) -> frozenset[SandboxLimit]:
        """Guess from the output whether the sandbox is why a command, or a part of it, failed."""
        if not self._backend:
            return frozenset()
        write_blocked = (_NO_WRITE if failed else _SURELY_NO_WRITE).search(output)
        offline = (_NO_NETWORK if failed else _SURELY_NO_NETWORK).search(output)
        # Landlock refuses a connection with the same error as a write.
        maybe_offline = failed and write_blocked and not self._backend.locks
        limits = set()
        if write_blocked:
            limits.add(SandboxLimit.WRITES)
        if (offline or maybe_offline) and not self._access.network:
            limits.add(SandboxLimit.NETWORK)
        return frozenset(limits)

    def _explanation(self, text: str, limits: frozenset[SandboxLimit], failed: bool) -> str:
        """Tell the model which limits of the sandbox the command met, and what it can do."""
        if not self._backend:
            return ""
        hint = " A part of it may have failed." if limits and not failed else ""
        if SandboxLimit.NETWORK in limits:
            hint += " The sandbox has no network or local services. If needed, call again with network=true."
        if SandboxLimit.WRITES in limits:
            hint += " The sandbox allows writes only in the project and $TMPDIR, and hides credentials."
            hint += " The user can add a folder to sandbox.writable."
            if not self._access.protected:
                hint += " For .git/config, hooks, editor settings and the like, call again with protected=true."
        if _NO_SIGNING.search(text):
            hint += " The sandbox hides signing keys. Ask the user whether to use --no-gpg-sign or leave it to them."
        return hint
