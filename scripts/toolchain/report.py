"""What set-up tells the user. All of it goes to standard error: standard output is the caller's."""

import sys


class SetupError(Exception):
    """A failure that the user can act on. The message gives the cause, then the next step."""


def print_status(message: str) -> None:
    # One write, so that the lines of several threads do not mix.
    sys.stderr.write(message + "\n")
    sys.stderr.flush()
