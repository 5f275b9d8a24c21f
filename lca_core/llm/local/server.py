"""The local server as the rest of LCA sees it: started on demand, and shared by all LCA processes."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lca_core.config.home import private_folder
from lca_core.llm.local import child, keeper, locks, state
from lca_core.protocol.errors import LcaError, NotConfiguredError, StorageError, describe_error

_START_SECONDS = 600
_STOP_SECONDS = 30
_POLL_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    key: str = field(repr=False)


def installed_model() -> str:
    """Empty if none is set up."""
    return model.name if (model := state.installed()) else ""


class Lease:
    """Keeps the server running from the first `acquire` until `release`, or until this process ends."""

    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._mutex = threading.Lock()

    def acquire(self, on_progress: Callable[[str], None], abandoned: threading.Event) -> Address:
        """Block until the server is ready. Its address changes when it restarts, so call this for each request."""
        if not (model := state.installed()):
            raise NotConfiguredError("No local model is set up yet.", "Run `lca local`, or :Lca local.")
        deadline, launched, announced = time.monotonic() + _START_SECONDS, False, False
        with _storage_errors():
            self._hold()
            while not abandoned.is_set():
                with locks.gate():
                    model = state.installed() or model
                    if not locks.keeper_lives():
                        if launched:
                            raise _failure("stopped before it was ready")
                        _require_files(model)
                        keeper.launch()
                        launched = True
                    if (running := state.running()) and _serves_another(running, model):
                        state.set_running(running := None)
                if running and _is_ready(running.port):
                    return Address(f"http://{state.HOST}:{running.port}/v1", running.key)
                if time.monotonic() > deadline:
                    stop()
                    raise _failure(f"was not ready after {_START_SECONDS // 60} minutes")
                if not announced:
                    on_progress(f"Loading {model.name}")
                    announced = True
                abandoned.wait(_POLL_SECONDS)
        raise LcaError("The wait for the local server was given up.")

    def release(self) -> None:
        with self._mutex:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None

    def _hold(self) -> None:
        with self._mutex:
            if self._descriptor is not None and not os.fstat(self._descriptor).st_nlink:
                os.close(self._descriptor)
                self._descriptor = None
            if self._descriptor is None:
                leases = private_folder("local", locks.LEASES)
                with locks.gate():
                    self._descriptor = locks.take(leases / os.urandom(8).hex())


def stop() -> str:
    """End the server, in use or not, and say what happened. The next request starts it again."""
    if not state.folder().is_dir():
        return "The local server is not running."
    with _storage_errors():
        with locks.gate():
            if not locks.keeper_lives():
                return "The local server is not running."
            # The keeper takes this as its order to end, so no process id is ever signalled.
            state.set_running(None)
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            with locks.gate():
                if not locks.keeper_lives() or state.running():
                    return "The local server has stopped."
            time.sleep(_POLL_SECONDS)
    raise LcaError("The local server did not stop.", "End llama-server and its parent processes by hand.")


def status() -> list[str]:
    if not (model := state.installed()):
        return ["No local model is set up. `lca local` gets one."]
    with _storage_errors(), locks.gate():
        running = state.running() if locks.keeper_lives() else None
    server = "stopped; the next request starts it"
    if running:
        server = f"{'ready' if _is_ready(running.port) else 'loading'} at http://{state.HOST}:{running.port}/v1"
    return [
        f"Model:    {model.name}, with a context of {model.context:,} tokens",
        f"File:     {model.file}",
        f"Program:  {model.program}",
        f"Server:   {server}",
        f"Log:      {state.log_path()}",
    ]


def _serves_another(running: state.Running, model: state.Installed) -> bool:
    # The template's path differs between two copies of LCA, which must not keep restarting each other's server.
    return not {model.program, model.file, str(model.context)} <= set(running.command)


def _is_ready(port: int) -> bool:
    try:
        with socket.create_connection((state.HOST, port), timeout=1) as link, link.makefile("rb") as reply:
            link.sendall(f"GET /health HTTP/1.1\r\nHost: {state.HOST}:{port}\r\nConnection: close\r\n\r\n".encode())
            return reply.readline(100).split()[1:2] == [b"200"]
    except OSError:
        return False


def _require_files(model: state.Installed) -> None:
    for path in (model.program, model.file):
        if not os.path.isfile(path):
            raise LcaError(f"The local model needs {path}, which is gone.", "Put it back, or run `lca local` again.")


def _failure(what: str) -> LcaError:
    return LcaError(
        f"The local server {what}. The end of {state.log_path()}:\n{child.last_lines(state.log_path().read_bytes())}\n",
        "If memory is short, choose a smaller model or context: see `lca local --list` and `--context`.",
    )


@contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot run the local server from {state.folder()}: {describe_error(error)}.",
            "Check the disk and its permissions.",
        ) from error
