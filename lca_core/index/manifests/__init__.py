"""What a project's manifests say it is, and how its tests are run.

The project is untrusted. Nothing in it is executed, and a test command is made of this package's own words.
"""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from lca_core.environment.files.paths import PathGuard
from lca_core.guards.secret_patterns import find_secrets
from lca_core.index.manifests import compiled, javascript, jvm, python, python_tests, scripting, tasks
from lca_core.index.manifests.folder import Folder, Found
from lca_core.index.manifests.frameworks import recognised

__all__ = ["Facts", "read"]

_Reader = Callable[[Folder], Found | None]

# The first test command wins. A package.json beside another manifest is mostly there for the assets, so it is late.
_READERS: tuple[_Reader, ...] = (
    python.read,
    compiled.cargo,
    compiled.go,
    jvm.maven,
    jvm.gradle,
    compiled.dotnet,
    scripting.ruby,
    scripting.php,
    scripting.elixir,
    javascript.deno,
    javascript.node,
    scripting.lua,
    tasks.make,
    tasks.just,
    compiled.cmake,
)
_MAX_DEPENDENCIES = 200
_MAX_NAME = 100
_PACKAGE = r"@?\w[\w.+-]*+(?:/\w[\w.+-]*+)*+"
_COORDINATE = r"\w[\w.-]*+:\w[\w.-]*+"


@dataclass(frozen=True, slots=True)
class Facts:
    languages: tuple[str, ...]
    frameworks: tuple[str, ...]
    dependencies: tuple[str, ...]
    """The names of the direct ones, those needed at run time first."""
    test_command: str
    """For a shell at the project's root. Empty if unknown."""


def read(guard: PathGuard, windows: bool = sys.platform == "win32") -> Facts:
    """Blocks, and never raises. What cannot be read is left out."""
    root = Folder(guard, "", windows)
    found = _survey(root, _READERS)
    command = _first_command(found)
    if not any(each.languages for each in found):
        found += _survey(root, (python_tests.without_manifest,))
        command = _first_command(found)
        for folder in root.parts():
            found += (below := _survey(folder, _READERS))
            command = command or _inside(folder, _first_command(below))
    runtime = (_plausible(each.runtime, each.registry) for each in found)
    dev = (_plausible(each.dev, each.registry) for each in found)
    names = (name for name in _unique(chain(*runtime, *dev)) if not find_secrets(name))
    return Facts(
        languages=_unique(language for each in found for language in each.languages),
        frameworks=_unique(name for each in found for name in recognised(each.registry, [*each.runtime, *each.dev])),
        dependencies=tuple(islice(names, _MAX_DEPENDENCIES)),
        test_command=command,
    )


def _survey(folder: Folder, readers: Iterable[_Reader]) -> list[Found]:
    found = []
    for reader in readers:
        # Known faults are dealt with file by file. An unforeseen one must still not keep a chat from starting.
        with suppress(Exception):
            if result := reader(folder):
                found.append(result)
    return found


def _first_command(found: list[Found]) -> str:
    return next((each.test_command for each in found if each.test_command), "")


def _inside(folder: Folder, command: str) -> str:
    name = f"./{folder.name}" if folder.name.startswith(("-", "+")) else folder.name
    if not command or not name.isprintable():
        return ""
    if not folder.windows:
        return f"cd {shlex.quote(name)} && {command}"
    # The shell may be bash or cmd.exe, which agree only on plain text in double quotes.
    return f'cd "{name}" && {command}' if re.fullmatch(r"[\w ./+-]+", name) else ""


def _plausible(names: Iterable[str], registry: str) -> Iterator[str]:
    shape = re.compile(_COORDINATE if registry == "maven" else _PACKAGE, re.ASCII)
    return (name for name in names if len(name) <= _MAX_NAME and shape.fullmatch(name))


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
