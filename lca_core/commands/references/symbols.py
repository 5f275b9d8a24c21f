"""@Symbols and @TestFor."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from lca_core.commands.references import definitions, sources
from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.environment.files.workspace import Workspace
from lca_core.index.codebase import SEARCH_WAIT_SECONDS, Codebase
from lca_core.index.engine.grammars import GRAMMARS
from lca_core.index.roles import extension_of
from lca_core.protocol.editor import Symbol
from lca_core.protocol.errors import LcaError, ToolError, UsageError
from lca_core.protocol.text import counted

_SECONDS = 5.0
_MOST = 20
_MOST_TESTS = 50
_TEST_FILE = re.compile(r"(?:^|[/_.-])(?i:tests?|specs?)(?:[/_.-]|$)|[a-z](?:Tests?|Spec)\.")
_TEST = re.compile(
    r"\s*(?:(?:async +)?def +test|func +(?:Test|Example|Benchmark)|(?:it|test)(?:\.\w+)? *[(\"']|TEST\w*\()"
)
_MARKED = re.compile(r"\s*(?:#\[(?:\w+::)?test|@\w*Test\b|\[(?:Test|Fact|Theory))")

_Block = tuple[str, str]
"""A heading that says where it is, and the block with that heading."""


def short_name(name: str) -> str:
    """Without what it belongs to, and without its parameters."""
    return re.split(r"[.:#]", name.partition("(")[0].strip() or name)[-1] or name


async def from_servers(workspace: Workspace, query: str, seconds: float) -> list[Symbol]:
    """Those in the project that hold `query`, with their paths relative to the root."""
    word, found = short_name(query), []
    with suppress(TimeoutError, ToolError):
        async with asyncio.timeout(seconds + 1):
            for symbol in await workspace.editor.symbols(word, seconds):
                with suppress(ToolError):
                    if word.lower() in short_name(symbol.name).lower():
                        found.append(
                            replace(symbol, path=workspace.guard.relative(workspace.guard.resolve(symbol.path)))
                        )
    return found


async def without_servers(
    workspace: Workspace, codebase: Codebase, query: str, seconds: float
) -> tuple[list[Symbol], list[str]]:
    """The same from the index, or else from the look of the text. With remarks on how far it can be relied on."""
    word = short_name(query)
    indexed = await codebase.symbols(word, min(seconds, SEARCH_WAIT_SECONDS))
    # The index knows no unsaved text, and the definitions of some languages only.
    among = await codebase.holding(word, 0.1) if indexed else None
    if among and any(short_name(symbol.name) == word for symbol in indexed):
        among = [path for path in among if extension_of(path) not in GRAMMARS]
    texts, finished = await _texts(workspace, word, seconds, among)
    found = await asyncio.to_thread(lambda: [s for name, text in texts for s in definitions.defined(name, text, word)])
    searched = {workspace.guard.relative(p) for p in await workspace.unsaved()} | {symbol.path for symbol in found}
    indexed = [symbol for symbol in indexed if symbol.path not in searched]
    remarks = ["by the index" if indexed else "by text search"] + [f"cut off after {seconds:g} s"] * (not finished)
    return indexed + found, remarks


async def _texts(
    workspace: Workspace, word: str, seconds: float, among: list[str] | None
) -> tuple[list[tuple[str, str]], bool]:
    """Of those files and the unsaved ones, or of all. And whether it got through them in time."""
    unsaved, texts = await workspace.unsaved(), list[tuple[str, str]]()

    def search() -> bool:
        with suppress(TimeoutError):
            texts.extend(definitions.texts(workspace.guard, word, unsaved, seconds, among))
            return True
        return False

    return texts, await asyncio.to_thread(search)


def _best(found: list[Symbol], query: str) -> list[Symbol]:
    exact = [symbol for symbol in found if short_name(symbol.name) == short_name(query)]
    qualified = [symbol for symbol in exact if symbol.name.endswith(query)]
    return sorted(qualified or exact or found, key=lambda s: (bool(_TEST_FILE.search(s.path)), len(s.name), s.path))


async def _definitions(query: str, scope: Scope) -> tuple[list[_Block], list[str]]:
    """With remarks on how far they can be relied on."""
    found, remarks, how = await from_servers(scope.workspace, query, _SECONDS), list[str](), list[str]()
    # The servers that run may be those of another language.
    if not any(short_name(symbol.name) == short_name(query) for symbol in found):
        searched, how = await without_servers(scope.workspace, scope.codebase(), query, _SECONDS)
        if searched:
            found, remarks = searched, how
    found = _best(found, query)
    blocks: dict[str, str] = {}
    for symbol in found[:_MOST]:
        with suppress(LcaError):
            lines = (source := await sources.read(symbol.path, scope)).lines
            first, last = definitions.extent(lines, source.within((symbol.first, symbol.first))[0])
            blocks.update([_block(source.name, lines, first, min(max(last, symbol.last), len(lines)))])
    if not blocks:
        search = "a text search found none" + f" in {_SECONDS:g} s" * (len(how) > 1)
        raise UsageError(f"No language server knows a definition of {query}, and {search}.", "Try @Files(path).")
    return list(blocks.items()), remarks + [f"cut to {_MOST} of {len(found):,} matches"] * (len(found) > _MOST)


def _block(name: str, lines: list[str], first: int, last: int) -> _Block:
    heading = sources.located(name, first, last)
    return heading, sources.fenced(heading, "\n".join(lines[first - 1 : last]), name)


def _found(title: str, blocks: Iterable[_Block], counts: list[str], remarks: list[str]) -> Found:
    text = "\n\n".join([*(text for _, text in blocks), *[f"[{', '.join(counts + remarks)}]"] * bool(remarks)])
    return Found(title, text, ", ".join(counts + remarks), "markdown")


async def _symbols(query: str, scope: Scope) -> Found:
    blocks, remarks = await _definitions(query, scope)
    where = blocks[0][0] if len(blocks) == 1 else counted(len(blocks), "definition")
    return _found(f"Symbol {query}", blocks, [where], remarks)


async def _test_for(query: str, scope: Scope) -> Found:
    blocks, remarks = await _definitions(query, scope)
    holding = await scope.codebase().holding(word := short_name(query), SEARCH_WAIT_SECONDS)
    # The tests may be left out of the index.
    among = holding if any(map(_TEST_FILE.search, holding or ())) else None
    texts, finished = await _texts(scope.workspace, word, _SECONDS, among)
    tests: list[_Block] = []
    for name, text in texts:
        if len(tests) <= _MOST_TESTS and (_TEST_FILE.search(name) or "#[test]" in text):
            with suppress(LcaError):
                lines = (source := await sources.read(name, scope)).lines
                tests += [_block(source.name, lines, *span) for span in _tests(lines, word)]
    if not finished or len(tests) > _MOST_TESTS:
        remarks.append("the search for tests was cut short")
    elif not tests:
        remarks.append("no test names it")
    counts = [counted(len(blocks), "definition"), *[counted(len(tests), "test")] * bool(tests)]
    return _found(f"{query} and its tests", [*blocks, *tests], counts, remarks)


def _tests(lines: list[str], word: str) -> Iterator[tuple[int, int]]:
    mention = re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])|(?i:test_?{re.escape(word)})(?![a-z])")
    for number, line in enumerate(lines, 1):
        if _TEST.match(line) or (number > 1 and _MARKED.match(lines[number - 2])):
            first, last = definitions.extent(lines, number)
            if any(map(mention.search, lines[first - 1 : last])):
                yield first, last


SYMBOLS = Kind("Symbols", "query", "Definitions, by name", _symbols, "symbols")
TEST_FOR = Kind("TestFor", "name", "A definition and its tests", _test_for, "symbols")
