"""Find out from a project's manifests what it is, and how its tests are run.

The project is untrusted. Nothing in it is executed, and a test command is made only of this package's own words.
"""

import fnmatch
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from lca_core.environment.files.paths import PathGuard
from lca_core.guards.secret_patterns import find_secrets
from lca_core.index.manifests import markers
from lca_core.index.manifests.folder import ManifestFolder
from lca_core.index.manifests.markers import Marker

_MAX_DEPENDENCIES = 200
_MAX_NAME_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Facts:
    languages: tuple[str, ...]
    frameworks: tuple[str, ...]
    dependencies: tuple[str, ...]
    """The names of the direct ones, those needed at run time first."""
    test_command: str
    """For a shell at the project's root. Empty if unknown."""


def read(guard: PathGuard, windows: bool = sys.platform == "win32") -> Facts:
    """Read the manifests in the root, or else those one level down. Blocks, and never raises."""
    with suppress(Exception):  # An unforeseen fault must not keep a chat from starting.
        return _read_project(ManifestFolder(guard), windows)
    return Facts((), (), (), "")


def _read_project(root: ManifestFolder, windows: bool) -> Facts:
    folders = [root]
    languages = _languages(root)
    command = _test_command(root, windows)
    if not languages:
        if root.files(markers.PYTHON_TESTS) or root.first_label(markers.PYTEST):
            languages.append("Python")
            if not command:
                command = _python_test_command(root, windows)
        for folder in root.subfolders(["*"]):
            folders.append(folder)
            languages += _languages(folder)
            if not command:
                command = _run_in(folder, _test_command(folder, windows), windows)
    dependencies: list[tuple[str, str]] = []
    for table in (markers.DEPENDENCIES, markers.DEV_DEPENDENCIES):
        for folder in folders:
            dependencies += _dependencies(folder, table)
    names = _unique(name for _, name in dependencies)[:_MAX_DEPENDENCIES]
    return Facts(_unique(languages), _unique(_frameworks(dependencies)), names, command)


def _languages(folder: ManifestFolder) -> list[str]:
    languages = []
    for marker in markers.LANGUAGES:
        if folder.find(marker):
            places = product(markers.LANGUAGE_VARIANTS.get(marker.label, ()), _with_members(folder, marker.label))
            variants = [variant.label for variant, member in places if member.find(variant)]
            languages += variants or marker.label.split("/")
    return languages


def _with_members(folder: ManifestFolder, ecosystem: str) -> list[ManifestFolder]:
    """Return the folder, and those that its Cargo workspace or .NET solution names."""
    return [folder, *folder.subfolders(_lookup(markers.MEMBERS, ecosystem, [folder]))]


def _lookup(table: Iterable[Marker], label: str, folders: list[ManifestFolder]) -> list[str]:
    """Return what the markers with this label select in the folders."""
    found = []
    for marker in table:
        if marker.label == label:
            for folder in folders:
                found += folder.find(marker)
    return found


def _dependencies(folder: ManifestFolder, table: Iterable[Marker]) -> Iterator[tuple[str, str]]:
    """Yield the ecosystem and the name of each dependency that the table selects."""
    aliases = dict(markers.ALIASES)
    for entry in folder.find(markers.GRADLE_CATALOG):
        alias, _, name = entry.partition(":")
        aliases["libs." + re.sub("[-_]", ".", alias)] = name
    for marker in table:
        members = _with_members(folder, marker.label)
        excluded = _lookup((*markers.OWN_NAMES, *marker.unless), marker.label, members)
        excluded_names = {_package_name(marker.label, text) for text in excluded}
        for text in _unique(_lookup([marker], marker.label, members)):
            name = _package_name(marker.label, aliases.get(text, text))
            if name and name not in excluded_names:
                yield marker.label, name


def _package_name(ecosystem: str, text: str) -> str:
    """Return the name in a dependency's text, or "" if there is none."""
    match = re.match(markers.PACKAGE_NAMES.get(ecosystem, markers.PLAIN_NAME), text, re.ASCII)
    if not match or len(match[1]) > _MAX_NAME_LENGTH or find_secrets(match[1]):
        return ""
    # PyPI's normal form, so that two spellings make one name.
    return re.sub(r"[-_.]+", "-", match[1]).lower() if ecosystem == "Python" else match[1]


def _frameworks(dependencies: list[tuple[str, str]]) -> Iterator[str]:
    for ecosystem in _unique(ecosystem for ecosystem, _ in dependencies):
        packages = [name.lower() for source, name in dependencies if source == ecosystem]
        for entry in markers.FRAMEWORKS[ecosystem].split(", "):
            framework, _, pattern = entry.partition("=")
            if fnmatch.filter(packages, pattern or framework.lower()):
                yield framework


def _test_command(folder: ManifestFolder, windows: bool) -> str:
    if folder.files(markers.PYTHON_FILES):
        command = _python_test_command(folder, windows)
        if command:
            return command
    return folder.first_label(markers.TEST_COMMANDS).format(
        mvn=_jvm_tool(folder, "mvn", "mvnw.cmd" if windows else "mvnw"),
        gradle=_jvm_tool(folder, "gradle", "gradlew.bat" if windows else "gradlew"),
        bundle="bundle exec " if folder.files("Gemfile") else "",
        **markers.NODE_COMMANDS[_node_package_manager(folder)],
    )


def _node_package_manager(folder: ManifestFolder) -> str:
    for hint in folder.find(markers.PACKAGE_MANAGER) + folder.files("pnpm-lock.yaml yarn.lock bun.lock bun.lockb"):
        for name in markers.NODE_COMMANDS:
            if hint.startswith(name):
                return name
    return "npm"


def _jvm_tool(folder: ManifestFolder, tool: str, wrapper: str) -> str:
    if not folder.files(wrapper):
        return tool
    if wrapper.endswith((".cmd", ".bat")):
        return f'"./{wrapper}"'
    # A wrapper that was committed on Windows, or came in a zip file, cannot be executed.
    return f"./{wrapper}" if os.access(folder.resolve(wrapper), os.X_OK) else f"sh {wrapper}"


def _python_test_command(folder: ManifestFolder, windows: bool) -> str:
    """Return a command that runs Python directly, since uv, Poetry and tox need the network."""
    arguments = folder.first_label(markers.PYTEST + markers.PYTHON_RUNNERS)
    if not arguments:
        return ""
    if arguments == markers.UNITTEST:
        # Discovery enters only packages, so a plain folder has to be named.
        for name in ("tests", "test"):
            if folder.files(f"{name}/test_*.py") and not folder.files(f"{name}/__init__.py"):
                arguments += f" -s {name}"
                break
    scripts = "Scripts" if windows else "bin"
    program = "python.exe" if windows else "python"
    for venv in (".venv", "venv", "../.venv", "../venv"):
        # Only its folder goes through the guard: the program is usually a link that leads out of the project.
        parent = folder.resolve(f"{venv}/{scripts}")
        if parent and os.access(f"{parent}/{program}", os.X_OK):
            # Outside quotes, cmd.exe takes a slash for the start of an option.
            quote = '"' if windows else ""
            return f"{quote}{venv}/{scripts}/{program}{quote} {arguments}"
    return f"python {arguments}" if windows else f"python3 {arguments}"


def _run_in(folder: ManifestFolder, command: str, windows: bool) -> str:
    """Put a `cd` before the command. Return "" if the folder's name cannot be quoted safely."""
    name = f"./{folder.name}" if folder.name.startswith(("-", "+")) else folder.name
    if not command or not name.isprintable():
        return ""
    if windows:  # The shell may be bash or cmd.exe, which agree only on plain text in double quotes.
        return f'cd "{name}" && {command}' if re.fullmatch(r"[\w ./+-]+", name) else ""
    return f"cd {shlex.quote(name)} && {command}"


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
