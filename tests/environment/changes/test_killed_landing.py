"""A landing of files and git's state is whole or not at all, wherever LCA is killed."""

import itertools
import os
import signal
import sys

from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.editor import Editor
from lca_core.session.timeline import Timeline
from tests.support.projects import commit, files_of, repository, shell, state_of
from tests.support.rig import MAIN

# Dies just before the nth change that a landing makes in the project.
DYING = """import os, runpy, signal, sys
remaining = int(sys.argv.pop(1))
def hook(event, arguments):
    global remaining
    if event in ("os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir", "os.symlink", "os.chmod"):
        if any(f"{os.getcwd()}/" in str(argument) for argument in arguments):
            remaining -= 1
            if remaining == 0:
                os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
COMMAND = (
    "git checkout -q other; rm -r folder large; echo more >> linked; mkdir -p node_modules/p; touch node_modules/p/a;"
    "ln -s a.txt link; git add a.txt link; git commit -qm agent"
)
EVERY_NTH = 1 if os.environ.get("LCA_TEST_KILLS") else 7


async def test_the_next_start_rolls_it_back(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.home))
    monkeypatch.delenv("LCA_HOME", raising=False)
    repository(rig, {"a.txt": "one\n", "folder/b.txt": "b\n"})
    rig.git("checkout", "-qb", "other")
    rig.write("a.txt", "other\n")
    commit(rig)
    rig.git("checkout", "-q", "main")
    rig.write("large", os.urandom(2**21))
    os.link(rig.write("linked", "one\n"), rig.outside / "linked")
    before = state_of(rig.root)
    half_made = 0
    for count in itertools.count(1, EVERY_NTH):
        rig.command = [sys.executable, "-I", "-c", DYING, str(count), MAIN]
        rig.model.script(shell(COMMAND))
        if rig.lca("run", "--yes", "Go", status=None).returncode != -signal.SIGKILL:
            break
        half_made += files_of(rig.root) != before[0]
        await Timeline(PathGuard(rig.root), Editor()).recover()
        assert state_of(rig.root) == before, count
    assert half_made >= 3
    assert rig.git("log", "-1", "--format=%s") == "agent\n"
