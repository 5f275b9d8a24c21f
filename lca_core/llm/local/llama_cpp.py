"""llama.cpp's programs: a recent set on PATH, else LCA's own from conda-forge."""

import os
import platform
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from lca_core.llm.local import child, keeper, state
from lca_core.llm.local.progress import Progress
from lca_core.protocol.errors import LcaError

SPEC = "llama.cpp >=9222"
DOWNLOAD_BYTES, DISK_BYTES = 230_000_000, 1_400_000_000
"""On Linux x86-64, where they are largest, with the installer and its cache."""

_SUFFIX = ".exe" if sys.platform == "win32" else ""
_MACHINES = {"linux": {"x86_64", "aarch64"}, "darwin": {"x86_64", "arm64"}, "win32": {"AMD64"}}
_STAMP = ".lca-installed"
_BY_HAND = "install llama.cpp yourself, with llama-server on PATH."
_RUN_WITH = "import runpy, sys; sys.path.append(sys.argv.pop(1)); runpy.run_path(sys.argv.pop(1), run_name='__main__')"


def prefix() -> Path:
    return state.folder() / "llama.cpp"


def quantizer(server: Path) -> Path:
    return server.with_name("llama-quantize" + _SUFFIX)


def find(to_convert: bool) -> Path | None:
    """A llama-server that will do. Raises if there is none and none can be installed."""
    # A relative entry would let the project supply the program.
    for folder in filter(os.path.isabs, os.get_exec_path()):
        server = Path(folder, "llama-server" + _SUFFIX)
        if os.path.isfile(server) and (not to_convert or quantizer(server).is_file()) and _is_recent(server):
            return server
    with suppress(OSError):
        if (prefix() / _STAMP).read_bytes() == _stamp() and _own().is_file():
            return _own()
    musl = sys.platform.startswith("linux") and platform.libc_ver()[0] != "glibc"
    if musl or platform.machine() not in _MACHINES.get(sys.platform, ()):
        raise LcaError("conda-forge has no llama.cpp for this system.", f"To go on, {_BY_HAND}")
    return None


def install(progress: Progress) -> Path:
    """The stamp is written last, so an attempt that was cut short is redone, from the packages that it had fetched."""
    here, scratch = Path(__file__).parent, state.folder() / "installer"
    for folder in (prefix(), library := scratch / "library"):
        shutil.rmtree(folder, ignore_errors=True)
    hint = f"Check the network connection and run it again, or {_BY_HAND}"
    progress.begin("Downloading an installer for conda-forge")
    pinned = ("--require-hashes", "--no-deps", "--no-input", "--no-cache-dir", "--disable-pip-version-check")
    pip = [*_pip(scratch, progress), "install", *pinned, "--target", str(library), "-r", str(here / "conda.txt")]
    child.run(pip, "get py-rattler with pip", hint, progress.tick)
    progress.begin("Downloading and installing llama.cpp")
    script = [sys.executable, "-I", "-c", _RUN_WITH, str(library), str(here / "conda_install.py")]
    child.run([*script, prefix(), scratch / "cache", SPEC], "install llama.cpp", hint, progress.tick)
    (prefix() / _STAMP).write_bytes(_stamp())
    shutil.rmtree(scratch, ignore_errors=True)
    return _own()


def _own() -> Path:
    return prefix() / ("Library/bin" if _SUFFIX else "bin") / ("llama-server" + _SUFFIX)


def _stamp() -> bytes:
    # A conda prefix holds its own path, and does not survive a move.
    return os.fsencode(f"{prefix()}\n{SPEC}\n")


def _is_recent(server: Path) -> bool:
    """Judged by its options, since packagers' builds often report no true version."""
    known = child.output_of([server, "--help"]).replace(",", " ").split()
    return all(option in known for option in keeper.OPTIONS if option.startswith("--"))


def _pip(scratch: Path, progress: Progress) -> list[str]:
    """LCA's environment may have no pip, so the Python that made it is tried too, and then a new one."""
    for python in (sys.executable, getattr(sys, "_base_executable", sys.executable)):
        if child.output_of([*(pip := [python, "-E", "-P", "-m", "pip"]), "--version"]):
            return pip
    venv = [sys.executable, "-I", "-m", "venv", "--clear", str(scratch / "pip")]
    child.run(venv, "find or make a pip", f"Install pip, or {_BY_HAND}", progress.tick)
    return [str(scratch / "pip" / ("Scripts/python.exe" if _SUFFIX else "bin/python")), "-I", "-m", "pip"]
