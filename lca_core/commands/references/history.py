"""@Git and @GitBlame."""

import re
import time
from collections import defaultdict

from lca_core.commands.references import changes, sources
from lca_core.commands.references.git import Repository
from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.protocol.errors import UsageError
from lca_core.protocol.text import counted

_MOST_STATUS = 200
_RUN = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+) (\d+)")


async def _git(_: str, scope: Scope) -> Found:
    guard = scope.workspace.guard
    repository = await Repository.at(guard.root, scope.variables)
    branch, *changed = await changes.status(repository, guard)
    more = [f"[Cut: {len(changed) - _MOST_STATUS:,} more]"] * (len(changed) > _MOST_STATUS)
    log = await repository.text(
        "log", "-10", "--date=short", "--format=%h %ad %an: %s", "--ignore-missing", "HEAD", "--"
    )
    sections = {
        "Status": "\n".join([branch, *changed[:_MOST_STATUS], *more]),
        "Recent commits": log.rstrip(),
        "Staged": await changes.diff(guard, scope.redactor, staged=True, variables=scope.variables),
        "Not staged": await changes.diff(guard, scope.redactor, staged=False, variables=scope.variables),
    }
    text = "\n\n".join(f"# {name}\n{body or '(none)'}" for name, body in sections.items())
    return Found("Git", text, counted(len(changed), "changed file") + ", cut" * bool(more), "diff")


async def _blame(argument: str, scope: Scope) -> Found:
    name, span = sources.path_and_range(argument, scope)
    if scope.workspace.guard.resolve(name).is_dir():
        raise UsageError(f"{name} is a folder.", "Name a file in it.")
    source = await sources.read(name, scope)
    (first, last), lines = source.within(span or (1, None)), source.lines
    repository = await Repository.at(scope.workspace.root, scope.variables)
    arguments = ("--incremental", f"-L{first},{last}", "--contents", "-", "--", str(source.path))
    output = await repository.data("blame", *arguments, given=source.data)
    commits: dict[str, dict[str, str]] = defaultdict(dict)
    runs: list[tuple[int, int, str]] = []
    for line in output.decode(errors="replace").split("\n"):
        if run := _RUN.fullmatch(line):
            runs.append((int(run[2]), int(run[3]), run[1]))
        elif runs:
            key, _, value = line.partition(" ")
            commits[runs[-1][2]][key] = value
    text = []
    for start, count, commit in sorted(runs):
        text.append(_described(commit, commits[commit]))
        text += [f"{number:>5}  {line}" for number, line in enumerate(lines[start - 1 : start - 1 + count], start)]
    where = sources.located(source.name, first, last) if span else source.name
    summary = f"{counted(last - first + 1, 'line')}, {counted(sum(bool(c.strip('0')) for c in commits), 'commit')}"
    return Found(f"Blame of {where}", "\n".join(text), summary)


def _described(commit: str, facts: dict[str, str]) -> str:
    if not commit.strip("0"):
        return "Not committed yet"
    seconds = facts.get("author-time", "")
    day = time.strftime("%Y-%m-%d", time.gmtime(int(seconds))) if re.fullmatch("[0-9]{1,10}", seconds) else "undated"
    return f"{commit[:8]} {day} {facts.get('author', '')}: {facts.get('summary', '')}"


GIT = Kind("Git", "", "Status, diff and recent commits", _git)
BLAME = Kind("GitBlame", "path[:from-to]", "Who last changed each line", _blame, "files")
