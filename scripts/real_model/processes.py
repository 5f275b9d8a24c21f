"""Running a model server on a free loopback port."""

import http.client
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from toolchain.child import SUPERVISOR
from toolchain.report import SetupError

HOST = "127.0.0.1"
START_SECONDS = 120
LOG_LINES = 25


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def log_tail(log: Path) -> str:
    return "\n".join(log.read_text(encoding="utf-8", errors="replace").splitlines()[-LOG_LINES:])


@contextmanager
def running(command: Sequence[str | Path], env: Mapping[str, str], log: Path, port: int, path: str) -> Iterator[None]:
    """Run a server, and wait until `path` answers. It ends with the block, or with this process if that is killed."""
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-I", SUPERVISOR, *command],
            cwd=log.parent,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port, path):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SetupError(f"{command[0]} did not start. The end of its log:\n{log_tail(log)}")
            time.sleep(0.1)
        yield


def _answers(port: int, path: str) -> bool:
    with closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == http.client.OK
        except (OSError, http.client.HTTPException):
            return False
