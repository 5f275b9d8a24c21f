"""The first words of a command that say what it does, such as `npm test`.

Only known programs have a prefix, so an unknown one that runs its arguments never gets one.
"""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from lca_core.environment.sandbox.policy import checkers, destruction, git, read_only
from lca_core.environment.sandbox.policy.analysis import CommandAnalysis, VisitedCall
from lca_core.environment.sandbox.policy.options import leading_options, names
from lca_core.environment.sandbox.policy.syntax import ProgramCall, Word
from lca_core.environment.sandbox.policy.wrappers import WRAPPERS, RuleTarget

SINGLE_PURPOSE = checkers.CHECKERS | names(
    "autopep8 black clang-format gofmt goimports isort mkdir prettier rustfmt shfmt stylua touch tsc vue-tsc yapf"
)
BUILDS_BY_DEFAULT = names("make gmake ninja")
"""Task runners that need no task."""
RUNNER_OPTIONS = checkers.VALUED | names("-j -k -q -s --quiet --silent --offline")
"""After any other option, the next word may be its value and not the task."""
RUNS_ARGUMENTS = names("c console dlx e env eval exec explore node r repl runner sh shell task tool x")
SCRIPT_TASKS = names("run run-script")
"""The word after one of these says what runs, except in `RUNS_OWN_PROJECT`."""
RUNS_OWN_PROJECT = names("cargo dotnet")
GIT_SUBCOMMANDS = names("add am apply cherry-pick commit merge mv revert switch")
GIT_ACTIONS = {"checkout": names("-b"), "stash": names("apply pop push")}
PROGRAM_FOLDERS = names("bin .bin Scripts")
TASK = re.compile(r"[A-Za-z:][\w:-]*")


def find_prefixes(analysis: CommandAnalysis) -> tuple[str, ...]:
    """Return the prefix of each part of a command line, written as an allow rule. Empty unless every part has one."""
    if destruction.destroyed_paths(analysis) != ():
        return ()
    prefixes = []
    calls = iter(analysis.calls)
    for visited in calls:
        if visited.is_transparent:
            continue
        words = _prefix(visited, calls)
        if not words:
            return ()
        prefixes.append(shlex.join(word.text for word in words))
    return tuple(dict.fromkeys(prefixes))


def _prefix(visited: VisitedCall, following: Iterator[VisitedCall]) -> tuple[Word, ...]:
    """Return the words of a call's prefix, if it has one. A launcher such as `uv run` takes from `following`."""
    call = visited.call
    inner = visited.wrapping.inner
    if not inner:
        length = _prefix_length(visited) if call.words else 0
        return (*call.assignments, *call.words[:length]) if length else ()
    if visited.wrapping.rule_target is not RuleTarget.OUTER:
        return ()
    launched = _prefix(next(following), following)
    return (*call.assignments, *call.words[: inner[0].start], *launched) if launched else ()


def _prefix_length(visited: VisitedCall) -> int:
    call = visited.call
    if visited.wrapping.runs_input:
        return 0
    if visited.wrapping.code:
        runs_script = visited.wrapping.code[0] is call.words[1] and _is_project_script(call.args[0])
        return _with_task(call, 2) if runs_script else 0
    if call.name == "git":
        return _git_length(visited)
    if call.name in destruction.FOLDER_CHANGERS:
        return 2 if len(call.words) == 2 else 0
    if call.name in checkers.TASK_RUNNERS:
        return _task_length(call)
    if call.name in SINGLE_PURPOSE:
        return 0 if call.name == "tox" and not RUNS_ARGUMENTS.isdisjoint(call.args) else 1
    if read_only.call_only_looks(visited):
        can_run_programs = call.name in WRAPPERS or call.args == ("--version",)
        return 0 if can_run_programs else 1
    program = call.words[0].text
    return _with_task(call, 1) if "/" in program and _is_project_script(program) else 0


def _is_project_script(text: str) -> bool:
    """Tell whether a path is in the project, and not among its installed programs."""
    path = PurePosixPath(text)
    return not text.startswith(("-", "/")) and ".." not in path.parts and path.parent.name not in PROGRAM_FOLDERS


def _with_task(call: ProgramCall, length: int) -> int:
    """Extend a script's prefix by a word that looks like a subcommand, as in `python manage.py test`."""
    following = call.words[length].text if length < len(call.words) else ""
    if following in RUNS_ARGUMENTS:
        return 0
    return length + 1 if TASK.fullmatch(following) else length


def _git_length(visited: VisitedCall) -> int:
    call = visited.call
    subcommand, _, args = git.split(call)
    length = git.subcommand_start(call) + 1
    if not subcommand or not git.global_options(call).keys() <= read_only.GIT_HARMLESS:
        return 0
    if subcommand in GIT_SUBCOMMANDS:
        return length
    if subcommand in git.READING_SUBCOMMANDS:
        return length if read_only.call_only_looks(visited) else 0
    return length + 1 if args and args[0] in GIT_ACTIONS.get(subcommand, ()) else 0


def _task_length(call: ProgramCall) -> int:
    options, count = leading_options(call.args, checkers.VALUED | {"-j"})
    if not options.keys() <= RUNNER_OPTIONS:
        return 0
    if count == len(call.args) or "--build" in options:
        return count + 1 if call.name in BUILDS_BY_DEFAULT or "--build" in options else 0
    task, *rest = call.args[count:]
    if task in RUNS_ARGUMENTS or not TASK.fullmatch(task):
        return 0
    if task in SCRIPT_TASKS and call.name not in RUNS_OWN_PROJECT:
        return count + 3 if rest and _is_project_script(rest[0]) else 0
    return count + 2
