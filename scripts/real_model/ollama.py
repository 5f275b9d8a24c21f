"""An Ollama that shares no port, home folder or models with one that the user may have."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolchain.conda import ensure_program
from toolchain.report import SetupError

from .processes import HOST, find_free_port, running

RELEASE = "0.15"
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


@contextmanager
def serve(program: Path, models: Path) -> Iterator[OllamaServer]:
    with tempfile.TemporaryDirectory(prefix="lca-ollama-") as home:
        server = OllamaServer(program, models, Path(home), find_free_port())
        with running([program, "serve"], server.env, server.log, server.port, "/api/version"):
            yield server
