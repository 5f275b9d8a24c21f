"""Which of an attempt's changes are left out when it is checked, since they could make a check pass by themselves."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from lca_core.agent.changed_tests import could_weaken_tests
from lca_core.environment.changes.generated import is_package_file
from lca_core.environment.layers.staging import StagedChange
from lca_core.index.roles import is_test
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


def find_changed_tests(staged: Mapping[str, StagedChange], command: str, request: str) -> list[str]:
    """Return the tests, their settings and their runners that have changed. A new test is not among them."""
    executed = (*_PROGRAM.findall(command), *_INTERPRETED.findall(command))
    scripts = [script for script in executed if not _is_to_be_fixed(script, request)]
    named = " ".join((*scripts, *filter(_NAME_OF_CHECK.search, _WORD.findall(command))))
    runners = {*_PYTHON_MODULE.findall(command), *_LOADED_BY_PYTHON}
    changed = []
    for name, (before, _) in staged.items():
        path = PurePosixPath(name)
        file = ChangedFile(path=name, change="edited" if before else "created")
        hides_runner = not before and path.parts[0].removesuffix(".py") in runners
        is_loaded_first = path.name == "__init__.py" and is_test(name)
        if could_weaken_tests(file, named) or is_package_file(name) or hides_runner or is_loaded_first:
            changed.append(name)
    return sorted(changed)


def _is_to_be_fixed(script: str, request: str) -> bool:
    """Tell whether the request names a script, other than as what is to pass. The check then only runs the program."""
    name = re.escape(PurePosixPath(script).name)
    is_named = re.search(rf"(?<![\w.-]){name}\b", request)
    is_to_pass = re.search(rf"{name}\W+(?:\w+\W+){{0,2}}(?:pass|succeed|green)", request, re.IGNORECASE)
    return bool(is_named and not is_to_pass)
