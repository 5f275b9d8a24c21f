"""Each issue is searched for at its own base commit, as `lca search` does it."""

import subprocess
from collections import defaultdict
from pathlib import Path

from lca_core.config.providers import Providers
from lca_core.config.schema import from_flat
from lca_core.index.indexes import Indexes

from .issues import Issue, title_of

_TOP = 5

Ranks = defaultdict[str, list[int]]
"""For each way of searching, the place of the first right file for each issue, from 0."""


async def report(issues: list[Issue], repos: dict[str, Path], embedding: list[str] | None, scratch: Path) -> None:
    ways = {"words": Providers(from_flat({}), {})}
    if embedding:
        url, model = embedding
        ways["words and vectors"] = Providers(
            from_flat({"providers.embedder.baseUrl": url, "routing.embedding": f"embedder/{model}"}), {}
        )
    everywhere: Ranks = defaultdict(list)
    for name, source in repos.items():
        ranks = await _ranks([issue for issue in issues if issue.repo == name], source, ways, scratch / name)
        _show(name, ranks)
        for way, places in ranks.items():
            everywhere[way] += places
    _show("all", everywhere)


async def _ranks(issues: list[Issue], source: Path, ways: dict[str, Providers], root: Path) -> Ranks:
    _git(Path(), "clone", "--shared", "--no-checkout", str(source), str(root)).check_returncode()
    ranks: Ranks = defaultdict(list)
    indexes = Indexes()
    # In the order of time, little changes from one to the next.
    for issue in sorted(issues, key=lambda issue: _git(root, "show", "-s", "--format=%ct", issue.commit).stdout):
        if _git(root, "checkout", "--force", issue.commit).returncode:
            print(f"{issue.repo}: left out, since {issue.commit} cannot be checked out")
            continue
        _git(root, "clean", "-fdx")
        for way, providers in ways.items():
            await (codebase := indexes.of(root, providers)).build()
            for part, query in (("whole text", issue.text), ("title alone", title_of(issue.text))):
                results = await codebase.search(query, _TOP, None)
                if results.notes:
                    raise SystemExit(" ".join(results.notes))
                right = (place for place, hit in enumerate(results.hits) if hit.path in issue.fixed)
                ranks[f"{part}, {way}"].append(next(right, _TOP))
    await indexes.close()
    return ranks


def _show(name: str, ranks: Ranks) -> None:
    for way, places in ranks.items():
        first, top = (sum(place < limit for place in places) / len(places) for limit in (1, _TOP))
        print(f"{name:22} {way:32} {len(places):4} issues  first {first:6.1%}  top five {top:6.1%}", flush=True)


def _git(root: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True)
