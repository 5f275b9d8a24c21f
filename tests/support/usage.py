"""What processes cost (Linux)."""

from pathlib import Path


def usage(pid: int) -> tuple[float, float]:
    """CPU milliseconds and resident MiB of a process and all its descendants."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        children = [int(c) for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()]
    except OSError:
        return 0, 0
    parts = [(sum(map(int, fields[11:15])) * 10.0, int(fields[21]) / 256), *map(usage, children)]
    return sum(cpu for cpu, _ in parts), sum(mib for _, mib in parts)
