"""The indexing process and the host that it works for."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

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
