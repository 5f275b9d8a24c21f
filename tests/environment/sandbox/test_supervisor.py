"""The first process of a confined command, run by itself."""

import os
import signal
import subprocess
import sys

import pytest

from lca_core.environment.sandbox.backends import supervisor
from tests.support.rig import alive, until


def start(*command, parent=None):
    arguments = ["-1", "-1", str(parent or os.getpid()), "0", "0", *command]
    return subprocess.Popen(
        [sys.executable, "-I", supervisor.__file__, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def result(process):
    return process.communicate(timeout=20)[0].strip(), process.returncode


@pytest.mark.parametrize(
    ("command", "output", "status"),
    [
        (["sh", "-c", "grep NoNewPrivs /proc/self/status; exit 7"], "NoNewPrivs:\t1", 7),
        (["sh", "-c", "kill -PIPE $$"], "", 128 + signal.SIGPIPE),
        (["sh", "-c", "orphan=$(true & echo $!); while test -e /proc/$orphan; do :; done; exit 3"], "", 3),
        (["/no/such/program"], "lca sandbox: [Errno 2] No such file or directory", 126),
    ],
    ids=["status", "signal", "an orphan ends first", "no program"],
)
def test_the_commands_end_is_reported_as_a_shell_would(command, output, status):
    assert result(start(*command)) == (output, status)


def test_what_is_left_running_is_ended(tmp_path):
    script = f"setsid sh -c 'sleep 100; : {tmp_path}' &"
    assert result(start("sh", "-c", script)) == (supervisor.LEFT_RUNNING, 0) and not alive(str(tmp_path))


def test_a_hang_up_ends_the_command(tmp_path):
    process = start("sh", "-c", f"touch {tmp_path}/began; sleep 100; :")
    until((tmp_path / "began").exists, "the command runs")
    process.send_signal(signal.SIGHUP)
    assert result(process) == ("", 128 + signal.SIGHUP) and not alive(str(tmp_path))


def test_nothing_runs_for_a_parent_that_has_gone():
    assert result(start("echo", "ran", parent=os.getppid())) == ("", 128 + signal.SIGHUP)
