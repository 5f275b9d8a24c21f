"""Searching the project's text: grep."""

import asyncio
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import decode
from lca_core.environment.files.walk import glob_matcher, walk
from lca_core.environment.files.workspace import MAX_BYTES
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import ToolError, WrongPathError
from lca_core.protocol.text import counted
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome
from lca_core.tools.wrong_paths import with_nearest_paths

_MOST_MATCHES = 1_000
_LINE_WIDTH = 300
_SECONDS = 20
_LONGEST_PATTERN = 2_000


class Grep(Arguments):
    pattern: str
    path: str = "."
    glob: str = ""
    ignore_case: bool = False


@with_nearest_paths
async def _grep(arguments: Grep, context: ToolContext) -> ToolOutcome:
    if not 0 < len(arguments.pattern) <= _LONGEST_PATTERN:
        raise ToolError(f"The pattern must have 1 to {_LONGEST_PATTERN:,} characters.")
    workspace = context.workspace
    top = workspace.guard.resolve(arguments.path)
    unsaved = {str(path): data for path, data in (await workspace.unsaved()).items() if path.is_relative_to(top)}
    search = _Search(workspace.guard, context.redactor, top, arguments, unsaved)
    try:
        return await asyncio.to_thread(search.run)
    finally:
        search.abandoned.set()


class _Search:
    def __init__(
        self, guard: PathGuard, redactor: Redactor, top: Path, arguments: Grep, unsaved: dict[str, bytes]
    ) -> None:
        self._guard = guard
        self._redactor = redactor
        self._top = top
        self._arguments = arguments
        self._unsaved = unsaved
        self._notes: list[str] = []
        self.abandoned = threading.Event()

    def run(self) -> ToolOutcome:
        found: list[str] = []
        try:
            found += islice(self._matches(), _MOST_MATCHES)
        except TimeoutError:
            self._notes.append(f"[The search was stopped after {_SECONDS} s. Simplify the pattern or narrow the path.]")
        if len(found) == _MOST_MATCHES:
            self._notes.append(f"[Stopped at {_MOST_MATCHES:,} matches. Narrow the search.]")
        return ToolOutcome(
            "\n".join([*(found or ["No matches."]), *self._notes]), counted(len(found), "match", "matches")
        )

    def _matches(self) -> Iterator[str]:
        # Unlike `re`, this can time out and releases the interpreter, so no pattern can hang LCA.
        import regex

        flags = regex.MULTILINE | (regex.IGNORECASE if self._arguments.ignore_case else 0)
        try:
            # It unrolls counted repeats as it compiles, which no timeout covers.
            if regex.search(r"\{\d{4}|\{\d\d+.*\)\{\d\d", self._arguments.pattern):
                raise regex.error("its repeat counts are too large")
            pattern = regex.compile(self._arguments.pattern, flags)
        except (regex.error, RecursionError) as error:
            pattern = regex.compile(regex.escape(self._arguments.pattern), flags)
            self._notes.append(f"[The pattern is no valid regular expression ({error}); it was searched as text.]")
        deadline = time.monotonic() + _SECONDS
        for name, path in self._files():
            if self.abandoned.is_set() or time.monotonic() > deadline:
                raise TimeoutError
            text = self._text(path)
            if not pattern.search(text, concurrent=True, timeout=max(deadline - time.monotonic(), 0.01)):
                continue
            # Searched again as the model sees it, or the hits would spell out a secret.
            text = self._redactor.redact(text, name)
            at, number, numbered = 0, 1, 0
            while at < len(text) and (
                hit := pattern.search(text, at, concurrent=True, timeout=max(deadline - time.monotonic(), 0.01))
            ):
                start = text.rfind("\n", 0, hit.start()) + 1
                at = text.find("\n", hit.start()) + 1 or len(text) + 1
                number, numbered = number + text.count("\n", numbered, start), start
                start = max(start, hit.start() - _LINE_WIDTH // 2) if at - start > _LINE_WIDTH else start
                yield f"{name}:{number}: {text[start : min(at - 1, start + _LINE_WIDTH)]}"

    def _files(self) -> Iterator[tuple[str, str]]:
        top = self._guard.relative(self._top)
        wanted = glob_matcher(self._arguments.glob, top) if self._arguments.glob else lambda name: True
        unwritten = [path for path in self._unsaved if not os.path.exists(path) and not self._guard.is_private(path)]
        if self._top.is_file():
            yield top, str(self._top)
        elif not self._top.is_dir() and not unwritten:
            raise WrongPathError(f"{self._arguments.path} does not exist.")
        for path in unwritten:
            if wanted(name := self._guard.relative(Path(path))):
                yield name, path
        for entry in walk(self._guard, self._top, recursive=True):
            if not entry.is_folder and not entry.is_link and wanted(entry.name):
                yield entry.name, entry.path

    def _text(self, path: str) -> str:
        data = self._unsaved.get(path)
        with suppress(OSError):
            if data is None and os.path.isfile(path) and os.path.getsize(path) <= MAX_BYTES:
                data = Path(path).read_bytes()
        file = decode(data or b"")
        return file.plain if file else ""


grep = Tool(
    "grep",
    "Search the project's files for a regular expression. Gives path:line: text.",
    "read",
    Grep,
    lambda arguments: f"Search {arguments.pattern}" + (f" in {arguments.path}" if arguments.path.strip(".") else ""),
    _grep,
)
