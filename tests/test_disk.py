"""Atomic writes."""

import subprocess
import sys

FULL_DISK = """import pathlib, resource, signal, sys
from lca_core.disk import write_atomically
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
write_atomically(pathlib.Path(sys.argv[1]), b"x" * 1000)
"""


def test_a_failed_write_leaves_the_old_file_and_no_temporary_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    result = subprocess.run([sys.executable, "-B", "-c", FULL_DISK, path], capture_output=True, text=True)
    assert "File too large" in result.stderr
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
