"""The detached process that runs llama-server for every LCA process, and ends it once none needs it."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lca_core.llm.local import child, locks, state
from lca_core.protocol.errors import LcaError

OPTIONS = ("--jinja", "--offline", "--no-ui", "--no-slots", "--parallel", "1", "--cache-ram", "1024")
"""One slot, so that it has the whole context. The prompts of other chats wait in at most that many MiB."""
_POLL_SECONDS = 0.25
_BOOTSTRAP = "import sys; sys.path.insert(0, sys.argv[1]); from lca_core.llm.local.daemon import main; main()"


def _server_command(model: state.InstalledModel) -> list[str]:
    command = [model.program, "--model", model.file, "--alias", model.name, "--ctx-size", str(model.context), *OPTIONS]
    if model.template:
        command += ["--chat-template-file", str(Path(__file__).with_name(model.template))]
    return [*command, "--host", state.HOST]


def launch(variables: Mapping[str, str]) -> None:
    """Start a daemon, and wait until it has recorded its address or has failed. Hold the global lock for this."""
    state.set_running(None)
    with state.log_path().open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-I", "-c", _BOOTSTRAP, str(Path(__file__).parents[3])],
            cwd=state.folder(),
            env=child.environment(variables) | {"LCA_HOME": str(state.folder().parent)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert process.stdout
    with process.stdout:
        process.stdout.readline()
    threading.Thread(target=process.wait, daemon=True).start()


def main() -> None:
    model = state.installed()
    if not model:
        return
    # The lock is held until this process ends.
    if locks.try_acquire(state.folder() / locks.DAEMON_LOCK) is None:
        return
    running = state.RunningServer(_free_port(), secrets.token_hex(24), _server_command(model))
    state.set_running(running)
    os.write(sys.stdout.fileno(), b"\n")  # `launch` waits for this.
    command = [*running.command, "--port", str(running.port)]
    # If the folder is deleted or corrupt, nobody can find this server again, so it is ended too.
    with child.start(command, sys.stderr, LLAMA_API_KEY=running.key) as server, suppress(OSError, LcaError):
        reason = _wait_until_unneeded(server, running, model.idle_seconds)
        sys.stderr.write(f"{reason}\n")


def _wait_until_unneeded(server: subprocess.Popen[bytes], running: state.RunningServer, idle_seconds: float) -> str:
    """Wait until the server has ended, is idle, or is asked to stop. Return a line for the log."""
    last_used = time.monotonic()
    while not child.has_ended(server, _POLL_SECONDS):
        with locks.global_lock():
            if locks.sweep_leases():
                last_used = time.monotonic()
            elif time.monotonic() - last_used > idle_seconds:
                state.set_running(None)
                return "LCA stopped llama-server as it was idle"
            if state.running() != running:
                state.set_running(None)
                return "LCA stopped llama-server on request"
    return f"llama-server ended with status {server.returncode}"


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((state.HOST, 0))
        return int(probe.getsockname()[1])
