"""Give Ollama a network of its own, so that it reaches nothing and only the gateway reaches it."""

import sys
from pathlib import Path

from lca_core.environment.sandbox.backends import bubblewrap_program
from lca_core.llm.local import child

_BUBBLEWRAP_OPTIONS = ("--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "--")


def find_wrapper() -> list[str] | None:
    """Return the start of a command that runs the rest in a new network namespace. Return None if none works here."""
    if sys.platform != "linux":
        return None
    wrappers = [[sys.executable, "-I", str(Path(__file__).with_name("private_network.py"))]]
    # AppArmor may allow namespaces only to bubblewrap.
    for program in ("/usr/bin/bwrap", bubblewrap_program.installed_program()):
        wrappers.append([str(program), *_BUBBLEWRAP_OPTIONS])
    return next((wrapper for wrapper in wrappers if child.output_of([*wrapper, "/bin/sh", "-c", "echo works"])), None)
