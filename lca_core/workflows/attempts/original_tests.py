"""Which of an attempt's changes are left out when it is checked, since they could make a check pass by themselves."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from lca_core.agent.changed_tests import could_weaken_tests
from lca_core.environment.changes.generated import is_package_file
from lca_core.environment.layers.staging import StagedChange
from lca_core.index.roles import is_test, role_of
from lca_core.protocol.events import ChangedFile

_WORD = re.compile(r"""[^\s;&|<>()'"=:]+""")
_SCRIPT = re.compile(
    r"""(?:(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*|\b(?:python[\d.]*|(?:ba|z|da)?sh|node|ruby|perl|lua|php|run)(?:\s+-\S+)*\s+)"""
    r"""['"]?([^\s;&|<>()'"]+\.\w+)"""
)
_PYTHON_MODULE = re.compile(r"\s-\w*m\s*(\w+)")
_LOADED_BY_PYTHON = ("sitecustomize", "usercustomize")


def find_changed_tests(staged: Mapping[str, StagedChange], command: str) -> list[str]:
    """Return the tests, their settings and their runners that have changed. A new test is not among them."""
    scripts = _SCRIPT.findall(command)
    data_files = [word for word in _WORD.findall(command) if role_of(word) != "source"]
    named = " ".join((*scripts, *data_files))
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
