"""`lca sessions`."""

import argparse
import json
import sys

from lca_core.frontends.cli.terminal import FINISHED, Terminal
from lca_core.storage import sessions


def list_sessions(options: argparse.Namespace) -> int:
    out = Terminal(sys.stdout)
    summaries = sessions.list_summaries()
    if options.json:
        out.line(json.dumps([{"id": summary.id, "title": summary.title} for summary in summaries], indent=2))
        return FINISHED
    width = max((len(summary.id) for summary in summaries), default=0)
    for summary in summaries:
        out.line(f"{summary.id:{width}}  {summary.title}")
    return FINISHED
