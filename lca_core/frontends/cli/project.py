"""`lca undo`, `redo`, `checkpoint`, `audit` and `doctor`."""

import asyncio
import sys
from argparse import Namespace
from collections.abc import Callable, Coroutine
from contextlib import suppress

from lca_core.frontends.cli.approver import TerminalEditor
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Style, Terminal
from lca_core.guards.audit import verify
from lca_core.protocol.errors import LcaError
from lca_core.session.timeline import Timeline

_SIGNS: dict[str, tuple[str, Style]] = {
    "start": ("", "bold"),
    "ok": ("  ✓ ", ""),
    "warn": ("  ! ", "yellow"),
    "error": ("  ✗ ", "red"),
}


def undo(options: Namespace) -> int:
    return _go_back(lambda timeline: timeline.undo(options.skip_conflicts))


def redo(options: Namespace) -> int:
    return _go_back(lambda timeline: timeline.redo(options.skip_conflicts))


def checkpoint(options: Namespace) -> int:
    return _go_back(lambda timeline: timeline.checkpoint(options.action, options.name, options.skip_conflicts))


def _go_back(step: Callable[[Timeline], Coroutine[None, None, list[str]]]) -> int:
    out = Terminal(sys.stdout)
    for line in asyncio.run(step(Timeline(working_directory(), TerminalEditor(out)))):
        out.line(line)
    return FINISHED


def audit(_: Namespace) -> int:
    verdict = verify()
    Terminal(sys.stdout).line(str(verdict), "red" if verdict.problem else "")
    return FAILED if verdict.problem else FINISHED


def doctor(_: Namespace) -> int:
    from lca_core.config import layers
    from lca_core.frontends import servers
    from lca_core.frontends.doctor import findings

    out, found = Terminal(sys.stdout), findings(working_directory(), {})
    with suppress(LcaError):  # It is among the findings.
        found += asyncio.run(servers.test(layers.load(working_directory()).providers))
    for finding in found:
        sign, style = _SIGNS[finding["level"]]
        out.line(f"{sign}{finding['text']} {finding.get('hint', '')}".rstrip(), style)
    return FAILED if any(finding["level"] == "error" for finding in found) else FINISHED
