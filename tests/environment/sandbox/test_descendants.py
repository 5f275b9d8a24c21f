"""Listing the processes of a command."""

import subprocess

from lca_core.environment.sandbox.process import descendants


def test_processes_that_end_while_they_are_listed_are_passed_over():
    script = "exec 3<&0; cat <&3 & echo $!; while :; do /bin/true; done"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        try:
            lasting = int(shell.stdout.readline())
            listings = [descendants(shell.pid) for _ in range(5_000)]
            assert any(lasting in listing for listing in listings)
        finally:
            shell.kill()
