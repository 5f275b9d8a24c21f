"""The detached process that runs llama-server for every LCA process, and ends it once none needs it."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from lca_core.llm.local import child, locks, state
from lca_core.protocol.errors import LcaError

OPTIONS = ("--jinja", "--offline", "--no-ui", "--no-slots", "--parallel", "1", "--cache-ram", "1024")
"""One slot, so that it has the whole context. The prompts of other chats wait in at most that many MiB."""
_POLL_SECONDS = 0.25
_RUN = "import sys; sys.path.insert(0, sys.argv[1]); from lca_core.llm.local.keeper import keep; keep()"


def command(model: state.Installed) -> list[str]:
    template = ("--chat-template-file", str(Path(__file__).with_name(model.template))) if model.template else ()
    chosen = ("--model", model.file, "--alias", model.name, "--ctx-size", str(model.context))
    return [model.program, *chosen, *OPTIONS, *template, "--host", state.HOST]


def launch() -> None:
    """Call at the gate, when no keeper lives. Returns once the new one has recorded its address, or has failed."""
    state.set_running(None)
    with state.log_path().open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-I", "-c", _RUN, str(Path(__file__).parents[3])],
            cwd=state.folder(),
            env=child.environment() | {"LCA_HOME": str(state.folder().parent)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert process.stdout
    with process.stdout:
        process.stdout.readline()
    threading.Thread(target=process.wait, daemon=True).start()


def keep() -> None:
    if not (model := state.installed()) or locks.take(state.folder() / locks.KEEPER) is None:
        return
    running = state.Running(_free_port(), secrets.token_hex(24), command(model))
    state.set_running(running)
    os.write(sys.stdout.fileno(), b"\n")
    with child.tethered(
        [*running.command, "--port", str(running.port)], sys.stderr, LLAMA_API_KEY=running.key
    ) as server:
        last_used = time.monotonic()
        # If the folder is gone or spoilt, nobody can find this server again.
        with suppress(OSError, LcaError):
            while not child.has_ended(server, _POLL_SECONDS):
                with locks.gate():
                    if in_use := locks.sweep_leases():
                        last_used = time.monotonic()
                    idle = not in_use and time.monotonic() - last_used > model.idle_seconds
                    if idle or state.running() != running:
                        state.set_running(None)
                        sys.stderr.write(f"LCA stopped llama-server {'as it was idle' if idle else 'on request'}\n")
                        return
            sys.stderr.write(f"llama-server ended with status {server.returncode}\n")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((state.HOST, 0))
        return int(probe.getsockname()[1])
