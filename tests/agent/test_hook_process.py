"""The process of a user's hook."""

import asyncio
import os
from pathlib import Path

import pytest

from lca_core.agent.user_hooks import process
from tests.support.rig import until
from tests.support.session import eventually


async def test_a_stop_while_it_starts_ends_its_children(tmp_path):
    pid_file = tmp_path / "pid"
    argv = ["sh", "-c", "sleep 60 & echo $! > pid; wait"]
    running = asyncio.create_task(process.run(argv, tmp_path, os.environ, b"", 60))
    for _ in range(2):  # It is then spawned, and asyncio has not yet returned it.
        await asyncio.sleep(0)
    pid = until(lambda: pid_file.exists() and pid_file.read_text().strip(), "its child runs")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    command_line = Path(f"/proc/{pid}/cmdline")
    await eventually(lambda: not command_line.exists() or not command_line.read_bytes(), "its child ends")
