"""`lca team`."""

import argparse
import sys
import time
from itertools import islice

from lca_core.environment.files.paths import PathGuard
from lca_core.frontends.cli import run
from lca_core.frontends.cli.cwd import working_directory
from lca_core.frontends.cli.terminal import FINISHED, Terminal
from lca_core.workflows.teams import files, state

_MAX_LISTED_RUNS = 10
_MAX_TASK_LENGTH = 60


def list_teams(_: argparse.Namespace) -> int:
    out = Terminal(sys.stdout)
    guard = PathGuard(working_directory())
    team_files = files.list_teams(guard)
    width = max(len(file.name) for file in team_files)
    for file in team_files:
        columns = f"{file.name:{width}}  {file.source:8}"
        if file.team:
            description = " ".join(file.team.description.split())
            out.line(f"{columns}  {description}".rstrip())
        elif file.problem:
            out.line(f"{columns}  unusable: {file.problem.message}", "red")
    recent_runs = list(islice(state.project_runs(guard.root), _MAX_LISTED_RUNS))
    if recent_runs:
        out.line("\nRecent runs", "bold")
    for team_run in recent_runs:
        updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(team_run.updated))
        task = " ".join(team_run.task.split())[:_MAX_TASK_LENGTH]
        out.line(f"{team_run.id}  {updated}  {team_run.state:11}  {team_run.team}: {task}")
    return FINISHED


def run_team(options: argparse.Namespace) -> int:
    return run.run_in_chat(options, lambda session: session.start_team(options.name, " ".join(options.task)))


def resume(options: argparse.Namespace) -> int:
    run_id = state.load_run(options.run).id if options.run else ""
    return run.run_in_chat(options, lambda session: session.resume_team(run_id, options.answer))
