"""Find a recent llama.cpp on PATH, or install one from conda-forge."""

import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

from lca_core.llm.local import child, conda, daemon, state
from lca_core.llm.local.progress import Progress
from lca_core.protocol.errors import LcaError

SPEC = "llama.cpp >=9222"
# On Linux x86-64, where they are largest, with the installer and its cache.
DOWNLOAD_BYTES = 230_000_000
DISK_BYTES = 1_400_000_000

_SUFFIX = ".exe" if sys.platform == "win32" else ""
_MACHINES = {"linux": {"x86_64", "aarch64"}, "darwin": {"x86_64", "arm64"}, "win32": {"AMD64"}}
_STAMP = ".lca-installed"
_MANUAL_HINT = "install llama.cpp yourself, with llama-server on PATH."


def prefix() -> Path:
    return state.folder() / "llama.cpp"


def quantizer(server: Path) -> Path:
    return server.with_name("llama-quantize" + _SUFFIX)


def find(to_convert: bool) -> Path | None:
    """Return a suitable llama-server, or None if one has to be installed. Raises LcaError if none can be."""
    # A relative entry would let the project supply the program.
    for folder in filter(os.path.isabs, os.get_exec_path()):
        server = Path(folder, "llama-server" + _SUFFIX)
        if os.path.isfile(server) and (not to_convert or quantizer(server).is_file()) and _is_recent(server):
            return server
    with suppress(OSError):
        if (prefix() / _STAMP).read_bytes() == _stamp() and _installed_server().is_file():
            return _installed_server()
    is_musl = sys.platform.startswith("linux") and platform.libc_ver()[0] != "glibc"
    if is_musl or platform.machine() not in _MACHINES.get(sys.platform, ()):
        raise LcaError("conda-forge has no llama.cpp for this system.", f"To go on, {_MANUAL_HINT}")
    return None


def install(progress: Progress) -> Path:
    """Install llama.cpp, and return its server. An interrupted attempt is redone, with the packages that it fetched."""
    conda.install(SPEC, prefix(), state.folder() / "installer", _MANUAL_HINT, progress)
    (prefix() / _STAMP).write_bytes(_stamp())
    return _installed_server()


def _installed_server() -> Path:
    return prefix() / ("Library/bin" if _SUFFIX else "bin") / ("llama-server" + _SUFFIX)


def _stamp() -> bytes:
    # A conda prefix holds its own path, and does not survive a move.
    return os.fsencode(f"{prefix()}\n{SPEC}\n")


def _is_recent(server: Path) -> bool:
    """Check that it knows our options, since packagers' builds often report no true version."""
    known = child.output_of([server, "--help"]).replace(",", " ").split()
    return all(option in known for option in daemon.OPTIONS if option.startswith("--"))
