"""How a local server is started: with nothing of the project's, and in the sandbox if it asks for that.

`python -m` and `npx` look for code in the working directory, and PATH may lead into the project. So a server starts in
an empty folder, with a few plain variables and those of its own entry.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.config.home import private_folder
from lca_core.config.schema import Settings
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox.backends.selftest import ESSENTIAL
from lca_core.environment.sandbox.rules import Launch
from lca_core.environment.sandbox.sandbox import Access, Sandbox
from lca_core.tools.mcp.catalog import ServerError
from lca_core.tools.mcp.entry import Entry

_INHERITED = frozenset(
    (
        *("HOME", "LOGNAME", "USER", "SHELL", "TERM", "TZ", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE"),
        *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
        *("NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "DOCKER_HOST"),
        *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"),
        *("APPDATA", "LOCALAPPDATA", "COMSPEC", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "WINDIR"),
        *("HOMEDRIVE", "HOMEPATH", "USERNAME", "USERPROFILE", "TEMP", "TMP"),
    )
)
# The sandbox starts in the project, and hides LCA's own folder.
_MOVE_AWAY = 'cd "${1:-$(mktemp -d || echo /)}" && shift && exec "$@"'


@dataclass(eq=False, slots=True)
class Launcher:
    guard: PathGuard
    sandbox: Sandbox
    settings: Settings

    @asynccontextmanager
    async def prepared(self, entry: Entry) -> AsyncIterator[tuple[Launch, str]]:
        """What to run, and where. Raises LcaError."""
        own = {"PATH": self._path()} | dict(entry.env)
        argv = [_program(entry, own["PATH"]), *entry.args]
        if not entry.sandbox:
            inherited = {name: value for name, value in self.sandbox.variables.items() if name.upper() in _INHERITED}
            yield Launch(argv, inherited | own), entry.cwd or str(private_folder("mcp"))
            return
        # The entry's own wish outranks sandbox.mode, which is about commands.
        wanted = self.settings.model_copy(update={"sandbox": self.settings.sandbox.model_copy(update={"mode": "auto"})})
        finding = await self.sandbox.finding(wanted)
        if not finding.backend or not finding.holds >= ESSENTIAL:
            raise ServerError("it asks for the sandbox, which does not work here (`lca doctor` says why)")
        argv = ["/bin/sh", "-c", _MOVE_AWAY, "sh", entry.cwd, *argv]
        job = await asyncio.to_thread(self.sandbox.prepare, argv, wanted, finding.backend, Access(entry.network))
        try:
            with job.launch() as launch:
                kept = {
                    k: v for k, v in launch.env.items() if k.upper() in _INHERITED or v != self.sandbox.variables.get(k)
                }
                yield replace(launch, env=kept | own), "/"
        finally:
            # Not `finish`, which would take what the user did to protected files over hours for the server's doing.
            job.release()

    def _path(self) -> str:
        folders = filter(os.path.isabs, os.get_exec_path(self.sandbox.variables))
        if not self.guard.holds_home:
            folders = filter(lambda name: not Path(os.path.realpath(name)).is_relative_to(self.guard.root), folders)
        return os.pathsep.join(folders) or "/usr/bin"


def _program(entry: Entry, path: str) -> str:
    if entry.cwd and not os.path.isdir(entry.cwd):
        raise ServerError(f'its "cwd" is no folder: {entry.cwd}')
    command = entry.command
    if os.path.dirname(command) and not os.path.isabs(command):
        if not entry.cwd:
            raise ServerError(f'{command} is relative to nothing: set "cwd", or begin it with ${{workspaceFolder}}')
        command = os.path.join(entry.cwd, command)
    if program := shutil.which(command, path=path):
        return program
    whole_line = ' ("command" is the program alone, and the rest goes in "args")' * (" " in command)
    raise ServerError(f"there is no program {command.partition(' -')[0]}{whole_line}")
