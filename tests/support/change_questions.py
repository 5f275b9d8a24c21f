"""Puts questions about a command's changes to a real front end, in any shape, with no command being run.

Run as `change_questions.py SCRIPT ARGUMENT...`, it runs LCA's script with one more tool, which asks and tells the model
the decisions.
"""

import asyncio
import json
import runpy
import shlex
import sys
from dataclasses import asdict

from lca_core.protocol.editor import Approval, Diff
from lca_core.protocol.events import ToolOutput
from lca_core.session import builder, session
from lca_core.tools.tool import Arguments, Tool, ToolOutcome

TITLE = "Keep what the command changed"
COMMAND = "npm run generate"
OUTPUT = "generating\nwrote 3 files\n"
SUMMARY = "node_modules: 1,204 files\ncommit 9f29005 on main"
OFFER = {"always": "`npm run generate` commands", "for_project": True}
JOINED = {"detail": f"a.txt\n@@ -1 +1 @@\n-old\n+new\n\n{SUMMARY}", "detail_is_diff": True}


class Asking(Arguments):
    questions: str
    output: str
    ok: bool


def file(path, before, after, **fields):
    """The question about one file. It is deleted if `after` is None."""
    diff = {"path": path, "before": before, "after": after or "", "deleted": after is None}
    return {"detail": COMMAND, "diff": diff, **fields}


def asking(*questions, output=OUTPUT, ok=True):
    """The model's reply that leads to these questions."""
    from tests.support.model_server import call

    return call("ask_about_changes", questions=json.dumps(questions), output=output, ok=ok)


def decisions(rig):
    return json.loads(rig.model.requests[-1].results[-1])


def install(rig):
    """Give the tool to the processes that the rig starts from now on."""
    python = rig.outside / "python"
    python.write_text(f'#!/bin/sh\nshift\nexec {shlex.join([sys.executable, "-I", __file__])} "$@"\n')
    python.chmod(0o755)
    rig.python = str(python)
    rig.command = [sys.executable, "-I", __file__, "lca_core"]


def build_chat(*arguments):
    parts = builder.build_chat(*arguments)

    async def ask(given, context):
        card = context.call_id
        context.emit(ToolOutput(card, given.output))
        waiting = []
        for number, fields in enumerate(json.loads(given.questions), 1):
            diff = Diff(**fields.pop("diff")) if "diff" in fields else None
            own_id = f"{card}/{number}" if number > 1 else card
            approval = Approval(own_id, "command", TITLE, diff=diff, changes_of=card, command=COMMAND, **fields)
            waiting.append(parts.runtime.approvals.ask_user(approval))
        answers = await asyncio.gather(*waiting)
        return ToolOutcome(json.dumps([asdict(each) for each in answers]), "decided", given.output, ok=given.ok)

    parts.tools.add(Tool("ask_about_changes", "Ask.", "read", Asking, lambda _: f"Run {COMMAND}", ask))
    return parts


if __name__ == "__main__":
    session.build_chat = build_chat
    del sys.argv[0]
    run = runpy.run_module if sys.argv[0] == "lca_core" else runpy.run_path
    run(sys.argv[0], run_name="__main__")
