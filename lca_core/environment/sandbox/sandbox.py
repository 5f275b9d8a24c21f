"""Running one project's commands under the best confinement that this machine has."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from lca_core.config import endpoint
from lca_core.config.schema import Settings
from lca_core.environment.files import protected
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox import process, repository
from lca_core.environment.sandbox.backends import selftest
from lca_core.environment.sandbox.backends.selftest import ESSENTIAL, SandboxReport
from lca_core.environment.sandbox.census import Census
from lca_core.environment.sandbox.quarantine import QuarantinedFile, Watch
from lca_core.environment.sandbox.rules import Backend, Launch, SandboxRules
from lca_core.environment.sandbox.shell import Shell
from lca_core.environment.sandbox.variables import cache_folder, command_environment, package_stores
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import ToolError

_LAUNCHES = 4
_START_CHARACTERS = 2_000
_MOST_LOCKS = 100
"""Each costs a mount. The deepest of any more are put back after the command instead."""


@dataclass(frozen=True, slots=True)
class Access:
    """What a person has granted to one command."""

    network: bool = False
    protected: bool = False


@dataclass(eq=False, slots=True)
class SandboxJob:
    """One command, from `Sandbox.prepare` to `finish`."""

    launch: Callable[[], AbstractContextManager[Launch]]
    _stack: ExitStack = field(default_factory=ExitStack)
    _settle: Callable[[Collection[Path]], list[QuarantinedFile]] | None = None

    def finish(self, users_own: Collection[Path]) -> list[QuarantinedFile]:
        """Clean up, and move aside what it left that needs a person. `users_own` were saved by the user. It blocks."""
        with self._stack:
            return self._settle(users_own) if self._settle else []

    def release(self) -> None:
        """Clean up, and leave protected files as they are."""
        self._stack.close()


class Sandbox:
    def __init__(
        self,
        guard: PathGuard,
        shell: Shell,
        redactor: Redactor,
        finding: SandboxReport | None = None,
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        """`finding` stands in for the self-test. `variables` are read anew for each command."""
        self.shell = shell
        self.variables = variables
        self._guard = guard
        self._redactor = redactor
        self._finding = finding
        self._census = Census(guard)

    async def finding(self, settings: Settings) -> SandboxReport:
        """What confines the next command. Raises ToolError if that is less than the settings require."""
        if settings.sandbox.mode == "off":
            return SandboxReport(None, remarks=('sandbox.mode is "off"',))
        if self._finding is None:
            self._finding = await asyncio.to_thread(
                selftest.best, selftest.find_bubblewrap(self._guard.root, self.variables)
            )
        if settings.sandbox.mode == "required" and not self._finding.holds >= ESSENTIAL:
            why = "; ".join(self._finding.remarks) or f"it is not true here that {self._finding.missing[0]}"
            raise ToolError(f'The command was not run: sandbox.mode is "required", but {why}. `lca doctor` says more.')
        return self._finding

    def prepare(self, argv: list[str], settings: Settings, backend: Backend | None, access: Access) -> SandboxJob:
        """It blocks. The job must be finished."""
        root, credentials = self._guard.root, endpoint.credentials(settings, self.variables)
        if not root.is_dir():
            raise ToolError(f"The project folder {root} no longer exists.")
        if backend is None:
            self._redactor.learn_files(self._census.take([root]).env_files)
            env = command_environment(self.variables, credentials, settings.sandbox.keep_env, None)
            return SandboxJob(lambda: nullcontext(Launch(argv, env)))
        with ExitStack() as stack:
            outside = repository.outside_folders(root)
            git_folders = [
                folder for folder in (root / ".git", *outside) if folder.is_dir() and not folder.is_symlink()
            ]
            for folder in git_folders if backend.locks and not access.protected else ():
                stack.enter_context(repository.common_folder_fixed(folder))
            count = self._census.take([root, *outside])
            self._redactor.learn_files(count.env_files)
            elsewhere = protected.indirectly_protected_paths(root)
            found = {} if access.protected else count.protected | _with_folders(elsewhere)
            lockable = sorted((path for path in found if not path.is_symlink()), key=lambda path: len(path.parts))
            locked = lockable[:_MOST_LOCKS] if backend.locks else []
            stores = package_stores(root)
            # The guard may know of newer settings than those with which the command was put to the user.
            hidden = (*self._guard.private_paths, *_placed(root, settings.sandbox.hidden))
            rules = SandboxRules(
                root,
                command_environment(self.variables, credentials, settings.sandbox.keep_env, self._own),
                writable=(*outside, *_existing(_placed(root, settings.sandbox.writable))),
                hidden=_existing((*hidden, *count.key_folders, *_editor_sockets(root, self.variables))),
                own=self._own,
                overlaid=tuple(store for store in stores if not store.is_relative_to(root)),
                pinned=tuple(folder for folder in git_folders if locked and folder not in outside),
                locked=tuple(locked),
                network=access.network,
                ports=settings.sandbox.allow_ports,
            )
            backend = selftest.with_overlays(backend, self._own) if rules.overlaid else backend
            watch = Watch(found, set(locked))

            def settle(users_own: Collection[Path]) -> list[QuarantinedFile]:
                now = self._census.take([root, *outside], after_command=True).protected
                return watch.settle(now | _with_folders(elsewhere), users_own)

            return SandboxJob(
                partial(backend.launch, argv, rules), stack.pop_all(), None if access.protected else settle
            )

    def watch(self) -> Callable[[Collection[Path]], list[QuarantinedFile]]:
        """For work that no job confines. Gives what settles it afterwards, as `SandboxJob.finish` does. Both block."""
        roots = [self._guard.root]
        count = self._census.take(roots)
        self._redactor.learn_files(count.env_files)
        watch = Watch(count.protected, ())
        return lambda users_own: watch.settle(self._census.take(roots, after_command=True).protected, users_own)

    async def run(self, job: SandboxJob, seconds: float, on_output: Callable[[str], None]) -> process.Exit:
        for _ in range(_LAUNCHES):
            if ended := await self._attempt(job, seconds, on_output):
                return ended
        raise ToolError("The sandbox could not be set up, because files outside it kept changing. Try again.")

    async def _attempt(self, job: SandboxJob, seconds: float, on_output: Callable[[str], None]) -> process.Exit | None:
        start = ""

        def note(text: str) -> None:
            nonlocal start
            start += text[: max(_START_CHARACTERS - len(start), 0)]
            on_output(text)

        with job.launch() as launch:
            ended = await process.run(launch, self._guard.root, seconds, note)
        return None if ended.status == 1 and launch.false_start(start) else ended

    @cached_property
    def _own(self) -> Path:
        return cache_folder(self._guard.root, self.variables)


def _placed(root: Path, names: Iterable[str]) -> list[Path]:
    return [root / os.path.expanduser(name) for name in names]


def _existing(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in paths if os.path.exists(path)))


def _with_folders(paths: Iterable[Path]) -> dict[Path, int]:
    return {path: path.parent.stat().st_ino for path in paths if os.path.lexists(path)}


def _editor_sockets(root: Path, variables: Mapping[str, str]) -> list[Path]:
    """Sockets in the project are open to commands, but the editor's must not be, even there."""
    return [path for path in _existing([Path(variables.get("NVIM", "\0"))]) if path.is_relative_to(root)]
