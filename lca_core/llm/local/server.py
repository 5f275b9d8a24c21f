"""The local server as the rest of LCA sees it: started on demand, and shared by all LCA processes."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from lca_core.config.home import private_folder
from lca_core.llm.local import child, daemon, locks, state
from lca_core.protocol.errors import LcaError, NotConfiguredError, StorageError, describe_error

_START_SECONDS = 600
_STOP_SECONDS = 30
_POLL_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class ServerAddress:
    url: str
    key: str = field(repr=False)


def installed_model() -> str:
    """Return the name of the model, or "" if none is set up."""
    model = state.installed()
    return model.name if model else ""


class Lease:
    """Keeps the server running from the first `acquire` until `release`, or until this process ends."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        """A server that has to be started gets `variables`, such as those that choose a GPU."""
        self._variables = variables
        self._descriptor: int | None = None
        self._mutex = threading.Lock()

    def acquire(self, on_progress: Callable[[str], None], cancelled: threading.Event) -> ServerAddress:
        """Block until the server is ready. Its address changes when it restarts, so call this for each request."""
        model = state.installed()
        if not model:
            raise NotConfiguredError("No local model is set up yet.", "Run `lca local`, or :Lca local.")
        deadline = time.monotonic() + _START_SECONDS
        launched = False
        announced = False
        with _storage_errors():
            self._hold()
            while not cancelled.is_set():
                with locks.global_lock():
                    model = state.installed() or model
                    if not locks.daemon_is_running():
                        if launched:
                            raise _failure("stopped before it was ready")
                        _require_files(model)
                        daemon.launch(self._variables)
                        launched = True
                    running = _stop_unless_serving(model)
                if running and _is_ready(running.port):
                    return ServerAddress(f"http://{state.HOST}:{running.port}/v1", running.key)
                if time.monotonic() > deadline:
                    stop()
                    raise _failure(f"was not ready after {_START_SECONDS // 60} minutes")
                if not announced:
                    on_progress(f"Loading {model.name}")
                    announced = True
                cancelled.wait(_POLL_SECONDS)
        raise LcaError("The wait for the local server was given up.")

    def release(self) -> None:
        with self._mutex:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None

    def _hold(self) -> None:
        with self._mutex:
            # The lease's file is gone if the folder has been deleted.
            if self._descriptor is not None and not os.fstat(self._descriptor).st_nlink:
                os.close(self._descriptor)
                self._descriptor = None
            if self._descriptor is None:
                leases = private_folder("local", locks.LEASES_FOLDER)
                with locks.global_lock():
                    self._descriptor = locks.try_acquire(leases / os.urandom(8).hex())


def stop() -> str:
    """End the server, in use or not, and return what to tell the user. The next request starts it again."""
    if not state.folder().is_dir():
        return "The local server is not running."
    with _storage_errors():
        with locks.global_lock():
            if not locks.daemon_is_running():
                return "The local server is not running."
            # The daemon exits when its record is gone, so no process id is ever signalled.
            state.set_running(None)
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            with locks.global_lock():
                if not locks.daemon_is_running() or state.running():
                    return "The local server has stopped."
            time.sleep(_POLL_SECONDS)
    raise LcaError("The local server did not stop.", "End llama-server or ollama, and its parent processes, by hand.")


def status() -> list[str]:
    """Describe the model and its server, in lines for the user."""
    model = state.installed()
    if not model:
        return ["No local model is set up. `lca local` gets one."]
    with _storage_errors(), locks.global_lock():
        running = state.running() if locks.daemon_is_running() else None
    server = "stopped; the next request starts it"
    if running:
        condition = "ready" if _is_ready(running.port) else "loading"
        server = f"{condition} at http://{state.HOST}:{running.port}/v1"
    entries = {
        "Model:": f"{model.name}, with a context of {model.context:,} tokens",
        "File:": model.file,
        "Ollama:": f"yours at {model.ollama_url}, whenever it runs" if model.ollama_url else "",
        "Program:": model.program,
        "Server:": server,
        "Log:": str(state.log_path()),
    }
    return [f"{label:<10}{text}" for label, text in entries.items() if text]


def _stop_unless_serving(model: state.InstalledModel) -> state.RunningServer | None:
    """Return the running server if it serves this model. Ask any other to stop."""
    running = state.running()
    # The template's path differs between two copies of LCA, which must not keep restarting each other's server.
    settings = {model.program, model.file, str(model.context), model.ollama_model, model.ollama_url} - {""}
    if running and not settings <= set(running.command):
        state.set_running(None)
        return None
    return running


def _is_ready(port: int) -> bool:
    import httpx

    try:
        # The address is plain HTTP. Without `verify=False`, each call would load the TLS certificates.
        response = httpx.get(f"http://{state.HOST}:{port}/health", timeout=1, trust_env=False, verify=False)
    except httpx.HTTPError:
        return False
    return response.status_code == httpx.codes.OK


def _require_files(model: state.InstalledModel) -> None:
    if model.ollama_url:  # That server needs neither.
        return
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
