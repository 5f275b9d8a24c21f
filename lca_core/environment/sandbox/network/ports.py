"""Which TCP ports are listened on, and which a text names."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lca_core.config.hosts import MAX_PORT
from lca_core.environment.sandbox.network.loopback import Loopback
from lca_core.environment.sandbox.process import descendants

_LOCAL_HOST = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1\b)"
_PORT_AFTER_HOST = re.compile(_LOCAL_HOST + r"""[]'"]?(?::|/| |, ?)(\d{1,5})\b""", re.IGNORECASE)
_LABELLED_PORT = re.compile(r"(?:port\W{1,3}| -p ?)(\d{1,5})\b", re.IGNORECASE)
_LISTENING_STATE = "0A"
_NETSTAT = ("/usr/sbin/netstat", "-anp", "tcp")
_NETTOP = ("/usr/bin/nettop", "-n", "-m", "tcp", "-L", "1", "-J", "interface,state")
_LSOF = ("/usr/sbin/lsof", "-nPa", "-iTCP", "-sTCP:LISTEN")
_LISTING_SECONDS = 10


def named_ports(text: str) -> set[int]:
    """Return the ports that a text gives for the loopback, as in `localhost:80` or `-h localhost -p 80`."""
    ports: set[int] = set()
    for line in text.splitlines():
        if re.search(_LOCAL_HOST, line, re.IGNORECASE):
            ports.update(map(int, (*_PORT_AFTER_HOST.findall(line), *_LABELLED_PORT.findall(line))))
    return {port for port in ports if 0 < port <= MAX_PORT}


def listening_ports(loopback: Loopback) -> set[int]:
    """Return the ports that something listens on. It blocks."""
    if sys.platform == "darwin":
        # From macOS 27, netstat shows a user nothing. nettop still does, but takes longer.
        return _ports_in(r"\.(\d+)\s+\S+\s+LISTEN", _NETSTAT) or _ports_in(r"[.:](\d+)<->[^,]*,[^,]*,Listen", _NETTOP)
    return {port for port, _ in _read_tables(loopback.tables)}


def ports_of(pid: int, loopback: Loopback) -> set[int]:
    """Return the ports that a command's processes listen on. `pid` leads their process group. It blocks."""
    if sys.platform == "darwin":
        return _ports_in(r":(\d+) \(LISTEN\)", (*_LSOF, "-g", str(pid)))
    listeners = list(_read_tables(loopback.tables))
    if not listeners:
        return set()
    open_files = set()
    for process in (pid, *descendants(pid)):
        with suppress(OSError):
            for descriptor in Path(f"/proc/{process}/fd").iterdir():
                with suppress(OSError):
                    open_files.add(os.readlink(descriptor))
    return {port for port, inode in listeners if f"socket:[{inode}]" in open_files}


def _read_tables(folder: Path) -> Iterator[tuple[int, str]]:
    """Yield the port and the inode of each listening socket."""
    for name in ("tcp", "tcp6"):
        with suppress(OSError), (folder / name).open() as table:
            for line in table:
                fields = line.split()
                if fields[3] == _LISTENING_STATE:
                    yield int(fields[1].rpartition(":")[2], 16), fields[9]


def _ports_in(pattern: str, argv: tuple[str, ...]) -> set[int]:
    """Return the ports in a program's listing, or none if it fails."""
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LISTING_SECONDS, check=False
        )
    except (OSError, subprocess.SubprocessError):
        return set()
    return set(map(int, re.findall(pattern, os.fsdecode(done.stdout))))
