"""SWE-bench issues, as the repository aorwall/moatless-tools has them."""

import json
import re
from pathlib import Path
from typing import NamedTuple


class Issue(NamedTuple):
    repo: str
    commit: str
    text: str
    fixed_files: frozenset[str]
    """The files that the real fix changed."""


def title_of(text: str) -> str:
    return text.strip().partition("\n")[0]


def load(files: list[Path]) -> list[Issue]:
    """Read the issues. One that is in several files counts once."""
    issues = {}
    for file in files:
        for row in json.loads(file.read_bytes()):
            changed = frozenset(re.findall(r"^diff --git a/(\S+)", row["golden_patch"], re.MULTILINE))
            issues[row["instance_id"]] = Issue(row["repo"], row["base_commit"], row["problem_statement"], changed)
    return list(issues.values())
