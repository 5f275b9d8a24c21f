"""What can finish a reference that is being typed, for any front end."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from lca_core.commands.path_index import PathIndex
from lca_core.commands.references import symbols, syntax
from lca_core.commands.references.kind import Kind
from lca_core.commands.references.kinds import KINDS
from lca_core.environment.files.workspace import Workspace
from lca_core.index.codebase import Codebase
from lca_core.tools.mcp.hub import McpHub

_MOST = 40
_MOST_SYMBOLS = 10
_WORD = re.compile(rf"{syntax.SIGN}([^\s`(),;]{{0,200}})\Z")
_ARGUMENT = re.compile(rf"{syntax.SIGN}([A-Za-z]+)\(((?:[^()]|\([^()]*\)){{0,200}})\Z")
_PLAIN_PATH = re.compile(r"[\w./@+-]*[\w/]")


@dataclass(frozen=True, slots=True)
class Candidate:
    label: str
    text: str
    """Takes the place of what was typed. It ends in a space unless there is more to choose."""
    kind: Literal["kind", "file", "folder", "symbol", "resource"]
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Completion:
    typed: str = ""
    """The end of the line that a candidate replaces."""
    candidates: tuple[Candidate, ...] = ()
    """The best first."""
    partial: bool = False
    """The project is still being listed."""


class InputCompleter:
    def __init__(self, workspace: Workspace, mcp: McpHub, codebase: Callable[[], Codebase]) -> None:
        self._codebase = codebase
        self._workspace = workspace
        self._mcp = mcp
        self._paths = PathIndex(workspace.guard)

    async def complete(self, line: str) -> Completion:
        """`line` ends at the cursor."""
        if line.count("`") % 2:
            return Completion()
        if (call := _ARGUMENT.search(line)) and (kind := KINDS.get(call[1].lower())):
            typed, found = call[2], await self._arguments(kind, call[2].strip())
        elif word := _WORD.search(line):
            typed, found = word[0], await self._words(word[1])
        else:
            return Completion()
        return Completion(typed, tuple(found), self._paths.listing)

    async def _words(self, word: str) -> list[Candidate]:
        found = [
            Candidate(f"@{kind.name}", f"@{kind.name}{'(' if kind.needs_argument else ' '}", "kind", kind.description)
            for name, kind in KINDS.items()
            if name.startswith(word.lower())
        ]
        paths, names = await asyncio.gather(self._paths.search(word, _MOST), self._symbols(word, brief=True))
        for path in paths:
            folder = path.endswith("/")
            plain = _PLAIN_PATH.fullmatch(path) and path.lower() not in KINDS
            text = f"@{path}{' ' * (not folder)}" if plain else f"@Files({syntax.as_argument(path)}) "
            found.append(Candidate(path, text, "folder" if folder else "file"))
        return found + [Candidate(name, f"@Symbols({name}) ", "symbol", path) for name, path in names[:_MOST_SYMBOLS]]

    async def _arguments(self, kind: Kind, query: str) -> list[Candidate]:
        def closed(text: str) -> str:
            return f"{syntax.as_argument(text)}) "

        if kind.completes == "symbols":
            return [Candidate(name, closed(name), "symbol", path) for name, path in await self._symbols(query)]
        if kind.completes == "resources":
            named = ((f"{server}:{each['uri']}", str(each["name"])) for server, each in self._mcp.resources())
            fitting = [
                pair for pair in named if query.lower() in " ".join(pair).lower() and "".join(pair).isprintable()
            ]
            return [Candidate(uri, closed(uri), "resource", name) for uri, name in fitting[:_MOST]]
        if not kind.completes:
            return []
        folders = kind.completes == "folders"
        return [
            Candidate(path, closed(path) if folders else path, "folder")
            if path.endswith("/")
            else Candidate(path, closed(path), "file")
            for path in await self._paths.search(query, _MOST, folders)
        ]

    async def _symbols(self, query: str, brief: bool = False) -> list[tuple[str, str]]:
        """Names, each with a file that defines it. A brief search must not hold up the files that it is shown with."""
        if brief and not (len(query) > 2 and query.isidentifier()):
            return []
        found = await symbols.from_servers(self._workspace, query, 0.1 if brief else 1)
        if not found and not brief:
            found, _ = await symbols.without_servers(self._workspace, self._codebase(), query, 0.15)
        paths = {symbols.short_name(symbol.name): symbol.path for symbol in reversed(found)}
        names = sorted(paths, key=lambda name: (not name.lower().startswith(query.lower()), len(name), name))
        return [(name, paths[name]) for name in names[:_MOST] if (name + paths[name]).isprintable()]
