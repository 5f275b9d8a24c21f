"""Search without the index: with ripgrep, or by reading the files if that is not installed."""

import asyncio
import math
import os
import re
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.programs import Program, program_variables
from lca_core.environment.files.walk import left_out_names, walk
from lca_core.index.file_filter import MAX_FILE_BYTES, FileFilter
from lca_core.index.generated import is_generated
from lca_core.index.protocol import Hit, Span
from lca_core.index.roles import role_of
from lca_core.index.tokenizer import STOP_WORDS, WORD, Tokenizer
from lca_core.protocol.errors import UsageError

_TIMEOUT_SECONDS = 5
_LISTING_SECONDS = 0.5
_MAX_KEYWORDS = 6
_MAX_QUERY_WORDS = 200
_MIN_FILES_READ = 40
_SPAN_LINES = 20
_LINES_BEFORE_MATCH = 3
_RIPGREP_OPTIONS = (
    *("--no-config", "--no-ignore", "--hidden", "--files-with-matches", "--null", "--no-messages"),
    *("--fixed-strings", "--ignore-case", f"--max-filesize={MAX_FILE_BYTES}", "--path-separator=/"),
)
_GLOB_CHARACTER = re.compile(r"[][*?{}\\ ]")


async def search(file_filter: FileFilter, query: str, limit: int, variables: Mapping[str, str]) -> list[Hit]:
    wanted = keywords(query)
    root = file_filter.guard.root
    ripgrep = Program("rg", root, program_variables(root, variables))
    try:
        with TemporaryDirectory() as folder:
            ignore_file = Path(folder) / "ignore"
            ignore_file.write_bytes(await asyncio.to_thread(_left_out_patterns, file_filter.guard))
            matches = await asyncio.gather(*(_find_with_ripgrep(ripgrep, keyword, ignore_file) for keyword in wanted))
    except UsageError:
        matches = await asyncio.to_thread(_find_by_reading, file_filter, wanted)
    return await asyncio.to_thread(_rank, file_filter, dict(zip(wanted, matches, strict=True)), limit)


def keywords(query: str) -> list[str]:
    """Return the stems of the query's first few words, in lower case and without stop words."""
    tokenizer = Tokenizer()
    words = WORD.findall(query)[:_MAX_QUERY_WORDS]
    content_words = [word for word in words if word.lower() not in STOP_WORDS]
    stems = []
    for word in content_words or words:
        # The stem of "retry" is "retri", which the text does not contain.
        stems += [term.removesuffix("i") for term in tokenizer.parts(word)]
    return list(dict.fromkeys(stems))[:_MAX_KEYWORDS]


def best_span(text: str, weights: Mapping[str, float]) -> tuple[float, Span]:
    """Find the lines that have the most keywords, which are the keys of `weights`. Return their weight and span."""
    lines = text.lower().removesuffix("\n").split("\n")
    keywords_by_line = {}
    for index, line in enumerate(lines):
        found = {keyword for keyword in weights if keyword in line}
        if found:
            keywords_by_line[index] = found

    def weight_from(start: int) -> float:
        """Add up the keywords from this line on. Those in the line itself count double."""
        nearby: set[str] = set()
        for index in range(start, start + _SPAN_LINES - _LINES_BEFORE_MATCH):
            nearby.update(keywords_by_line.get(index, ()))
        return sum(weights[keyword] for keyword in (*keywords_by_line.get(start, ()), *nearby)) / 2

    best = max(keywords_by_line, key=weight_from, default=0)
    start = best - _LINES_BEFORE_MATCH
    return weight_from(best), Span(max(start, 0) + 1, min(start + _SPAN_LINES, len(lines)))


def _left_out_patterns(guard: PathGuard) -> bytes:
    """Return an ignore file that names what is left out. Ripgrep's own rules are not git's: they hide tracked files.

    It need not be complete: it only saves ripgrep work, since each match is checked again.
    """
    names = filter(str.isprintable, left_out_names(guard, _LISTING_SECONDS))
    return "".join("/" + _GLOB_CHARACTER.sub(r"\\\g<0>", name) + "\n" for name in names).encode()


async def _find_with_ripgrep(ripgrep: Program, keyword: str, ignore_file: Path) -> list[str]:
    arguments = (*_RIPGREP_OPTIONS, f"--ignore-file={ignore_file}", f"--regexp={keyword}", ".")
    with suppress(TimeoutError):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            # 1 means no match, and 2 that some file could not be read.
            output = await ripgrep.run(*arguments, statuses=(0, 1, 2))
            return [os.fsdecode(name).removeprefix("./") for name in output.split(b"\0") if name]
    return []


def _find_by_reading(file_filter: FileFilter, wanted: list[str]) -> list[list[str]]:
    """Return, for each keyword, the files that contain it."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    matches: list[list[str]] = [[] for _ in wanted]
    for entry in walk(file_filter.guard, file_filter.guard.root, recursive=True):
        if time.monotonic() > deadline:
            break
        text = "" if entry.is_folder else _read_text(file_filter, entry.name).lower()
        for keyword, paths in zip(wanted, matches, strict=True):
            if keyword in text:
                paths.append(entry.name)
    return matches


def _rank(file_filter: FileFilter, matches: dict[str, list[str]], limit: int) -> list[Hit]:
    """Score the files by the keywords that they contain, and the best of them also by how close those are."""
    file_count = len(set[str]().union(*matches.values()))
    weights = {keyword: math.log(1 + file_count / len(paths)) for keyword, paths in matches.items() if paths}
    hundredths: Counter[str] = Counter()
    for keyword, weight in weights.items():
        for path in matches[keyword]:
            score = 100 * weight
            if keyword in path.lower():
                score *= 2
            if role_of(path) == "source":
                score *= 2
            hundredths[path] += round(score)
    hits: list[Hit] = []
    for path, total in hundredths.most_common():
        if len(hits) >= max(limit, _MIN_FILES_READ):
            break
        text = _read_text(file_filter, path) if file_filter.includes_path(path) else ""
        if text:
            weight, span = best_span(text, weights)
            score = total / 100 + 2 * weight
            if is_generated(path, text):
                score /= 2
            hits.append(Hit(path, round(score, 3), [span]))
    return sorted(hits, key=lambda hit: (-hit.score, hit.path))[:limit]


def _read_text(file_filter: FileFilter, path: str) -> str:
    try:
        data, _ = file_filter.read(path)
    except OSError:
        return ""
    return file_filter.searchable_text(path, data)
