"""What processes cost (Linux)."""

import time
from pathlib import Path


def usage(pid: int) -> tuple[float, float]:
    """CPU milliseconds and resident MiB of a process and all its descendants."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        children = [int(c) for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()]
        # As clock_getcpuclockid makes it. /proc counts in steps of 10 ms, which is all there is for ended children.
        own = time.clock_gettime(~pid << 3 | 2) * 1000
    except OSError:
        return 0, 0
    parts = [(own + sum(map(int, fields[13:15])) * 10.0, int(fields[21]) / 256), *map(usage, children)]
    return sum(cpu for cpu, _ in parts), sum(mib for _, mib in parts)
