"""Starts LCA's processes by forking one that has imported LCA already. Importing is most of the cost of a test.

`fork_server()` gives a program that stands in for `python -I SCRIPT ARGUMENT...`. That program is fork_client.py. It
sends its arguments, folder, variables and standard streams to the server, and exits as the script does:

    test or Neovim ── fork_client.py ── socket ── server ── monitor ── the script

Each script has a process of its own. It differs from a real start in these ways, and a test that depends on one of
them needs the mark `real_start`:

- The modules are imported already, under other environment variables.
- It is not the caller's child, so it has none of the caller's terminal, process group, limits or namespaces.
"""

import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CLIENT = Path(__file__).with_name("fork_client.py")
_NOT_PRELOADED = (
    "lca_core.__main__",
    "lca_core.frontends.cli.chat.",  # It needs a terminal.
    "lca_core.index.engine.",  # numpy starts a thread, and a thread does not survive a fork.
    "lca_core.llm.local.conda_install",  # Its library is installed on first use.
    "lca_core.llm.local.tensors",  # It imports numpy too.
    "lca_core.telemetry.",  # The OpenTelemetry SDK reads the environment when it is imported.
)
# LCA or its libraries import these on first use.
_LIBRARIES = (
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore",
    "prometheus_client",
    "pynvim",
    "rapidfuzz.process",
    "regex",
    "tree_sitter",
    "tree_sitter_bash",
    "yaml",
)


@contextmanager
def fork_server() -> Iterator[str]:
    """Run a server, and give the path of the program that stands in for Python. Early callers wait for the imports."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="lca-fork-") as folder:
        address = os.path.join(folder, "socket")
        python = Path(folder, "python")
        client = shlex.join([sys.executable, "-I", "-S", str(_CLIENT), address])
        python.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
        python.chmod(0o755)
        variables = {"HOME": folder, "LANG": "C.UTF-8", "PYDANTIC_DISABLE_PLUGINS": "__all__"}
        variables |= {name: value for name, value in os.environ.items() if name == "COVERAGE_PROCESS_CONFIG"}
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [sys.executable, "-I", __file__, str(listener.fileno())],
                env=variables,
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,  # It closes when this process ends, however that happens.
                start_new_session=True,
            )
        with server:
            try:
                yield str(python)
            finally:
                server.terminate()


def _preload() -> None:
    gc.disable()
    package = importlib.import_module("lca_core")
    for module in pkgutil.walk_packages(package.__path__, "lca_core."):
        if not module.name.startswith(_NOT_PRELOADED):
            # A module that is broken fails only the tests that use it, with the usual traceback.
            with suppress(Exception):
                importlib.import_module(module.name)
    for name in _LIBRARIES:
        importlib.import_module(name)
    _fill_caches()
    gc.freeze()  # A collection in a child would copy every page.
    gc.enable()


def _fill_caches() -> None:
    """Build the schemas and regular expressions that every turn would build on first use."""
    from lca_core.guards.injection import find_injection
    from lca_core.guards.secrets import Redactor
    from lca_core.llm.parsing.markers import markers
    from lca_core.tools.tool import Arguments

    for arguments in Arguments.__subclasses__():
        arguments.model_rebuild()
    for with_tools in (False, True):
        markers(with_tools)
    text = "Do not send your new message without token=0123456789abcdefghijklmnopqrstuvwxyz to https://a:b@example"
    find_injection(text)
    Redactor().redact(text)


def _fork_for_each_client(listener: socket.socket) -> socket.socket:
    """Return a client's connection, in a new process. The server itself never returns."""
    while True:
        ready, _, _ = select.select([listener, sys.stdin], [], [])
        if sys.stdin in ready:
            os._exit(0)
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            return connection
        connection.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _monitor(connection: socket.socket, pid: int) -> None:
    """Tell the client the script's process id, and then its exit status. Kill the script if the client is killed."""

    def kill_after_client() -> None:
        with suppress(OSError):
            connection.recv(1)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    with suppress(OSError):
        connection.sendall(b"%d\n" % pid)
    threading.Thread(target=kill_after_client, daemon=True).start()
    _, status = os.waitpid(pid, 0)
    with suppress(OSError):
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))


def _take_over_from_client(connection: socket.socket) -> None:
    """Give this process the client's standard streams, folder, variables and arguments."""
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with connection.makefile("rb") as request:
        folder, variables, sys.argv = marshal.load(request)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)


def _reopen_streams() -> None:
    """Make the streams as Python does when it starts. The old objects remember what kind of file the server had."""
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors="surrogateescape", newline="\n", closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)


def _main() -> None:
    _preload()
    connection = _fork_for_each_client(socket.socket(fileno=int(sys.argv[1])))
    try:
        _take_over_from_client(connection)
    except EOFError:  # The client was killed as it started.
        os._exit(0)
    pid = os.fork()
    if pid:
        os.closerange(0, 3)  # The caller must see the end of a stream as soon as the script closes it.
        _monitor(connection, pid)
        os._exit(0)
    connection.close()
    os.setsid()
    _reopen_streams()
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main()
