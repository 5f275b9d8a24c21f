"""Chooses and runs the steps of `scripts/test`."""

import threading
from pathlib import Path

from .environment import ensure_development
from .report import SetupError, say
from .steps import CHECKERS, Step, coverage, install_ahead, pytest


def run(arguments: list[str]) -> int:
    if not arguments:
        # On a new machine the second core installs, while the first builds the environment and checks types.
        threading.Thread(target=install_ahead, daemon=True).start()
        return _run_all(CHECKERS | {"pytest": pytest}, ensure_development())
    python = ensure_development()
    if arguments == ["--lint"]:
        return _run_all(CHECKERS, python)
    if arguments[0] == "--coverage":
        return coverage(python, arguments[1:])
    return pytest(python, arguments)


def _run_all(steps: dict[str, Step], python: Path) -> int:
    failed = [name for name, step in steps.items() if not _passes(name, step, python)]
    say(f"\nFailed: {', '.join(failed)}" if failed else "\nAll passed.")
    return 1 if failed else 0


def _passes(name: str, step: Step, python: Path) -> bool:
    say(f"\n== {name}")
    try:
        return step(python) == 0
    except (SetupError, OSError) as error:
        say(str(error))
        return False
