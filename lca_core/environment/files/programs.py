"""Running one of the user's own programs for what it prints."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from lca_core.protocol.editor import SOCKET_VARIABLES
from lca_core.protocol.errors import UsageError, describe_error

_SECONDS = 30
_MAX_BYTES = 16 * 1024 * 1024


class TooLongError(UsageError):
    """It printed more than any model could read."""


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    root: Path
    env: dict[str, str]

    async def run(self, *args: str, given: bytes = b"", statuses: tuple[int, ...] = (0,)) -> bytes:
        """Raises UsageError, with the program's own words if it ends with none of `statuses`."""
        # Files, unlike pipes, need no one at their other end.
        with TemporaryFile() as source, TemporaryFile() as complaints:
            source.write(given)
            source.seek(0)
            try:
                process = await asyncio.create_subprocess_exec(
                    *(self._path(), *args),
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    cwd=self.root,
                    env=self.env,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                raise UsageError(f"{self.name} could not be started: {describe_error(error)}.") from error
            output = await self._output(process)
            if process.returncode not in statuses:
                complaints.seek(0)
                words = " ".join(complaints.read(600).decode(errors="replace").split()).rstrip(".")
                raise UsageError(f"{self.name} failed: {words or f'exit status {process.returncode}'}.")
        return output

    async def _output(self, process: asyncio.subprocess.Process) -> bytes:
        assert process.stdout
        output = bytearray()
        try:
            async with asyncio.timeout(_SECONDS):
                while chunk := await process.stdout.read(65536):
                    output += chunk
                    if len(output) > _MAX_BYTES:
                        raise TooLongError(f"{self.name} printed over {_MAX_BYTES // 2**20} MiB.", "Ask for less.")
                await process.wait()
        except TimeoutError:
            raise UsageError(f"{self.name} did not finish in {_SECONDS} s.", "Try it in a terminal.") from None
        finally:
            if process.returncode is None:
                with suppress(OSError):
                    process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.communicate(), 1)
        return bytes(output)

    def _path(self) -> str:
        if found := shutil.which(self.name, path=self.env["PATH"]):
            return found
        raise UsageError(f"{self.name} is not installed.", "Install it, or put it on the PATH.")


def program_variables(root: Path, variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The user's, without the editor's socket, and with no folder of the project on the PATH."""
    own = Path.home().resolve().is_relative_to(root)
    folders = [
        f
        for f in os.get_exec_path(variables)
        if os.path.isabs(f) and (own or not Path(f).resolve().is_relative_to(root))
    ]
    env = {name: value for name, value in variables.items() if name not in SOCKET_VARIABLES}
    return env | {"PATH": os.pathsep.join(folders)}
