"""`lca completion`."""

import argparse
import sys

import shtab

from lca_core.agent.modes import MODES
from lca_core.frontends.cli.arguments import build_parser
from lca_core.frontends.cli.terminal import FINISHED, Terminal


def script(options: argparse.Namespace) -> int:
    parser, _ = build_parser()
    _add_hints(parser)
    Terminal(sys.stdout).line(shtab.complete(parser, options.shell))
    return FINISHED


def _add_hints(parser: argparse.ArgumentParser) -> None:
    """Add what to complete for modes and files. In the parser itself, every run would have to load that."""
    for action in parser._actions:
        if action.dest == "mode":
            action.choices = list(MODES)
        elif action.metavar == "FILE":
            vars(action)["complete"] = shtab.FILE
        elif isinstance(action.choices, dict):
            for subparser in action.choices.values():
                _add_hints(subparser)
