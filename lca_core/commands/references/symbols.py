"""@Symbols and @TestFor, and the search for symbols that completion also uses."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from lca_core.commands.references import definitions, sources
from lca_core.commands.references.kind import ReferenceContent, ReferenceKind
from lca_core.commands.references.scope import ReferenceScope
from lca_core.environment.files.workspace import Workspace
from lca_core.index.codebase import SEARCH_WAIT_SECONDS, Codebase
from lca_core.index.engine.grammars import GRAMMARS
from lca_core.index.roles import extension_of
from lca_core.protocol.editor import Symbol
from lca_core.protocol.errors import LcaError, ToolError, UsageError
from lca_core.protocol.text import counted

_SEARCH_SECONDS = 5.0
_EDITOR_GRACE_SECONDS = 1
_CANDIDATES_WAIT_SECONDS = 0.1
_MAX_DEFINITIONS = 20
_MAX_TESTS = 50
_TEST_FILE = re.compile(r"(?:^|[/_.-])(?i:tests?|specs?)(?:[/_.-]|$)|[a-z](?:Tests?|Spec)\.")
_TEST_START = re.compile(
    r"\s*(?:(?:async +)?def +test|func +(?:Test|Example|Benchmark)|(?:it|test)(?:\.\w+)? *[(\"']|TEST\w*\()"
)
_TEST_ANNOTATION = re.compile(r"\s*(?:#\[(?:\w+::)?test|@\w*Test\b|\[(?:Test|Fact|Theory))")


@dataclass(frozen=True, slots=True)
class SymbolSearch:
    """The result of a search without language servers."""

    symbols: list[Symbol]
    used_index: bool
    timed_out: bool


class _CodeSnippet(NamedTuple):
    location: str
    text: str
    """The location as a heading, and the code in a fence."""


def short_name(name: str) -> str:
    """Return a symbol's name without its class or module, and without its parameters."""
    without_parameters = name.partition("(")[0].strip() or name
    return re.split(r"[.:#]", without_parameters)[-1] or name


async def ask_language_servers(workspace: Workspace, query: str, seconds: float) -> list[Symbol]:
    """Return the project's symbols whose names contain `query`, with their paths relative to the root."""
    word = short_name(query)
    guard = workspace.guard
    symbols = []
    with suppress(TimeoutError, ToolError):
        async with asyncio.timeout(seconds + _EDITOR_GRACE_SECONDS):
            for symbol in await workspace.editor.symbols(word, seconds):
                if word.lower() in short_name(symbol.name).lower():
                    with suppress(ToolError):  # It is hidden, or outside the project.
                        symbols.append(replace(symbol, path=guard.relative(guard.resolve(symbol.path))))
    return symbols


async def search_project(workspace: Workspace, codebase: Codebase, query: str, seconds: float) -> SymbolSearch:
    """Find the symbols whose names contain `query` in the index, and by a text search where that is not enough."""
    word = short_name(query)
    indexed = await codebase.symbols(word, min(seconds, SEARCH_WAIT_SECONDS))
    # The index knows no unsaved text, and the definitions of some languages only.
    candidates = await codebase.files_containing(word, _CANDIDATES_WAIT_SECONDS) if indexed else None
    if candidates and _exact_matches(indexed, query):
        candidates = [path for path in candidates if extension_of(path) not in GRAMMARS]
    files, timed_out = await _read_files_containing(workspace, word, seconds, candidates)

    def find_in_files() -> list[Symbol]:
        return [symbol for name, text in files for symbol in definitions.find_definitions(name, text, word)]

    from_text = await asyncio.to_thread(find_in_files)
    searched_paths = {workspace.guard.relative(path) for path in await workspace.unsaved()}
    searched_paths.update(symbol.path for symbol in from_text)
    from_index = [symbol for symbol in indexed if symbol.path not in searched_paths]
    return SymbolSearch(from_index + from_text, used_index=bool(from_index), timed_out=timed_out)


async def _read_files_containing(
    workspace: Workspace, word: str, seconds: float, candidates: list[str] | None
) -> tuple[list[tuple[str, str]], bool]:
    """Return what `definitions.files_containing` finds in `seconds`, and whether it timed out."""
    unsaved = await workspace.unsaved()
    files: list[tuple[str, str]] = []
    try:
        # `extend` keeps the files that were found before a timeout.
        matches = definitions.files_containing(workspace.guard, word, unsaved, seconds, candidates)
        await asyncio.to_thread(files.extend, matches)
    except TimeoutError:
        return files, True
    return files, False


def _exact_matches(symbols: list[Symbol], query: str) -> list[Symbol]:
    return [symbol for symbol in symbols if short_name(symbol.name) == short_name(query)]


def _best_matches(symbols: list[Symbol], query: str) -> list[Symbol]:
    """Keep the closest kind of match that there is. Sort tests last, and short names first."""
    exact = _exact_matches(symbols, query)
    qualified = [symbol for symbol in exact if symbol.name.endswith(query)]
    best = qualified or exact or symbols
    return sorted(best, key=lambda symbol: (_is_test_file(symbol.path), len(symbol.name), symbol.path))


def _is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


async def _find_definitions(query: str, scope: ReferenceScope) -> tuple[list[_CodeSnippet], list[str]]:
    """Return the definitions, and notes on how reliable and complete they are. Raises UsageError if there are none."""
    symbols = await ask_language_servers(scope.workspace, query, _SEARCH_SECONDS)
    notes = []
    timed_out = False
    # The servers that run may be those of another language.
    if not _exact_matches(symbols, query):
        search = await search_project(scope.workspace, scope.codebase(), query, _SEARCH_SECONDS)
        timed_out = search.timed_out
        if search.symbols:
            symbols = search.symbols
            notes.append("by the index" if search.used_index else "by text search")
            if timed_out:
                notes.append(f"cut off after {_SEARCH_SECONDS:g} s")
    symbols = _best_matches(symbols, query)
    snippets = await _read_definitions(symbols[:_MAX_DEFINITIONS], scope)
    if not snippets:
        time_limit = f" in {_SEARCH_SECONDS:g} s" if timed_out else ""
        raise UsageError(
            f"No language server knows a definition of {query}, and a text search found none{time_limit}.",
            "Try @Files(path).",
        )
    if len(symbols) > _MAX_DEFINITIONS:
        notes.append(f"cut to {_MAX_DEFINITIONS} of {len(symbols):,} matches")
    return snippets, notes


async def _read_definitions(symbols: list[Symbol], scope: ReferenceScope) -> list[_CodeSnippet]:
    """Return the code of each symbol that can be read, without repeats."""
    snippets = {}
    for symbol in symbols:
        with suppress(LcaError):
            source = await sources.read(symbol.path, scope)
            lines = source.lines
            start, _ = source.clamp_range((symbol.first, symbol.first))
            first, last = definitions.block_range(lines, start)
            last = min(max(last, symbol.last), len(lines))
            snippet = _make_snippet(source.name, lines, first, last)
            snippets[snippet.location] = snippet
    return list(snippets.values())


async def _find_tests(word: str, scope: ReferenceScope) -> tuple[list[_CodeSnippet], bool]:
    """Return the tests that mention `word`, and whether the search was cut short."""
    candidates = await scope.codebase().files_containing(word, SEARCH_WAIT_SECONDS)
    # The tests may be left out of the index. Then the whole project is searched.
    if not any(_is_test_file(path) for path in candidates or ()):
        candidates = None
    files, timed_out = await _read_files_containing(scope.workspace, word, _SEARCH_SECONDS, candidates)
    tests: list[_CodeSnippet] = []
    for name, text in files:
        if len(tests) <= _MAX_TESTS and (_is_test_file(name) or "#[test]" in text):
            with suppress(LcaError):
                source = await sources.read(name, scope)
                lines = source.lines
                tests += [_make_snippet(source.name, lines, first, last) for first, last in _test_ranges(lines, word)]
    return tests, timed_out or len(tests) > _MAX_TESTS


def _test_ranges(lines: list[str], word: str) -> Iterator[tuple[int, int]]:
    """Yield the first and the last line of each test that mentions `word`."""
    mention = re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])|(?i:test_?{re.escape(word)})(?![a-z])")
    for number, line in enumerate(lines, 1):
        if _TEST_START.match(line) or (number > 1 and _TEST_ANNOTATION.match(lines[number - 2])):
            first, last = definitions.block_range(lines, number)
            if any(mention.search(test_line) for test_line in lines[first - 1 : last]):
                yield first, last


def _make_snippet(name: str, lines: list[str], first: int, last: int) -> _CodeSnippet:
    location = sources.format_location(name, first, last)
    code = "\n".join(lines[first - 1 : last])
    return _CodeSnippet(location, sources.code_block(location, code, sources.guess_language(name)))


def _join_snippets(title: str, snippets: list[_CodeSnippet], summary: str, notes: list[str]) -> ReferenceContent:
    parts = [snippet.text for snippet in snippets]
    if notes:
        summary = ", ".join([summary, *notes])
        parts.append(f"[{summary}]")
    return ReferenceContent(title, "\n\n".join(parts), summary, "markdown")


async def _load_symbols(query: str, scope: ReferenceScope) -> ReferenceContent:
    snippets, notes = await _find_definitions(query, scope)
    summary = snippets[0].location if len(snippets) == 1 else counted(len(snippets), "definition")
    return _join_snippets(f"Symbol {query}", snippets, summary, notes)


async def _load_tests(query: str, scope: ReferenceScope) -> ReferenceContent:
    snippets, notes = await _find_definitions(query, scope)
    tests, is_incomplete = await _find_tests(short_name(query), scope)
    if is_incomplete:
        notes.append("the search for tests was cut short")
    elif not tests:
        notes.append("no test names it")
    summary = counted(len(snippets), "definition")
    if tests:
        summary += f", {counted(len(tests), 'test')}"
    return _join_snippets(f"{query} and its tests", snippets + tests, summary, notes)


SYMBOLS = ReferenceKind(
    name="Symbols", argument="query", description="Definitions, by name", load=_load_symbols, completes="symbols"
)
TEST_FOR = ReferenceKind(
    name="TestFor", argument="name", description="A definition and its tests", load=_load_tests, completes="symbols"
)
