"""Running one approved command: its checkpoint, its output, and the result for the model."""

import asyncio
import re

from lca_core.environment.sandbox.backends.selftest import SandboxReport
from lca_core.environment.sandbox.backends.supervisor import LEFT_RUNNING
from lca_core.environment.sandbox.sandbox import Access, SandboxJob
from lca_core.guards.secrets import StreamRedactor
from lca_core.protocol.events import RanCommand, ToolOutput
from lca_core.storage.outputs import OutputCapture
from lca_core.tools.change_tracker import ChangeTracker, FinishWatch
from lca_core.tools.tool import SandboxLimit, ToolContext, ToolOutcome

_TITLE_COMMAND_LENGTH = 60
"""A command of this length or more may not fit in the card's title."""
_NOTES_LENGTH = 600
"""Characters of the output limit that are kept free for the exit status and hints."""
_LIVE_INTERVAL_SECONDS = 0.05
_MAX_LIVE_CHARACTERS = 16_000
_TERMINAL_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][A-Z0-9])|\x00")
# A pipeline hides its status, and git exits with 0 from a checkout that it could only half make. So these two count
# whatever the status is, and must be unlikely in a program's source or manual.
_CLEAR_NETWORK_ERROR = re.compile(r"Could not resolve host: \w|Temporary failure in name resolution|EAI_AGAIN \w+\.\w")
_CLEAR_WRITE_ERROR = re.compile(r": (Read-only file system|Device or resource busy)\b(?![\"'])")
# These two count only if the command failed.
_NETWORK_ERROR = re.compile(
    r"resolve (host|proxy)|name resolution|Name or service not known|Network is unreachable|getaddrinfo|EAI_AGAIN"
    r"|ENETUNREACH|ENOTFOUND|dns error|Connection refused|ECONNREFUSED|(Failed|Couldn't) (to )?connect",
    re.IGNORECASE,
)
_WRITE_ERROR = re.compile(r"Read-only file system|EROFS|resource busy|Permission denied|not permitted", re.IGNORECASE)
_SIGNING_ERROR = re.compile(
    r"^error: (gpg failed to sign|Couldn't load public key|Couldn't get agent socket)", re.MULTILINE
)


class CommandRun:
    def __init__(
        self, command: str, timeout: float, context: ToolContext, report: SandboxReport, access: Access
    ) -> None:
        self._command = command
        self._timeout = timeout
        self._context = context
        self._backend = report.backend
        self._access = access
        self._output = _CommandOutput(context)
        self._tracker = ChangeTracker(context)
        self._job: SandboxJob | None = None

    async def run(self) -> ToolOutcome:
        async with self._tracker.track(self._prepare_job):
            assert self._job
            result = await self._context.sandbox.run(self._job, self._timeout, self._output.add)
        if result.status is None:
            summary = "timed out"
            notes = [f"The command timed out after {self._timeout:g} s and was ended."]
        else:
            summary = f"exit {result.status}"
            notes = [f"Exit status {result.status}."]
        if result.left_children:
            notes.append(LEFT_RUNNING.strip("[]"))
        protected_files_note = await self._tracker.ask_to_keep()
        if protected_files_note:
            notes.append(protected_files_note)
        return self._build_outcome(result.status, summary, " ".join(notes))

    def stopped_outcome(self) -> ToolOutcome:
        """Return what the command had printed and changed when the user stopped it."""
        return self._build_outcome(None, "stopped", "The user stopped the command.")

    def _prepare_job(self) -> FinishWatch:
        sandbox = self._context.sandbox
        argv = sandbox.shell.argv(self._command)
        self._job = sandbox.prepare(argv, self._context.settings, self._backend, self._access)
        return self._job.finish

    def _build_outcome(self, status: int | None, summary: str, notes: str) -> ToolOutcome:
        output = self._output.finish()
        failed = status != 0
        limits = self._guess_limits(output, failed)
        text = f"{output}\n[{notes}{self._explain_limits(output, limits, failed)}]".lstrip("\n")
        fits_in_title = len(self._command) < _TITLE_COMMAND_LENGTH and "\n" not in self._command
        return ToolOutcome(
            text=text,
            summary=summary,
            detail=None if fits_in_title else f"$ {self._command}\n{text}",
            ok=not failed,
            files=self._tracker.files,
            command=RanCommand(command=self._command.strip(), status=status),
            sandbox_limits=limits,
        )

    def _guess_limits(self, output: str, failed: bool) -> frozenset[SandboxLimit]:
        """Guess from the output whether the sandbox is why a command, or a part of it, failed."""
        if not self._backend:
            return frozenset()
        write_blocked = (_WRITE_ERROR if failed else _CLEAR_WRITE_ERROR).search(output)
        offline = (_NETWORK_ERROR if failed else _CLEAR_NETWORK_ERROR).search(output)
        # Landlock refuses a connection with the same error as a write.
        maybe_offline = failed and write_blocked and not self._backend.can_lock_files
        limits = set()
        if write_blocked:
            limits.add(SandboxLimit.WRITES)
        if (offline or maybe_offline) and not self._access.network:
            limits.add(SandboxLimit.NETWORK)
        return frozenset(limits)

    def _explain_limits(self, output: str, limits: frozenset[SandboxLimit], failed: bool) -> str:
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
        if _SIGNING_ERROR.search(output):
            hint += " The sandbox hides signing keys. Ask the user whether to use --no-gpg-sign or leave it to them."
        return hint


class _CommandOutput:
    """Collects a command's output for the model, and shows the user its latest part at a limited rate."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._redactor = StreamRedactor(context.redactor)
        self._capture = OutputCapture(context.output_limit - _NOTES_LENGTH)
        self._unshown = ""
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        text = _TERMINAL_ESCAPE.sub("", text).replace("\r\n", "\n")
        self._capture.add(self._redactor.feed(text))
        self._unshown = (self._unshown + text)[-_MAX_LIVE_CHARACTERS:]
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LIVE_INTERVAL_SECONDS, self._show)

    def finish(self) -> str:
        """Show the rest, and return the text for the model."""
        self._show()
        self._capture.add(self._redactor.finish())
        return self._capture.finish().rstrip("\n")

    def _show(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._unshown:
            self._context.emit(ToolOutput(self._context.call_id, self._context.redactor.redact(self._unshown)))
        self._unshown = ""
        self._timer = None
