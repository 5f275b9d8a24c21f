"""How a local server is started: with nothing of the project's, and in the sandbox if its entry asks for that.

`python -m` and `npx` look for code in the working directory, and PATH may lead into the project. So a server starts in
an empty folder, with a few plain variables and those of its own entry.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.config.home import private_folder
from lca_core.config.schema import Settings
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox.backends.selftest import ESSENTIAL_GUARANTEES
from lca_core.environment.sandbox.rules import Launch
from lca_core.environment.sandbox.sandbox import Access, Locks, PreparedCommand, ProjectView, Sandbox
from lca_core.environment.sandbox.stores.stores import StoreUse
from lca_core.environment.sandbox.toolchains import paths_for_server
from lca_core.tools.mcp.catalog import McpServerError
from lca_core.tools.mcp.server_config import McpServerConfig

_INHERITED_VARIABLES = frozenset().union(
    {"HOME", "LOGNAME", "USER", "SHELL", "TERM", "TZ", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE"},
    {"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"},
    {"NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "DOCKER_HOST"},
    {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"},
    {"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"},
    # Windows
    {"APPDATA", "LOCALAPPDATA", "COMSPEC", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "WINDIR"},
    {"HOMEDRIVE", "HOMEPATH", "USERNAME", "USERPROFILE", "TEMP", "TMP"},
)
# The sandbox starts in the project, and hides LCA's own folder. So this goes to $1, or else to a new temporary folder.
_CHANGE_DIRECTORY_SCRIPT = 'cd "${1:-$(mktemp -d || echo /)}" && shift && exec "$@"'


@dataclass(eq=False, slots=True)
class McpLauncher:
    guard: PathGuard
    sandbox: Sandbox
    variables: Mapping[str, str]
    settings: Settings

    @asynccontextmanager
    async def prepare(self, config: McpServerConfig) -> AsyncIterator[tuple[Launch, str]]:
        """Yield what to run, and its working directory. Raises LcaError."""
        server_variables = {"PATH": self._search_path()} | dict(config.env)
        argv = [_find_program(config, server_variables["PATH"]), *config.args]
        if not config.sandbox:
            inherited = {name: value for name, value in self.variables.items() if _is_inherited(name)}
            yield Launch(argv, inherited | server_variables), config.cwd or str(private_folder("mcp"))
            return
        async with self._prepare_in_sandbox(config, argv) as command:
            with command.launch() as launch:
                # Also keep the variables that the sandbox has set itself.
                inherited = {
                    name: value
                    for name, value in launch.env.items()
                    if _is_inherited(name) or value != self.sandbox.variables.get(name)
                }
                yield replace(launch, env=inherited | server_variables), "/"

    @asynccontextmanager
    async def _prepare_in_sandbox(self, config: McpServerConfig, argv: list[str]) -> AsyncIterator[PreparedCommand]:
        # The entry's "sandbox" overrides sandbox.mode, which is about commands.
        sandbox_settings = self.settings.sandbox.model_copy(update={"mode": "auto"})
        settings = self.settings.model_copy(update={"sandbox": sandbox_settings})
        report = await self.sandbox.report(settings)
        if not report.backend or not report.guarantees >= ESSENTIAL_GUARANTEES:
            raise McpServerError("it asks for the sandbox, which does not work here (`lca doctor` says why)")
        server_path = dict(config.env).get("PATH", "")
        needed = await asyncio.to_thread(paths_for_server, argv[0], config.args, config.cwd, server_path)
        argv = ["/bin/sh", "-c", _CHANGE_DIRECTORY_SCRIPT, "sh", config.cwd, *argv]
        access = Access(network=config.network, readable=needed, stores=StoreUse.NO_ENVIRONMENTS)
        sandbox = self.sandbox.separate()
        try:
            async with sandbox.prepare(argv, settings, report.backend, access, ProjectView(Locks.ALL)) as command:
                yield command
        finally:
            await sandbox.close()

    def _search_path(self) -> str:
        """Return the user's PATH without relative folders, and without those in the project."""
        folders = [folder for folder in os.get_exec_path(self.variables) if os.path.isabs(folder)]
        if not self.guard.contains_home:
            folders = [folder for folder in folders if not self._is_in_project(folder)]
        return os.pathsep.join(folders) or "/usr/bin"

    def _is_in_project(self, folder: str) -> bool:
        return Path(os.path.realpath(folder)).is_relative_to(self.guard.root)


def _is_inherited(variable: str) -> bool:
    return variable.upper() in _INHERITED_VARIABLES


def _find_program(config: McpServerConfig, search_path: str) -> str:
    if config.cwd and not os.path.isdir(config.cwd):
        raise McpServerError(f'its "cwd" is no folder: {config.cwd}')
    command = config.command
    if os.path.dirname(command) and not os.path.isabs(command):
        if not config.cwd:
            raise McpServerError(f'{command} is relative to nothing: set "cwd", or begin it with ${{workspaceFolder}}')
        command = os.path.join(config.cwd, command)
    program = shutil.which(command, path=search_path)
    if program:
        return program
    message = f"there is no program {command.partition(' -')[0]}"
    if " " in command:
        message += ' ("command" is the program alone, and the rest goes in "args")'
    raise McpServerError(message)
