"""Giving one task to a harness in a scratch folder, and grading what it leaves."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from . import bare_harness, lca_harness
from .grading import Grade, copy_files
from .task import Attempt, RunConfig, scratch_folder

HARNESSES = {"lca": lca_harness.attempt, "bare": bare_harness.attempt}


class Assignment(Protocol):
    @property
    def prompt(self) -> str: ...

    def write_files(self, project: Path, /) -> None: ...


class Run(NamedTuple):
    grade: Grade
    seconds: float
    attempt: Attempt


def run(task: Assignment, grade: Callable[[Path], Grade], harness: str, config: RunConfig, kept: Path | None) -> Run:
    """`kept` is a folder that gets the project and the records."""
    with scratch_folder() as base:
        project = Path(base).resolve() / "home" / "project"
        records = Path(base, "records")
        task.write_files(project)
        records.mkdir()
        began = time.monotonic()
        attempt = HARNESSES[harness](task.prompt, project, config, records)
        seconds = time.monotonic() - began
        result = grade(project)
        if kept:
            (records / "grade.txt").write_text(result.output, encoding="utf-8")
            copy_files(records, kept)
            copy_files(project, kept / "project")
    return Run(result, seconds, attempt)
