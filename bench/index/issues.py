"""SWE-bench issues, as the repository aorwall/moatless-tools has them."""

import json
import re
from pathlib import Path
from typing import NamedTuple


class Issue(NamedTuple):
    repo: str
    commit: str
    text: str
    fixed: frozenset[str]
    """The files that the real fix changed."""


def title_of(text: str) -> str:
    return text.strip().partition("\n")[0]


def load(files: list[Path]) -> list[Issue]:
    """One that is in several files counts once."""
    rows = {row["instance_id"]: row for file in files for row in json.loads(file.read_bytes())}
    return [
        Issue(
            row["repo"],
            row["base_commit"],
            row["problem_statement"],
            frozenset(re.findall(r"^diff --git a/(\S+)", row["golden_patch"], re.MULTILINE)),
        )
        for row in rows.values()
    ]
