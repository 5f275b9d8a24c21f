"""The detached process that runs the server for every LCA process, and ends it once none needs it."""

import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from lca_core.llm.local import child, locks, state
from lca_core.llm.local.chat_formats import TEMPLATES
from lca_core.protocol.errors import LcaError

LLAMA_OPTIONS = ("--jinja", "--offline", "--no-ui", "--no-slots", "--parallel", "1", "--cache-ram", "1024")
"""One slot, so that it has the whole context. The prompts of other chats wait in at most that many MiB."""
KEY_VARIABLE = "LLAMA_API_KEY"
_POLL_SECONDS = 0.25


def _server_command(model: state.InstalledModel) -> list[str]:
    options = ["--model", model.file, "--alias", model.name, "--ctx-size", str(model.context)]
    if model.runtime == state.RuntimeKind.OLLAMA:
        options += ["--program", model.program, "--ollama-model", model.ollama_model, "--ollama-url", model.ollama_url]
        if model.isolated:
            options.append("--isolated")
        return [*child.module_command("ollama.gateway"), *options]
    if model.template:
        options += ["--chat-template-file", str(TEMPLATES / model.template)]
    return [model.program, *options, *LLAMA_OPTIONS, "--host", state.HOST]


def launch(variables: Mapping[str, str]) -> None:
    """Start a daemon, and wait until it has recorded its address or has failed. Hold the global lock for this."""
    state.set_running(None)
    with state.log_path().open("wb") as log:
        process = subprocess.Popen(
            child.module_command("daemon"),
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
    running = state.RunningServer(child.free_port(), secrets.token_hex(24), _server_command(model))
    state.set_running(running)
    os.write(sys.stdout.fileno(), b"\n")  # `launch` waits for this.
    command = [*running.command, "--port", str(running.port)]
    # If the folder is deleted or corrupt, nobody can find this server again, so it is ended too.
    with child.start(command, sys.stderr, **{KEY_VARIABLE: running.key}) as server, suppress(OSError, LcaError):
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
                return "LCA stopped the server as it was idle"
            if state.running() != running:
                state.set_running(None)
                return "LCA stopped the server on request"
    return f"The server ended with status {server.returncode}"


if __name__ == "__main__":
    main()
