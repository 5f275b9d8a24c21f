"""The start of every script: get onto an isolated, supported Python, and report failures plainly.

This module, `report`, `search` and the scripts themselves must load on Python 3.6.
"""

import os
import sys

from .report import SetupError, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

OLDEST_PYTHON = (3, 11)


def run(main: "Callable[[], int]") -> "NoReturn":
    """Exit with the status of `main`, which may import modules that need Python 3.11."""
    try:
        if sys.version_info < OLDEST_PYTHON:
            become([_newer_python(), "-I", *sys.argv])
        if os.path.basename(os.path.dirname(sys.prefix)) == ".tools" and sys.prefix != sys.base_prefix:
            # One of LCA's own environments is active, and may be about to be rebuilt.
            become([os.path.realpath(sys.executable), "-I", *sys.argv])
        if not sys.flags.isolated:
            # PYTHONPATH may name the current directory, which holds somebody else's code.
            become([sys.executable, "-I", *sys.argv])
        sys.exit(main())
    except SetupError as error:
        say(str(error))
    except OSError as error:
        say(f"Set-up failed: {error}\nCheck that path, its permissions and the free disk space, then try again.")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(1)


def become(command: "list[str]") -> "NoReturn":
    """Hand this process over to `command`, whose program is given by its full path."""
    if sys.platform == "win32":
        # There, exec returns to the shell at once. Ctrl-C reaches the child by itself.
        import signal
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def _newer_python() -> str:
    from .search import on_path, output_of

    probe = f"import sys; print(sys.version_info >= {OLDEST_PYTHON})"
    for name in ["python3", "python", *(f"python3.{minor}" for minor in range(OLDEST_PYTHON[1], 30))]:
        for program in on_path(name):
            if output_of([program, "-I", "-c", probe]) == "True":
                return program
    raise SetupError(
        f"LCA needs Python 3.11 or newer, but {sys.executable} is {sys.version.split()[0]} and PATH has none.\n"
        "Install a newer Python, with pip, then try again."
    )
