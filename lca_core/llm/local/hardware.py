"""What this machine has to run a model with."""

import os
import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.llm.local import child

_ASSUMED_MEMORY = 8 * 2**30
_MIN_VIDEO_MEMORY = 3 * 2**30
"""Anything smaller is the share of an integrated GPU, or holds too little of a model to help."""
_GRAPHICS_CARDS = Path("/sys/class/drm")


@dataclass(frozen=True, slots=True)
class Hardware:
    memory: int
    video_memory: int = 0
    """Of graphics cards that have their own. Apple's GPUs use `memory`."""
    has_cuda: bool = False
    is_x86: bool = True

    @property
    def total_memory(self) -> int:
        """The runtimes split a model between video memory and the rest."""
        return self.memory + self.video_memory

    def describe(self) -> str:
        text = f"{self.memory / 2**30:.0f} GB of memory"
        if self.video_memory:
            text += f" and {self.video_memory / 2**30:.0f} GB of video memory"
        return text


def detect() -> Hardware:
    nvidia = sum(size for size in _nvidia_memories() if size >= _MIN_VIDEO_MEMORY)
    amd = sum(size for size in _amd_memories() if size >= _MIN_VIDEO_MEMORY)
    # A runtime uses the cards of one maker.
    return Hardware(_memory(), max(nvidia, amd), nvidia > amd, platform.machine() in ("x86_64", "AMD64"))


def _memory() -> int:
    """Return the memory in bytes, within a container's limit."""
    memory = _ASSUMED_MEMORY
    with suppress(AttributeError, OSError, ValueError):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            memory = min(memory, int(Path("/sys/fs/cgroup", limit).read_bytes()))
    return memory


def _nvidia_memories() -> list[int]:
    programs = child.find_programs("nvidia-smi")
    if not programs:
        return []
    output = child.output_of([programs[0], "--query-gpu=memory.total", "--format=csv,noheader,nounits"])
    return [int(mebibytes) * 2**20 for mebibytes in re.findall(r"^(\d+)\s*$", output, re.MULTILINE)]


def _amd_memories() -> list[int]:
    sizes = []
    for path in _GRAPHICS_CARDS.glob("renderD*/device/mem_info_vram_total"):
        with suppress(OSError, ValueError):
            sizes.append(int(path.read_bytes()))
    return sizes
