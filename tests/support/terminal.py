"""The product on a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess

from tests.support.rig import LCA, until


def on_terminal(rig, *answers, words=("run", "Go")):
    """Type each answer when it is asked for; give all that was shown."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen([LCA, *words], cwd=rig.root, env=rig.env, stdin=theirs, stdout=theirs, stderr=theirs)
    seen = bytearray()

    def read():
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return seen

    try:
        for number, answer in enumerate(answers):
            until(lambda n=number: len(re.findall(rb"Approve\?|Your answer", read())) > n, "the question is asked")
            os.write(ours, answer)
        until(lambda: read() and process.poll() is not None, "the turn ends")
        return read().decode()
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
