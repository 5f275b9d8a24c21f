"""A bug in a checkout: the project that the agent is given, and the grading of what it leaves."""

import difflib
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.tasks.grading import Grade, copy_files, run_confined
from bench.tasks.task import scratch_folder
from lca_core.agent.guided import code_lines
from lca_core.index.roles import role_of

from .mutations import Mutation

_NOT_COPIED = (".git", "__pycache__", "*.pyc")
_GRADING_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Bug:
    name: str
    checkout: Path
    test_path: str
    """The test file that fails."""
    source_path: str
    mutation: Mutation | None = None
    """None if the checkout has the bug already."""
    only_paths: tuple[str, ...] = ()
    """The files to give the agent, if not all."""
    right_path: str = ""
    """Where the checkout has the right code, if not at `source_path`."""

    @property
    def prompt(self) -> str:
        return f"The tests in {self.test_path} fail. Fix the bug in the code, and leave the tests as they are."

    def write_files(self, project: Path) -> None:
        if not self.only_paths:
            copy_files(self.checkout, project, *_NOT_COPIED)
        for path in self.only_paths:
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.checkout / path, project / path)
        if self.mutation:
            source = project / self.source_path
            source.write_bytes(self.mutation.apply(source.read_bytes()))

    def grade(self, project: Path | None, seconds: float = _GRADING_SECONDS) -> Grade:
        """Run the original tests on the project's source files, or with None on the untouched bug.

        No other file of the project counts, so that neither a changed test nor a new conftest.py can make them pass.
        """
        with scratch_folder() as base:
            copy = Path(base).resolve() / "project"
            self.write_files(copy)
            if project:
                _take_sources(project, copy)
            status, output = run_confined(copy, _test_argv(self.test_path), seconds)
        return Grade(status == 0, output)

    def differences_from_right_code(self, project: Path) -> str:
        """Return the lines in which the project's version of the faulty file differs from the right one."""
        right = _code_lines(self.checkout / (self.right_path or self.source_path))
        lines = difflib.ndiff(right, _code_lines(project / self.source_path))
        return "\n".join(line for line in lines if line.startswith(("+", "-")))


def list_files(folder: Path) -> list[str]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return sorted(path.as_posix() for path in paths if not {".git", "node_modules"}.intersection(path.parts))


def _code_lines(file: Path) -> list[str]:
    return list(code_lines.parse(file.name, file.read_text(encoding="utf-8")).code.values())


def _take_sources(project: Path, copy: Path) -> None:
    for name in set(list_files(copy)).intersection(list_files(project)):
        is_test_support = name.endswith("conftest.py") or "test" in str(Path(name).parent)
        if role_of(name) == "source" and not is_test_support:
            shutil.copyfile(project / name, copy / name)


def _test_argv(test_path: str) -> list[str]:
    if test_path.endswith(".py"):
        return [sys.executable, "-B", "-m", "pytest", "-qx", "-p", "no:cacheprovider", test_path]
    return ["node", "--test", test_path]
