"""The builds of llama.cpp and Ollama that LCA can install from conda-forge."""

import os
import platform
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.llm.local import child, conda, state
from lca_core.llm.local.progress import Progress
from lca_core.llm.local.state import RuntimeKind

MANUAL_HINT = "install Ollama or llama.cpp yourself, with ollama or llama-server on PATH."
_MACHINES = {"linux": {"x86_64", "aarch64"}, "darwin": {"x86_64", "arm64"}, "win32": {"AMD64"}}
_PROGRAM_NAMES = {RuntimeKind.LLAMA_CPP: "llama-server", RuntimeKind.OLLAMA: "ollama"}
_STAMP = ".lca-installed"


@dataclass(frozen=True, slots=True)
class RuntimePackage:
    title: str
    kind: RuntimeKind
    spec: str
    folder_name: str
    download_bytes: int
    """With the installer, on Linux x86-64."""
    disk_bytes: int
    """With the installer's cache."""

    @property
    def prefix(self) -> Path:
        return state.folder() / self.folder_name

    @property
    def program(self) -> Path:
        folder = "Library/bin" if sys.platform == "win32" else "bin"
        return self.prefix / folder / (_PROGRAM_NAMES[self.kind] + child.PROGRAM_SUFFIX)

    def is_installed(self) -> bool:
        with suppress(OSError):
            return (self.prefix / _STAMP).read_bytes() == self._stamp() and self.program.is_file()
        return False

    def install(self, progress: Progress) -> None:
        """Install it. An interrupted attempt is redone, with the packages that it fetched."""
        conda.install(self.spec, self.prefix, state.folder() / "installer", MANUAL_HINT, progress)
        (self.prefix / _STAMP).write_bytes(self._stamp())

    def _stamp(self) -> bytes:
        # A conda prefix holds its own path, and does not survive a move.
        return os.fsencode(f"{self.prefix}\n{self.spec}\n")


OLLAMA = RuntimePackage("Ollama", RuntimeKind.OLLAMA, "ollama 0.24.* cpu*", "ollama", 60_000_000, 300_000_000)
"""It picks AVX2 or AVX-512 when it starts. conda-forge's build for CUDA lacks those, so it is not used."""
LLAMA_CPP = RuntimePackage(
    "llama.cpp", RuntimeKind.LLAMA_CPP, "llama.cpp >=9222", "llama.cpp", 230_000_000, 1_400_000_000
)
"""It has Metal on Apple silicon, and Vulkan on Linux and Windows. On an x86-64 processor it stops at SSE3."""
LLAMA_CPP_CUDA = RuntimePackage(
    "llama.cpp for CUDA", RuntimeKind.LLAMA_CPP, "llama.cpp >=9222 cuda*", "llama.cpp-cuda", 10**9, 3 * 10**9
)


def exist_for_this_system() -> bool:
    is_musl = sys.platform.startswith("linux") and platform.libc_ver()[0] != "glibc"
    return not is_musl and platform.machine() in _MACHINES.get(sys.platform, ())
