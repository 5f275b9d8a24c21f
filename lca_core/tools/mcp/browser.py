"""Opening a page in the user's browser."""

import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lca_core.protocol.editor import SOCKET_VARIABLES

_SCRIPT = "import sys, webbrowser; webbrowser.open(sys.stdin.read())"
# With TERM, Python would also try browsers for the terminal.
_WITHHELD_VARIABLES = (*SOCKET_VARIABLES, "TERM")


def open_in_browser(url: str, variables: Mapping[str, str]) -> None:
    """Try to open `url`, and return at once. There may be no browser, so show the address too.

    A process of its own does it, because a browser may block, or print into the channel to the editor.
    """
    passed = {name: value for name, value in variables.items() if name not in _WITHHELD_VARIABLES}

    def run() -> None:
        with suppress(OSError):
            subprocess.run(
                [sys.executable, "-I", "-X", "utf8", "-c", _SCRIPT],
                input=url.encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=Path.home(),
                env=passed,
                start_new_session=True,
                check=False,
            )

    threading.Thread(target=run, daemon=True).start()
