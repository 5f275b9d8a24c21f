"""What processes cost, from /proc, and finer than the clock ticks of `tests.support.usage`."""

import os
import re
from contextlib import suppress
from pathlib import Path


def _of_threads(pid: int, name: str) -> list[str]:
    texts = []
    for path in Path(f"/proc/{pid}/task").glob(f"*/{name}"):
        with suppress(OSError):  # It has just ended.
            texts.append(path.read_text())
    return texts


def descendants(pid: int) -> list[int]:
    children = [int(child) for text in _of_threads(pid, "children") for child in text.split()]
    return [each for child in children for each in (child, *descendants(child))]


def cpu_ms(*pids: int) -> float:
    """Of the threads that are running now."""
    return sum(int(text.split()[0]) for pid in pids for text in _of_threads(pid, "schedstat")) / 1e6


def wake_ups(*pids: int) -> int:
    """How often those threads have been given a core."""
    return sum(int(text.split()[2]) for pid in pids for text in _of_threads(pid, "schedstat"))


def threads(*pids: int) -> int:
    return sum(len(os.listdir(f"/proc/{pid}/task")) for pid in pids)


def descriptors(*pids: int) -> int:
    return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)


def resident_mib(pid: int) -> float:
    (kib,) = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024
