import os
import sys
import tempfile
from pathlib import Path

import pytest

from lca_core.llm.local import convert, server
from tests.llm.local.support import Hub, gguf_bytes, runnable_model


@pytest.fixture
def hub():
    with Hub() as running:
        yield running
        running.shutdown()


@pytest.fixture
def rig(rig, hub, monkeypatch, tmp_path):
    """With a stand-in llama-server on PATH, the hub on loopback, no Ollama and no package index.

    This process shares its home.
    """
    programs = rig.home / "bin"
    programs.mkdir()
    stand_in = Path(__file__).with_name("stand_in.py").read_text()
    (programs / "llama-server").write_text(f"#!{sys.executable} -I\n{stand_in}")
    (programs / "llama-server").chmod(0o755)
    rig.env |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    folders = [_without_runtimes(Path(folder), tmp_path) for folder in rig.env["PATH"].split(":")]
    shared = {
        "PATH": ":".join([str(programs), *folders]),
        "HF_ENDPOINT": hub.origin,
        "OLLAMA_HOST": "127.0.0.1:0",
        "OLLAMA_MODELS": str(rig.outside / "ollama-models"),
    }
    rig.env |= shared
    for name, value in (shared | {"LCA_HOME": str(rig.setup.parent)}).items():
        monkeypatch.setenv(name, value)
    yield rig
    server.stop()


def _without_runtimes(folder, scratch):
    """Return a folder of PATH, or else a copy of it that hides this machine's own runtimes and GPU."""
    hidden = {"ollama", "llama-server", "nvidia-smi"}
    if not any((folder / name).exists() for name in hidden):
        return str(folder)
    copy = tempfile.mkdtemp(dir=scratch)
    for name in set(os.listdir(folder)) - hidden:
        Path(copy, name).symlink_to(folder / name)
    return copy


@pytest.fixture
def real_ollama(rig):
    """Put the real Ollama on PATH, in place of the stand-in llama-server."""
    (rig.home / "bin/llama-server").unlink()
    program = rig.home / "bin/ollama"
    program.symlink_to(os.environ["LCA_TEST_OLLAMA"])
    return program


@pytest.fixture
def tiny_model(rig):
    """A GGUF that a real runtime can load. It has a token for each byte, and knows nothing."""
    folder = rig.outside / "tiny"
    folder.mkdir()
    for name, data in runnable_model().items():
        (folder / name).write_bytes(data)
    convert.to_gguf(folder, rig.outside / "tiny.gguf", lambda done, total: None)
    return rig.outside / "tiny.gguf"


@pytest.fixture
def weights(rig):
    path = rig.outside / "mine.gguf"
    path.write_bytes(gguf_bytes())
    return path
