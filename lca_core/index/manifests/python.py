"""Python's manifests."""

import re
from collections.abc import Iterable, Iterator

from lca_core.guards.secret_patterns import find_secrets
from lca_core.index.manifests import python_tests
from lca_core.index.manifests.folder import Folder, Found
from lca_core.index.manifests.formats import at, parse_ini, parse_toml, string, strings, table

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "tox.ini", "pytest.ini", "manage.py")
_RUNTIME_LISTS = frozenset(("", "base", "common", "main", "prod", "production", "runtime"))
_REQUIREMENT = r"\s*+([A-Za-z0-9][\w.-]*+)\s*+(?:$|[\[(<>=!~;#\\]|@\s*+[a-z+]++:)"
_ARCHIVES = (".whl", ".zip", ".tar.gz")


def read(folder: Folder) -> Found | None:
    lists = folder.matching("requirements", ".txt") + folder.matching("", ("-requirements.txt", "_requirements.txt"))
    if folder.has_folder("requirements"):
        lists += [f"requirements/{name}" for name in folder.child("requirements").matching("", ".txt")]
    if not lists and not folder.has(*_MANIFESTS):
        return None
    pyproject, pipfile = parse_toml(folder.text("pyproject.toml")), parse_toml(folder.text("Pipfile"))
    setup, tox = parse_ini(folder.text("setup.cfg")), parse_ini(folder.text("tox.ini"))
    poetry = at(pyproject, "tool", "poetry")
    runtime = [
        *strings(pyproject, "project", "dependencies"),
        *table(poetry, "dependencies"),
        *strings(setup, "options", "install_requires"),
        *table(pipfile, "packages"),
    ]
    dev = [
        *_grouped(table(pyproject, "dependency-groups")),
        *_grouped(table(pyproject, "project", "optional-dependencies")),
        *strings(pyproject, "tool", "uv", "dev-dependencies"),
        *_grouped(table(pyproject, "tool", "pdm", "dev-dependencies")),
        *table(poetry, "dev-dependencies"),
        *(name for group in table(poetry, "group").values() for name in table(group, "dependencies")),
        *strings(setup, "options", "tests_require"),
        *_grouped(table(setup, "options.extras_require")),
        *table(pipfile, "dev-packages"),
    ]
    if source := folder.text("setup.py"):
        from lca_core.index.manifests.setup_script import requirements

        needed, optional = requirements(source)
        runtime += needed
        dev += optional
    for name in lists:
        purpose = name.removesuffix(".txt").replace("requirements", "").strip("-_./")
        (runtime if purpose in _RUNTIME_LISTS else dev).extend(folder.text(name).split("\n"))
    dev += strings(tox, "testenv", "deps")
    # An extra often names other extras of the project itself.
    unwanted = {"python", *_names([string(pyproject, "project", "name")])}
    runtime, dev = ([name for name in _names(lines) if name not in unwanted] for lines in (runtime, dev))
    uses_pytest = (
        at(pyproject, "tool", "pytest") is not None
        or "tool:pytest" in setup
        or "pytest" in tox
        or any("pytest" in line for line in strings(tox, "testenv", "commands"))
        or any(name.partition("-")[0] == "pytest" for name in runtime + dev)
    )
    return Found(("Python",), "pypi", runtime, dev, python_tests.command(folder, uses_pytest))


def _grouped(groups: dict[str, object]) -> list[str]:
    return [line for group in groups.values() for line in strings(group)]


def _names(requirements: Iterable[str]) -> Iterator[str]:
    """In PyPI's normal form, so that two spellings make one name."""
    for line in requirements:
        match = re.match(_REQUIREMENT, line) or re.match(r"[^#]++(?<=\S)#egg=([A-Za-z0-9][\w.-]*+)", line)
        # Once respelled, a token would no longer be known for one.
        if match and not match[1].endswith(_ARCHIVES) and not find_secrets(match[1]):
            yield re.sub(r"[-_.]+", "-", match[1]).lower()
