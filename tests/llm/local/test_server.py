"""Leases on a stand-in server, which runs under the real daemon."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from lca_core.llm.local import server, state
from lca_core.protocol.errors import LcaError, NotConfiguredError, StorageError
from tests.llm.local.support import SAMPLES, local_client, write_version_1
from tests.support.rig import alive, until

HOLDER = (
    "import sys, threading; from lca_core.llm.local.server import Lease; "
    "import os; print(Lease(os.environ).acquire(len, threading.Event()).url, flush=True); sys.stdin.read()"
)


@pytest.fixture
def installed(rig, weights):
    record = state.InstalledModel("mine", "", str(weights), str(rig.home / "bin/llama-server"), 4096)
    state.set_installed(record)
    return record


@pytest.fixture
def lease(installed):
    held = server.Lease(os.environ)
    yield held
    held.release()


def acquire(lease):
    return lease.acquire(len, threading.Event())


def props(address):
    url = address.url.removesuffix("/v1") + "/props"
    return httpx.get(url, headers={"Authorization": f"Bearer {address.key}"}, trust_env=False).json()


def parent(pid):
    return int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)]))


def test_nothing_is_set_up(rig):
    assert server.installed_model() == ""
    with pytest.raises(NotConfiguredError, match="lca local"):
        acquire(server.Lease(os.environ))


def test_the_server_is_private_and_offline(lease, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_HF_REPO", "somebody/else")
    address = acquire(lease)
    seen = props(address)
    assert address.url.startswith("http://127.0.0.1:")
    assert address.url.endswith("/v1")
    assert "--offline" in seen["argv"]
    assert "LLAMA_ARG_HF_REPO" not in seen["variables"]
    assert not alive(address.key)
    assert address.key not in repr(address)
    assert (state.folder() / "server.json").stat().st_mode & 0o077 == 0


def test_callers_at_once_share_one_server_and_later_ones_hear_nothing(lease):
    with ThreadPoolExecutor() as pool:
        (address,) = set(pool.map(acquire, [lease] * 2 + [server.Lease(os.environ) for _ in range(3)]))
    assert lease.acquire(pytest.fail, threading.Event()) == address


@pytest.mark.parametrize(("generation", "how"), [(0, signal.SIGKILL), (1, signal.SIGTERM), (2, signal.SIGKILL)])
def test_a_server_is_replaced_when_it_or_a_parent_is_killed(lease, installed, generation, how):
    victim = first = props(acquire(lease))["pid"]
    for _ in range(generation):
        victim = parent(victim)
    os.kill(victim, how)
    until(lambda: first not in alive(installed.file), "the server is gone")
    assert props(acquire(lease))["pid"] != first


def test_it_outlasts_its_starter_and_ends_after_the_last_holder(lease, installed):
    state.set_installed(replace(installed, idle_seconds=0))
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=pipe, stdout=pipe, text=True) as holder:
        holders_url = holder.stdout.readline().strip()
        address = acquire(lease)
        assert address.url == holders_url
        holder.kill()
    until(lambda: len(os.listdir(state.folder() / "leases")) == 1, "the dead holder is noticed")
    assert acquire(lease) == address
    lease.release()
    until(lambda: not alive(installed.file), "the server ends")


def test_a_released_server_waits_for_the_next_run(lease):
    address = acquire(lease)
    lease.release()
    until(lambda: not os.listdir(state.folder() / "leases"), "the release is noticed")
    assert acquire(lease) == address


def test_stop_and_a_new_model_both_lead_to_a_new_server(lease, installed):
    first = acquire(lease)
    assert "has stopped" in server.stop()
    assert "not running" in server.stop()
    assert acquire(lease).key != first.key
    state.set_installed(replace(installed, context=9000))
    assert "9000" in props(acquire(lease))["argv"]


def test_deleting_the_folder_ends_the_server(lease, installed):
    acquire(lease)
    state.folder().rename(state.folder().with_name("deleted"))
    until(lambda: not alive(installed.file), "the server ends")


def test_failures_name_their_cause(lease, weights):
    weights.with_name("crash").touch()
    with pytest.raises(LcaError, match="unknown architecture"):
        acquire(lease)
    weights.unlink()
    with pytest.raises(LcaError, match="mine.gguf, which is gone"):
        acquire(lease)


def test_a_cancelled_wait_leaves_the_server_loading(lease, weights):
    loading = weights.with_name("loading")
    loading.touch()
    cancelled = threading.Event()
    with pytest.raises(LcaError, match="given up"):
        lease.acquire(lambda _: cancelled.set(), cancelled)
    assert "loading" in "".join(server.status())
    key = state.running().key
    loading.unlink()
    assert acquire(lease).key == key


@pytest.mark.parametrize(("version", "name", "runtime"), [(1, "smollm2", "llama.cpp"), (2, "smollm3", "ollama")])
def test_each_version_of_the_stored_state_is_read(lca_home, version, name, runtime):
    shutil.copytree(SAMPLES / f"local-v{version}", state.folder())
    assert (server.installed_model(), state.installed().runtime) == (name, runtime)
    assert state.running().port == 40123
    assert "stopped" in "".join(server.status())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 2', '"version": 3', "newer LCA"),
        ("16384", '"big"', "wrong entry"),
        ('"runtime": "ollama"', '"runtime": "vllm"', "wrong entry"),
        ("true", '"no"', "wrong entry"),
    ],
)
def test_a_newer_or_corrupt_state_is_refused(lca_home, old, new, words):
    shutil.copytree(SAMPLES / "local-v2", state.folder())
    path = state.folder() / "model.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(StorageError, match=words):
        server.installed_model()


def test_a_set_up_of_version_1_runs_unchanged(rig, weights):
    text = write_version_1(weights, rig.home / "bin/llama-server")
    with local_client() as client:
        argv = client.get("/props").json()["argv"]
    assert "<tool_call>" in Path(argv[argv.index("--chat-template-file") + 1]).read_text()
    assert (state.folder() / "model.json").read_text() == text
