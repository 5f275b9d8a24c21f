"""SmolLM2, imported into Ollama once and given a chat template with tools."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from toolchain import child
from toolchain.environment import ensure_development
from toolchain.folder import TOOLS, ensure_folder
from toolchain.report import SetupError, print_status

from . import ollama

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DOWNLOAD_SCRIPT = Path(__file__).with_name("download.py")
QUANTIZATION = "q8_0"
WEIGHTS = "smollm2-weights"
NAME = "smollm2-tools"
MODELFILE = Path(__file__).with_name("Modelfile")


@dataclass(frozen=True)
class ModelFolder:
    """The user's own copy of the model."""

    path: Path
    fingerprint: str

    @classmethod
    def from_path(cls, path: Path) -> "ModelFolder":
        path = path.resolve()
        weights = sorted(path.glob("*.safetensors"))
        if not weights or not (path / "config.json").is_file():
            raise SetupError(f"{path} has no config.json or no safetensors file.\nName a copy of {REPOSITORY}.")
        files = [*weights, *sorted(path.glob("*.json"))]
        if any(file.is_symlink() for file in files):
            raise SetupError(f"Ollama imports no symbolic links, and {path} holds some.\nCopy it with `cp -rL`.")
        return cls(path, "\n".join(f"{file} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files))


def ensure_imported(program: Path, source: ModelFolder | None) -> Path:
    """Return a models folder for Ollama that holds WEIGHTS, from `source` or else from the hub."""
    cache = TOOLS / ("model-from-folder" if source else "model-from-hub")
    models = cache / "models"

    def build() -> None:
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            folder = source.path if source else _download(Path(scratch))
            print_status(f"Importing the model as {QUANTIZATION} to {models}, which takes a few minutes")
            with ollama.serve(program, models) as server:
                server.create(WEIGHTS, f'FROM "{folder}"\n', "--quantize", QUANTIZATION)

    origin = source.fingerprint if source else REPOSITORY
    ensure_folder(cache, lambda: f"{ollama.RELEASE}\n{QUANTIZATION}\n{origin}", build)
    return models


def weights_file(models: Path) -> Path:
    """Return the GGUF file that Ollama has made, which llama-server reads too."""
    manifest = json.loads(next(models.glob(f"manifests/*/*/{WEIGHTS}/latest")).read_bytes())
    digest: str = next(layer["digest"] for layer in manifest["layers"] if layer["mediaType"].endswith(".model"))
    return models / "blobs" / digest.replace(":", "-")


def add_tools(server: ollama.OllamaServer) -> None:
    """Create NAME. It shares the weights, so a change to the Modelfile costs no new import."""
    server.create(NAME, f"FROM {WEIGHTS}\n{MODELFILE.read_text(encoding='utf-8')}")


def _download(folder: Path) -> Path:
    print_status(f"Downloading {REPOSITORY} (about 3,400 MB) from huggingface.co to {folder.parent}")
    python = ensure_development()
    try:
        child.run([python, "-I", DOWNLOAD_SCRIPT, REPOSITORY, folder], folder)
    except child.InstallerError as error:
        raise SetupError(
            f"Could not download {REPOSITORY}:\n{error}\nCheck the network connection, or name a copy with --folder."
        ) from None
    return folder
