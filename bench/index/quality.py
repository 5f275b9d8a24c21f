"""Each issue is searched for at its base commit, as `:Lca search` does it."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path

from lca_core.config.providers import Providers
from lca_core.config.schema import from_flat
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes

from .issues import Issue, title_of

_TOP = 5

Ranks = defaultdict[str, list[int]]
"""For each search method, the position of the first right file for each issue, from 0."""


async def report(
    issues: list[Issue], repos: dict[str, Path], embedding: list[str] | None, group_size: int, scratch: Path
) -> None:
    methods = {"words": Providers(from_flat({}), {})}
    if embedding:
        url, model = embedding
        methods["words and vectors"] = Providers(
            from_flat({"providers.embedder.baseUrl": url, "routing.embedding": f"embedder/{model}"}), {}
        )
    all_ranks: Ranks = defaultdict(list)
    for name, source in repos.items():
        root = scratch / name
        _git(Path(), "clone", "--shared", "--no-checkout", str(source), str(root)).check_returncode()
        ordered = _oldest_first([issue for issue in issues if issue.repo == name], root)
        groups = [ordered[start : start + group_size] for start in range(0, len(ordered), group_size)]
        ranks = await _rank_issues(groups, methods, root)
        _print_ranks(name, ranks)
        for method, positions in ranks.items():
            all_ranks[method] += positions
    _print_ranks("all", all_ranks)


def _oldest_first(issues: list[Issue], root: Path) -> list[Issue]:
    """Sort the issues so that little changes from one to the next. Drop those whose commits the clone lacks."""
    times = {}
    for issue in issues:
        shown = _git(root, "show", "-s", "--format=%ct", issue.commit)
        if shown.returncode:
            print(f"{issue.repo}: left out, since the clone lacks {issue.commit}")
        else:
            times[issue] = int(shown.stdout)
    return sorted(times, key=times.__getitem__)


async def _rank_issues(groups: list[list[Issue]], methods: dict[str, Providers], root: Path) -> Ranks:
    """Search for the issues of each group at the commit of its first."""
    ranks: Ranks = defaultdict(list)
    # With a listener the index watches the folder, and need not list all of it for each search.
    indexes = Indexes(lambda _: None, variables=os.environ)
    for group in groups:
        if _git(root, "checkout", "--force", group[0].commit).returncode:
            print(f"{group[0].repo}: left out, since {group[0].commit} cannot be checked out")
            continue
        answerable = [issue for issue in group if any((root / path).exists() for path in issue.fixed_files)]
        for method, providers in methods.items():
            codebase = indexes.get(root, providers)
            if providers.settings.routing.embedding:
                await codebase.build()
            for issue in answerable:
                for part, query in (("whole text", issue.text), ("title alone", title_of(issue.text))):
                    ranks[f"{part}, {method}"].append(await _position(codebase, query, issue.fixed_files))
    await indexes.close()
    return ranks


async def _position(codebase: Codebase, query: str, right_files: frozenset[str]) -> int:
    results = await codebase.search(query, _TOP, None)
    if results.notes:
        raise SystemExit(" ".join(results.notes))
    return next((position for position, hit in enumerate(results.hits) if hit.path in right_files), _TOP)


def _print_ranks(name: str, ranks: Ranks) -> None:
    for method, positions in ranks.items():
        first = positions.count(0) / len(positions)
        top = sum(position < _TOP for position in positions) / len(positions)
        print(f"{name:22} {method:32} {len(positions):4} issues  first {first:6.1%}  top five {top:6.1%}", flush=True)


def _git(root: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True)
