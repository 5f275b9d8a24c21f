"""The indexing process and the host that it works for."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.editor.processes import wake_ups
from lca_core.config.home import lca_home
from lca_core.index import process
from lca_core.index.protocol import Terms


@pytest.mark.parametrize("listening", [True, False])
def test_nothing_is_written_for_a_host_that_was_killed_during_the_start(tmp_path, monkeypatch, listening):
    monkeypatch.setenv("LCA_HOME", str(tmp_path / "home"))
    (root := tmp_path / "project").mkdir()
    command = [sys.executable, "-I", "-c", process._RUN, Path(process.__file__).parents[2]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        if not listening:
            child.stdout.close()
        print(json.dumps(Terms(str(root), (), (), 10, False)), file=child.stdin, flush=True)
        if listening:
            child.stdout.readline()
        else:
            child.wait(30)
    assert (lca_home() / "index").exists() == listening


async def test_it_sleeps_until_a_file_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("LCA_HOME", str(tmp_path / "home"))
    (root := tmp_path / "project").mkdir()
    (root / "src").mkdir()
    news = asyncio.Event()
    worker = process.Process(Terms(str(root), (), (), 10, True), news.set)

    async def rests(pid):
        before = wake_ups(pid)
        await asyncio.sleep(0.25)
        return wake_ups(pid) == before

    async with asyncio.timeout(30):
        await worker.call("refresh", False)
        while not await rests(worker._child.pid):
            pass
        edition = worker.status.edition
        (root / "src/a.py").write_text("walrus = 1\n")
        while worker.status.edition == edition:
            news.clear()
            await news.wait()
        await worker.stop()
