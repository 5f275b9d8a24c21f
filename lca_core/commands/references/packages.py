"""Reading the docs of an installed Python or npm package. The functions here block."""

import ast
import json
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.parser import Parser
from pathlib import Path

from lca_core.commands.references.kind import ReferenceContent
from lca_core.commands.references.scope import ReferenceScope
from lca_core.commands.references.sources import code_block
from lca_core.environment.files.text import decode_file

_MAX_FILE_BYTES = 4 * 1024 * 1024
_MAX_NAME_LENGTH = 214
_MAX_FOLLOWED_IMPORTS = 40
_PYTHON_NAME = re.compile(r"\w[\w-]*(?:\.[\w-]+)*")
_NPM_NAME = re.compile(r"(?:@\w[\w.-]*/)?\w[\w.-]*")
_LIBRARY_GLOBS = ("lib/python3*/site-packages", "lib/python3*/dist-packages", "Lib/site-packages", "lib/python3.*")

_DefinitionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True, slots=True)
class PackageDir:
    """A folder of installed packages or help files. It may lie outside the project."""

    folder: Path
    scope: ReferenceScope

    def read(self, path: Path) -> str:
        """Return the text of a file, which is not redacted.

        It is empty if the file is missing or hidden, or if a link in the project leads out of the project.
        """
        guard = self.scope.workspace.guard
        with suppress(OSError, ValueError):
            boundary = guard.root if self.folder.is_relative_to(guard.root) else os.path.realpath(self.folder)
            real = Path(os.path.realpath(path))
            if not real.is_relative_to(boundary) or guard.is_private(real):
                return ""
            if not real.is_file() or real.stat().st_size > _MAX_FILE_BYTES:
                return ""
            file = decode_file(real, real.read_bytes())
            if file:
                self.scope.redactor.learn_file(real.name, file.plain)
                return file.plain
        return ""


def find_npm_docs(name: str, scope: ReferenceScope) -> ReferenceContent | None:
    """Return a package's README and type declarations, from where Node would load it for the current file."""
    if len(name) > _MAX_NAME_LENGTH or not _NPM_NAME.fullmatch(name):
        return None
    root = scope.workspace.root
    current_file = Path(scope.focus.path)
    parents = current_file.parents if current_file.is_relative_to(root) else (root, *root.parents)
    for parent in parents:
        # These mean that package.json is missing, or is not a JSON object.
        with suppress(ValueError, AttributeError, RecursionError):
            return _read_npm_package(PackageDir(parent / "node_modules", scope), name)
    return None


def _read_npm_package(node_modules: PackageDir, name: str) -> ReferenceContent:
    folder = node_modules.folder / name
    manifest = json.loads(node_modules.read(folder / "package.json"))
    readmes = [path for path in sorted(folder.iterdir()) if path.stem.lower() == "readme"]
    parts = [str(manifest.get("description") or "")]
    if readmes:
        parts.append(node_modules.read(readmes[0]))
    types_name = str(manifest.get("types") or manifest.get("typings") or "index.d.ts")
    if types_name.endswith((".d.ts", ".d.mts", ".d.cts")):
        types = node_modules.read(folder / types_name)
        if types:
            parts.append(code_block(types_name, types, "typescript"))
    return _docs_content(f"{name} {manifest.get('version', '')}".strip(), parts)


def find_python_docs(name: str, scope: ReferenceScope) -> ReferenceContent | None:
    """Return a distribution's description, and the outline of the module of that name."""
    if len(name) > _MAX_NAME_LENGTH or not _PYTHON_NAME.fullmatch(name):
        return None
    for folder in _python_libraries(scope.workspace.root, scope.variables):
        library = PackageDir(folder, scope)
        title = name
        parts = []
        metadata_text = _read_metadata(library, name)
        if metadata_text:
            metadata = Parser().parsestr(metadata_text)
            title = f"{metadata['Name']} {metadata['Version']}"
            parts.append(str(metadata["Summary"] or ""))
            parts.append(str(metadata.get_payload() or metadata["Description"] or ""))
        outline = _outline(library, name.replace("-", "_"))
        if outline:
            parts.append(code_block(f"The interface of {name}:", outline, "python"))
        if parts:
            return _docs_content(title, parts)
    return None


def _docs_content(title: str, parts: list[str]) -> ReferenceContent:
    text = "\n\n".join(part.strip() for part in parts if part.strip())
    return ReferenceContent(f"Docs of {title}", text or "It is installed, and comes with no docs.", language="markdown")


def _python_libraries(root: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    """Yield the library folders of the active environment, of the project's, and then of the Python on the PATH."""
    prefixes = []
    if variables.get("VIRTUAL_ENV"):
        prefixes.append(Path(variables["VIRTUAL_ENV"]))
    prefixes += [root / name for name in (".venv", "venv", "env")]
    search_path = variables.get("PATH", os.defpath)
    python = shutil.which("python3", path=search_path) or shutil.which("python", path=search_path)
    if python:
        home = Path(variables.get("HOME") or Path.home())
        prefixes += [Path(python).absolute().parents[1], home / ".local", Path(python).resolve().parents[1]]
    prefixes.append(Path(sys.base_prefix))  # The one on the PATH may be a shim, which only running it would explain.
    if Path("/usr") in prefixes:
        prefixes.append(Path("/usr/local"))
    for prefix in dict.fromkeys(prefixes):
        for pattern in _LIBRARY_GLOBS:
            yield from sorted(prefix.glob(pattern), reverse=True)


def _read_metadata(library: PackageDir, name: str) -> str:
    dist_infos = sorted(library.folder.glob("*.dist-info"))
    for dist_info in dist_infos:
        if _normalize_name(dist_info.name.partition("-")[0]) == _normalize_name(name):
            return library.read(dist_info / "METADATA")
    # Try the name that it is imported by, such as yaml for PyYAML.
    for dist_info in dist_infos:
        if name in library.read(dist_info / "top_level.txt").split():
            return library.read(dist_info / "METADATA")
    return ""


def _normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


@dataclass(frozen=True, slots=True)
class _ParsedModule:
    path: Path
    tree: ast.Module


def _outline(library: PackageDir, name: str) -> str:
    """Return the public signatures and docstrings of a module, or of one member of a module."""
    module = _parse_module(library, library.folder, name)
    if module:
        docstring = ast.get_docstring(module.tree)
        parts = [f'"""{docstring}"""'] if docstring else []
        parts += [_format_stub(node) for node in _public_definitions(library, module)]
        return "\n\n".join(parts)
    parent, _, member = name.rpartition(".")
    module = _parse_module(library, library.folder, parent) if parent else None
    if module:
        return "\n\n".join(_format_stub(node) for node in _public_definitions(library, module) if node.name == member)
    return ""


def _parse_module(library: PackageDir, folder: Path, dotted_name: str) -> _ParsedModule | None:
    stem = folder.joinpath(*dotted_name.split("."))
    for path in (stem / "__init__.py", Path(f"{stem}.py"), stem / "__init__.pyi", Path(f"{stem}.pyi")):
        text = library.read(path)
        if not text:
            continue
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
            return _ParsedModule(path, ast.parse(text))
    return None


def _public_definitions(library: PackageDir, module: _ParsedModule) -> list[_DefinitionNode]:
    nodes = _definitions_in(module.tree.body)
    if module.path.stem == "__init__":
        nodes += _reexported_definitions(library, module)
    return [node for node in nodes if not node.name.startswith("_")]


def _reexported_definitions(library: PackageDir, package: _ParsedModule) -> Iterator[_DefinitionNode]:
    """Yield the definitions that a package's `__init__` imports from the package's own modules."""
    top_package = package.path.relative_to(library.folder).parts[0]
    imports = [node for node in package.tree.body if isinstance(node, ast.ImportFrom)]
    for statement in imports[:_MAX_FOLLOWED_IMPORTS]:
        if not statement.module:
            continue
        if statement.level == 1:
            folder = package.path.parent
        elif statement.level == 0 and statement.module.partition(".")[0] == top_package:
            folder = library.folder
        else:
            continue
        module = _parse_module(library, folder, statement.module)
        if module:
            names = {alias.name for alias in statement.names}
            yield from (node for node in _definitions_in(module.tree.body) if node.name in names or "*" in names)


def _definitions_in(body: list[ast.stmt]) -> list[_DefinitionNode]:
    return [node for node in body if isinstance(node, _DefinitionNode)]


def _format_stub(node: _DefinitionNode) -> str:
    try:
        _strip_body(node)
        return ast.unparse(node)
    except RecursionError:
        return f"# {node.name} is too deeply nested to show."


def _strip_body(node: _DefinitionNode) -> None:
    """Remove all from the body except the docstring and, in a class, the stubs of its public members."""
    body = node.body[:1] if ast.get_docstring(node) else []
    if isinstance(node, ast.ClassDef):
        for member in _definitions_in(node.body):
            if not member.name.startswith("_") or member.name == "__init__":
                _strip_body(member)
                body.append(member)
    node.body = body or [ast.Expr(ast.Constant(...))]
