"""Each issue is searched for at its own base commit, as `lca search` does it."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path

from lca_core.config.providers import Providers
from lca_core.config.schema import from_flat
from lca_core.index.indexes import Indexes

from .issues import Issue, title_of

_TOP = 5

Ranks = defaultdict[str, list[int]]
"""For each search method, the position of the first right file for each issue, from 0."""


async def report(issues: list[Issue], repos: dict[str, Path], embedding: list[str] | None, scratch: Path) -> None:
    methods = {"words": Providers(from_flat({}), {})}
    if embedding:
        url, model = embedding
        methods["words and vectors"] = Providers(
            from_flat({"providers.embedder.baseUrl": url, "routing.embedding": f"embedder/{model}"}), {}
        )
    all_ranks: Ranks = defaultdict(list)
    for name, source in repos.items():
        ranks = await _rank_issues([issue for issue in issues if issue.repo == name], source, methods, scratch / name)
        _print_ranks(name, ranks)
        for method, positions in ranks.items():
            all_ranks[method] += positions
    _print_ranks("all", all_ranks)


async def _rank_issues(issues: list[Issue], source: Path, methods: dict[str, Providers], root: Path) -> Ranks:
    _git(Path(), "clone", "--shared", "--no-checkout", str(source), str(root)).check_returncode()
    ranks: Ranks = defaultdict(list)
    indexes = Indexes(variables=os.environ)
    # In the order of time, little changes from one to the next.
    for issue in sorted(issues, key=lambda issue: _git(root, "show", "-s", "--format=%ct", issue.commit).stdout):
        if _git(root, "checkout", "--force", issue.commit).returncode:
            print(f"{issue.repo}: left out, since {issue.commit} cannot be checked out")
            continue
        _git(root, "clean", "-fdx")
        for method, providers in methods.items():
            codebase = indexes.get(root, providers)
            await codebase.build()
            for part, query in (("whole text", issue.text), ("title alone", title_of(issue.text))):
                results = await codebase.search(query, _TOP, None)
                if results.notes:
                    raise SystemExit(" ".join(results.notes))
                correct = (position for position, hit in enumerate(results.hits) if hit.path in issue.fixed_files)
                ranks[f"{part}, {method}"].append(next(correct, _TOP))
    await indexes.close()
    return ranks


def _print_ranks(name: str, ranks: Ranks) -> None:
    for method, positions in ranks.items():
        first = positions.count(0) / len(positions)
        top = sum(position < _TOP for position in positions) / len(positions)
        print(f"{name:22} {method:32} {len(positions):4} issues  first {first:6.1%}  top five {top:6.1%}", flush=True)


def _git(root: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True)
