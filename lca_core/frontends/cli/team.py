"""`lca team`."""

import argparse
import sys
import time
from itertools import islice

from lca_core.environment.files.paths import PathGuard
from lca_core.frontends.cli import run
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.terminal import FINISHED, Terminal
from lca_core.workflows.teams import files, state

_RECENT = 10


def list_teams(_: argparse.Namespace) -> int:
    out, guard = Terminal(sys.stdout), PathGuard(working_directory())
    teams = files.list_teams(guard)
    width = max(len(file.name) for file in teams)
    for file in teams:
        about = (
            " ".join(file.team.description.split())
            if file.team
            else f"unusable: {file.problem and file.problem.message}"
        )
        out.line(f"{file.name:{width}}  {file.source:8}  {about}".rstrip(), "" if file.team else "red")
    if runs := list(islice(state.project_runs(guard.root), _RECENT)):
        out.line("\nRecent runs", "bold")
    for each in runs:
        when, task = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.updated)), " ".join(each.task.split())
        out.line(f"{each.id}  {when}  {each.state:11}  {each.team}: {task[:60]}")
    return FINISHED


def run_team(options: argparse.Namespace) -> int:
    return run.run_in_new_chat(options, lambda session: session.start_team(options.name, " ".join(options.task)))


def resume(options: argparse.Namespace) -> int:
    run_id = state.load_run(options.run).id if options.run else ""
    return run.run_in_new_chat(options, lambda session: session.resume_team(run_id, options.answer))
