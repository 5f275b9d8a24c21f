"""An Ollama that shares no port, home folder or models with one that the user may have."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolchain.child import SUPERVISOR
from toolchain.conda import ensure_program
from toolchain.report import SetupError

RELEASE = "0.15"
HOST = "127.0.0.1"
START_SECONDS = 60
LOG_LINES = 25
MAX_ERROR_LENGTH = 500


def ensure_ollama() -> Path:
    return ensure_program("ollama", f"ollama {RELEASE}.* cpu*", megabytes=15)


@dataclass(frozen=True)
class OllamaServer:
    program: Path
    models: Path
    home: Path
    port: int

    @property
    def origin(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def log(self) -> Path:
        return self.home / "ollama.log"

    @property
    def env(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "PATH": os.defpath,
            "OLLAMA_HOST": self.origin,
            "OLLAMA_MODELS": str(self.models),
        }

    def create(self, name: str, modelfile: str, *options: str) -> None:
        (self.home / "Modelfile").write_text(modelfile, encoding="utf-8")
        result = subprocess.run(
            [self.program, "create", name, *options],
            cwd=self.home,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            # Many progress bars come first.
            cause = result.stderr.rpartition("Error: ")[2].strip()[-MAX_ERROR_LENGTH:]
            raise SetupError(f"Ollama could not create {name}: {cause}")

    def version(self) -> str:
        """Return the version, or an empty string if the server does not answer."""
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=5)) as connection:
            try:
                connection.request("GET", "/api/version")
                return str(json.load(connection.getresponse())["version"])
            except (OSError, http.client.HTTPException, ValueError, LookupError):
                return ""

    def log_tail(self) -> str:
        return "\n".join(self.log.read_text(encoding="utf-8", errors="replace").splitlines()[-LOG_LINES:])


@contextmanager
def serve(program: Path, models: Path) -> Iterator[OllamaServer]:
    """Run a server. It and its model runners end with the block, or with this process if that is killed."""
    with tempfile.TemporaryDirectory(prefix="lca-ollama-") as home:
        server = OllamaServer(program, models, Path(home), _find_free_port())
        with (
            server.log.open("wb") as log,
            subprocess.Popen(
                [sys.executable, "-I", SUPERVISOR, program, "serve"],
                cwd=home,
                env=server.env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as process,
        ):
            deadline = time.monotonic() + START_SECONDS
            while not server.version():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SetupError(f"{program} did not start. The end of its log:\n{server.log_tail()}")
                time.sleep(0.1)
            yield server


def _find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])
