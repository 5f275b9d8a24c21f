"""`lca sessions`."""

import argparse
import json
import sys

from lca_core.frontends.cli.terminal import FINISHED, Terminal
from lca_core.storage import sessions


def list_sessions(options: argparse.Namespace) -> int:
    out, found = Terminal(sys.stdout), sessions.list_summaries()
    if options.json:
        out.line(json.dumps([{"id": summary.id, "title": summary.title} for summary in found], indent=2))
        return FINISHED
    width = max((len(summary.id) for summary in found), default=0)
    for summary in found:
        out.line(f"{summary.id:{width}}  {summary.title}")
    return FINISHED
