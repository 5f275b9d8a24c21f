"""Where a module that a command could not import is linked from, as by `pip install -e` or `npm link`."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from lca_core.environment.sandbox.stores.locations import read_text
from lca_core.environment.sandbox.toolchains import PROJECT_ENVIRONMENTS

_MISSING_IN_PYTHON = re.compile(r"No module named '?(\w+)")
_MISSING_IN_NODE = re.compile(
    r"""(?:find (?:module|package)|resolve(?: import)?) ['"]((?:@[\w.-]+/)?\w[\w.-]*)""", re.IGNORECASE
)


def linked_packages(output: str, root: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    """Yield paths that exist outside the sandbox. The errors of Python and Node name only the module."""
    for name in set(_MISSING_IN_NODE.findall(output)):
        places = (folder / "node_modules" / name for folder in (root, *root.parents))
        yield from filter(os.path.islink, places)
    modules = set(_MISSING_IN_PYTHON.findall(output))
    if not modules:
        return
    active = (variables.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    for environment in (*PROJECT_ENVIRONMENTS, *filter(None, active)):
        for packages in (root / environment).glob("lib/python*/site-packages"):
            for module in modules:
                yield from filter(os.path.exists, _editable_places(packages, module))


def _editable_places(packages: Path, module: str) -> Iterator[Path]:
    for file in packages.glob("*.pth"):
        for line in filter(os.path.isabs, read_text(file).splitlines()):
            if os.path.exists(f"{line}/{module}") or os.path.exists(f"{line}/{module}.py"):
                yield Path(line)
    for file in packages.glob("__editable__*_finder.py"):  # Those of setuptools.
        for name in re.findall(rf"'{module}': '(/[^']+)'", read_text(file)):
            yield from (Path(name), Path(f"{name}.py"))
