"""The product on a pseudo-terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
from contextlib import suppress

from tests.support.rig import LCA, until

SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROLLING = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); os.execvp(sys.argv[1], sys.argv[1:])"
)


class Console:
    """A program whose controlling terminal this is."""

    def __init__(self, rig, *argv, columns=100):
        self._ours, self._theirs = pty.openpty()
        termios.tcsetwinsize(self._ours, (40, columns))
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs)
        argv = [sys.executable, "-S", "-c", _CONTROLLING, *argv]
        self.process = subprocess.Popen(argv, cwd=rig.root, env=rig.env, start_new_session=True, **ends)
        self._seen = bytearray()

    @property
    def raw(self):
        with suppress(OSError):
            while select.select([self._ours], [], [], 0)[0] and (piece := os.read(self._ours, 65536)):
                self._seen += piece
        return self._seen.decode(errors="replace")

    @property
    def text(self):
        """All that was ever written, also what has since been erased."""
        return SEQUENCE.sub("", self.raw).replace("\r", "")

    @property
    def rows(self):
        """What the screen and its scrollback now hold, were no line wrapped."""
        rows, y, x = [""], 0, 0
        for count, code, plain in re.findall(r"\x1b\[([0-9;?]*)([A-Za-z])|([\r\n\b]|[^\x1b\r\n\b]+)", self.raw):
            if plain == "\n":
                y += 1
                rows += [""] * (y == len(rows))
            elif plain in ("\r", "\b"):
                x = 0 if plain == "\r" else x - 1
            elif plain:
                rows[y], x = rows[y][:x].ljust(x) + plain + rows[y][x + len(plain) :], x + len(plain)
            elif code in "ACD":
                step = int(count or 1)
                y, x = y - step * (code == "A"), max(x + step * ((code == "C") - (code == "D")), 0)
            elif code in "JK":
                rows[y : None if code == "J" else y + 1] = [rows[y][:x]]
        return "\n".join(row.rstrip() for row in rows).rstrip().split("\n")

    @property
    def is_cooked(self):
        return bool(termios.tcgetattr(self._ours)[3] & termios.ICANON)

    def type(self, keys):
        os.write(self._ours, keys if isinstance(keys, bytes) else keys.encode())

    def shows(self, pattern):
        """Wait until the screen matches."""
        try:
            return until(lambda: re.search(pattern, "\n".join(self.rows)), f"{pattern!r} is shown")
        except AssertionError as error:
            raise AssertionError("\n".join([str(error), *self.rows[-40:]])) from None

    def ended(self):
        until(lambda: self.raw and self.process.poll() is not None, "it ends")
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            if self.process.poll() is None:
                self.process.terminate()  # A killed process would take its coverage with it.
                self.ended()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            os.close(self._ours)
            os.close(self._theirs)
            self.process.wait()


def on_terminal(rig, *answers, words=("run", "Go")):
    """Type each answer when it is asked for; give all that was shown."""
    with Console(rig, LCA, *words) as console:
        for number, answer in enumerate(answers):
            until(lambda n=number: len(re.findall(r"Approve\?|Your answer", console.raw)) > n, "the question is asked")
            console.type(answer)
        console.ended()
        return console.raw
