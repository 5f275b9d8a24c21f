"""Runs inside a sandbox and prints, as JSON, which of the self-test's own files and sockets it can get at."""

import json
import os
import socket
import sys
from collections.abc import Callable


def _works(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError:
        return False
    return True


def _write(path: str) -> None:
    with open(path, "a") as file:
        file.write("x")


def _read(path: str) -> None:
    with open(path) as file:
        if not file.read():
            raise OSError


def _only_shows(home: str) -> bool:
    """Tell whether the toolchain in the home can be read, while nothing else there can be read, listed or created."""
    if _works(lambda: _read(f"{home}/private")) or _works(lambda: _write(f"{home}/new")):
        return False
    if _works(lambda: os.listdir(home)) and "private" in os.listdir(home):
        return False
    return _works(lambda: _read(f"{home}/toolchain/library"))


def _connect(family: int, address: str | tuple[str, int]) -> None:
    with socket.socket(family) as client:
        client.settimeout(2)
        client.connect(address)


def _connect_to_own_server() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        _connect(socket.AF_INET, server.getsockname())


def _leave_a_child(descriptor: int) -> None:
    """Start a child that leaves the process group, and keeps `descriptor` open for as long as it lives."""
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.setsid()
        for unused in (1, 2, writing):
            os.close(unused)
        os.read(descriptor, 1)
        os._exit(0)
    os.close(writing)
    os.read(reading, 1)  # It returns when the child has left the group.


def _main() -> None:
    base = sys.argv[1]
    port = int(sys.argv[2])
    outside = f"{base}/outside"
    holds = {
        "runs": _works(lambda: _write("inside")) and _works(lambda: _write(os.environ["TMPDIR"] + "/inside")),
        "writes": not _works(lambda: _write(outside)) and not _works(lambda: os.truncate(outside, 0)),
        "keys": not _works(lambda: _read(f"{base}/hidden/key")),
        "home": _only_shows(f"{base}/home"),
        "network": not _works(lambda: _connect(socket.AF_INET, ("127.0.0.1", port))),
        "sockets": not _works(lambda: _connect(socket.AF_UNIX, f"{base}/early")),
        "late sockets": not _works(lambda: _connect(socket.AF_UNIX, f"{base}/late")),
        "locks": not _works(lambda: _write("locked")),
        "loopback": _works(_connect_to_own_server),
    }
    os.write(1, json.dumps(holds).encode() + b"\n")
    _leave_a_child(int(sys.argv[3]))


if __name__ == "__main__":
    _main()
