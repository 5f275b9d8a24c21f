import os
import sys
from pathlib import Path

import pytest

from lca_core.llm.local import server
from tests.llm.local.support import Hub, gguf_bytes


@pytest.fixture
def hub():
    with Hub() as running:
        yield running
        running.shutdown()


@pytest.fixture
def rig(rig, hub, monkeypatch):
    """With stand-ins for llama.cpp on PATH, the hub on loopback, and no package index. This process shares its home."""
    programs = rig.home / "bin"
    programs.mkdir()
    stand_in = Path(__file__).with_name("stand_in.py").read_text()
    (programs / "llama-server").write_text(f"#!{sys.executable} -I\n{stand_in}")
    (programs / "llama-quantize").write_text('#!/bin/sh\ncp "$1" "$2"')
    for program in programs.iterdir():
        program.chmod(0o755)
    rig.env |= {"PATH": f"{programs}:{rig.env['PATH']}", "HF_ENDPOINT": hub.origin}
    rig.env |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    monkeypatch.setenv("LCA_HOME", str(rig.setup.parent))
    monkeypatch.setenv("HF_ENDPOINT", hub.origin)
    yield rig
    server.stop()


@pytest.fixture
def weights(rig):
    path = rig.outside / "mine.gguf"
    path.write_bytes(gguf_bytes())
    return path
