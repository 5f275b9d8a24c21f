"""The docs of an installed Python or npm package."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.parser import Parser
from pathlib import Path

from lca_core.commands.references import outline
from lca_core.commands.references.kind import Found
from lca_core.commands.references.scope import Scope
from lca_core.commands.references.shelf import Shelf
from lca_core.commands.references.sources import fenced

_PYTHON_NAME = re.compile(r"\w[\w-]*(?:\.[\w-]+)*")
_NPM_NAME = re.compile(r"(?:@\w[\w.-]*/)?\w[\w.-]*")
_LIBRARIES = ("lib/python3*/site-packages", "lib/python3*/dist-packages", "Lib/site-packages", "lib/python3.*")
_LONGEST_NAME = 214


def python(name: str, scope: Scope) -> Found | None:
    """A distribution's description, and the outline of the module of that name."""
    if len(name) > _LONGEST_NAME or not _PYTHON_NAME.fullmatch(name):
        return None
    for folder in _libraries(scope.workspace.root, scope.variables):
        shelf, title, parts = Shelf(folder, scope), name, []
        if about := _metadata(shelf, name):
            message = Parser().parsestr(about)
            title = f"{message['Name']} {message['Version']}"
            parts += [str(message["Summary"] or ""), str(message.get_payload() or message["Description"] or "")]
        if api := outline.of_module(shelf, name.replace("-", "_")):
            parts.append(fenced(f"The interface of {name}:", api, "a.py"))
        if parts:
            return _found(title, parts)
    return None


def _libraries(root: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    """The active environment, the project's own, and then that of the Python on the PATH."""
    prefixes = [Path(active)] if (active := variables.get("VIRTUAL_ENV")) else []
    prefixes += [root / name for name in (".venv", "venv", "env")]
    path = variables.get("PATH", os.defpath)
    if program := shutil.which("python3", path=path) or shutil.which("python", path=path):
        home = Path(variables.get("HOME") or Path.home())
        prefixes += [Path(program).absolute().parents[1], home / ".local", Path(program).resolve().parents[1]]
    prefixes.append(Path(sys.base_prefix))  # The one on the PATH may be a shim, which only running it would explain.
    for prefix in dict.fromkeys([*prefixes, *[Path("/usr/local")] * (Path("/usr") in prefixes)]):
        for pattern in _LIBRARIES:
            yield from sorted(prefix.glob(pattern), reverse=True)


def _metadata(shelf: Shelf, name: str) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[-_.]+", "_", text).lower()

    infos = sorted(shelf.folder.glob("*.dist-info"))
    for info in infos:
        if plain(info.name.partition("-")[0]) == plain(name):
            return shelf.read(info / "METADATA")
    # By the name that it is imported by, such as yaml for PyYAML.
    owners = (info for info in infos if name in shelf.read(info / "top_level.txt").split())
    return next((shelf.read(info / "METADATA") for info in owners), "")


def npm(name: str, scope: Scope) -> Found | None:
    """Its README and type declarations, from where Node would load it for the current file."""
    if len(name) > _LONGEST_NAME or not _NPM_NAME.fullmatch(name):
        return None
    root, current = scope.workspace.root, Path(scope.focus.path)
    for parent in current.parents if current.is_relative_to(root) else (root, *root.parents):
        shelf = Shelf(parent / "node_modules", scope)
        folder = shelf.folder / name
        with suppress(ValueError, AttributeError, RecursionError):
            about = json.loads(shelf.read(folder / "package.json"))
            readme = next((path for path in sorted(folder.iterdir()) if path.stem.lower() == "readme"), folder)
            declared = str(about.get("types") or about.get("typings") or "index.d.ts")
            types = shelf.read(folder / declared) if declared.endswith((".d.ts", ".d.mts", ".d.cts")) else ""
            parts = [str(about.get("description") or ""), shelf.read(readme), types and fenced(declared, types, "a.ts")]
            return _found(f"{name} {about.get('version', '')}".strip(), parts)
    return None


def _found(title: str, parts: list[str]) -> Found:
    text = "\n\n".join(part.strip() for part in parts if part.strip())
    return Found(f"Docs of {title}", text or "It is installed, and comes with no docs.", language="markdown")
