"""The process that stands between LCA and an installer."""

import signal
import subprocess
import sys

import pytest

from lca_core.llm.local import die_with_parent
from tests.support.rig import alive, until


def start(*command):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-I", die_with_parent.__file__, *command], start_new_session=True, **pipes)


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -TERM $$", 128 + signal.SIGTERM)])
def test_it_ends_as_its_command_did(script, status):
    with start("sh", "-c", script) as process:
        assert process.wait(20) == status


def test_a_missing_program_is_named():
    with start("/no/such/program") as process:
        assert process.wait(20) == 1
        assert b"/no/such/program" in process.stderr.read()


def test_closing_its_input_ends_all_that_the_command_started(tmp_path):
    with start("sh", "-c", f"sh -c 'touch {tmp_path}/began; sleep 100; :' & wait"):
        until((tmp_path / "began").exists, "the command runs")
    until(lambda: not alive(str(tmp_path)), "all have ended")
