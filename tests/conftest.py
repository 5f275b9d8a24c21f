"""The fixtures that tests share: a scripted model, a scratch home and project, and a real Neovim."""

import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.editor import Editor
from tests.support.model_server import ModelServer
from tests.support.releases import NEOVIMS
from tests.support.rig import Rig
from tests.tools.mcp.chat import Chat

# A shell's background job ignores SIGINT, and the product would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def other():
    """A second server."""
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def rig(model):
    # Not under /tmp: a sandbox gives commands a private /tmp, which would hide what tests look for.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="lca-test-") as base:
        yield Rig(Path(base), model)


@pytest.fixture(params=["openai", "anthropic"])
def either_provider(request, rig):
    rig.use(request.param)


@pytest.fixture(params=NEOVIMS, ids=lambda program: Path(program).parent.parent.name or program)
def nvim_program(request):
    return request.param


@pytest.fixture
def nvim(rig, nvim_program):
    editor = Editor(rig, program=nvim_program)
    yield editor
    editor.close()
    assert not rig.model.objections


@pytest.fixture
def lca_home(tmp_path, monkeypatch):
    """For tests that use lca_core in this process."""
    (folder := tmp_path / "state").mkdir()
    monkeypatch.setenv("LCA_HOME", str(folder))
    return folder


@pytest.fixture
async def chat(rig, monkeypatch):
    """A session in this process, which is far quicker than starting `lca`."""
    monkeypatch.setenv("HOME", str(rig.home))
    monkeypatch.delenv("LCA_HOME", raising=False)
    made = Chat(rig)
    yield made
    await made.manager.close()
