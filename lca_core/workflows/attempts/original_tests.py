"""Which of an attempt's changes are left out when it is checked, since they could make a check pass by themselves."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from lca_core.agent.changed_tests import asks_for_new_tests, could_weaken_tests
from lca_core.environment.changes.generated import is_package_file
from lca_core.environment.layers.staging import StagedChange
from lca_core.index.roles import is_test, role_of
from lca_core.protocol.events import ChangedFile

_WORD = re.compile(r"""[^\s;&|<>()'"=:]+""")
_PATH = r"""['"]?([^\s;&|<>()'"]+)"""
_PROGRAM = re.compile(rf"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*{_PATH}")
_INTERPRETED = re.compile(rf"(?=\b(?:python[\d.]*|(?:ba|z|da)?sh|node|ruby|perl|lua|php|run)(?:\s+-\S+)*\s+{_PATH})")
_NAME_OF_CHECK = re.compile(
    r"(?<![a-z])(?:tests?|checks?|verify|validate|specs?|ci|lint|expected|golden|answers?|snapshots?)(?![a-z])", re.I
)
_PYTHON_MODULE = re.compile(r"\s-\w*m\s*(\w+)")
_LOADED_BY_PYTHON = ("sitecustomize", "usercustomize")
_SCRIPT_FOLDERS = ("scripts", "ci", "bin")
_LIST_OF_PACKAGES = re.compile(
    r"package\.json|pyproject\.toml|setup\.(py|cfg)|requirements.*|go\.mod|.*[-.]lock(\.\w+)?"
)


def find_changed_tests(staged: Mapping[str, StagedChange], command: str, request: str, has_tests: bool) -> list[str]:
    """Return the tests, their settings, their data and their runners that have changed.

    A new test may patch the code, so it is among them, unless it is what the command is to run.
    """
    executed = (*_PROGRAM.findall(command), *_INTERPRETED.findall(command))
    scripts = [script for script in executed if not _is_to_be_fixed(script, request)]
    named = " ".join((*scripts, *filter(_NAME_OF_CHECK.search, _WORD.findall(command))))
    runners = {*_PYTHON_MODULE.findall(command), *_LOADED_BY_PYTHON}
    needs_new_tests = not has_tests or asks_for_new_tests(request)
    changed = []
    for name, (before, after) in staged.items():
        path = PurePosixPath(name)
        if before:
            is_script_or_data = role_of(name) != "source" or path.suffix == ".sh" or path.parts[0] in _SCRIPT_FOLDERS
            is_part_of_check = is_script_or_data and bool(_NAME_OF_CHECK.search(name))
        else:
            is_extra_test = is_test(name) and not (
                needs_new_tests or path.stem in command or (after and after.is_folder)
            )
            is_part_of_check = is_extra_test or path.parts[0].removesuffix(".py") in runners
        file = ChangedFile(path=name, change="edited" if before else "created")
        if is_part_of_check or could_weaken_tests(file, named) or is_package_file(name):
            changed.append(name)
    return sorted(changed)


def changes_dependencies(staged: Iterable[str]) -> bool:
    """Tell whether a file that lists packages has changed, which explains why installed ones were replaced."""
    return any(_LIST_OF_PACKAGES.fullmatch(PurePosixPath(name).name) for name in staged)


def _is_to_be_fixed(script: str, request: str) -> bool:
    """Tell whether the request names a script, other than as what is to pass. The check then only runs the program."""
    name = re.escape(PurePosixPath(script).name)
    is_named = re.search(rf"(?<![\w.-]){name}\b", request)
    is_to_pass = re.search(rf"{name}\W+(?:\w+\W+){{0,2}}(?:pass|succeed|green)", request, re.IGNORECASE)
    return bool(is_named and not is_to_pass)
