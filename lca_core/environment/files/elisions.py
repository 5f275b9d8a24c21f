"""Refusing a rewrite that puts a remark such as "rest unchanged" where real code was."""

import re

from lca_core.environment.files.diffs import hunks
from lca_core.protocol.errors import ToolError

_COMMENT_START = r"(?:#|//|--|;|%|/\*|\{/\*|<!--|\(\*|\"\"\"|\[|\(|<|\.\.\.|…)"
_CODE_NOUN = (
    r"(?:code|file|content|function|method|class|implementation|import|logic|test|line|part|section|body|config|module"
    r"|definition|case|field|option|setting|route|style|one)(?:e?s)?"
)
_REMARK = re.compile(
    rf"\b(?:rest|remainder) of\b|\b(?:rest|remaining|existing|previous|original|other|earlier|same) (?:\w+ ){{0,2}}"
    rf"{_CODE_NOUN}\b|\bunchanged\b|\b(?:remains?|stays?) (?:the same|as)\b|\b(?:same )?as (?:before|above)\b"
    r"|\bno changes?\b"
    r"|\bomitted\b|\bfor brevity\b|\bleft out\b|\btruncated\b|\b(?:code|implementation) (?:goes )?here\b|\band so on\b",
    re.IGNORECASE,
)
_CLEAR_WORDS = re.compile(
    r"\bunchanged\b|\bthe same\b|\bas (?:before|above|is)\b|\bomitted\b|\bbrevity\b|\bhere\b|\bleft out\b|\.\.\.|…"
    r"|^\W*(?:the |keep |all )*(?:rest|remainder|remaining|existing|previous|original|other)\b[\w ]{0,30}\W*$",
    re.IGNORECASE,
)
_DOTS = re.compile(rf"\s*{_COMMENT_START}\s*(?:\.\.\.|…)\s*(?:\*/\}}?|-->)?\s*")
_COMMENT_OR_PROSE = re.compile(rf"^\s*{_COMMENT_START}.*|\s(?:#|//|--|/\*) .*|^[A-Z][A-Za-z .]+$")
_VAGUE_WORDS = re.compile(
    r"\b(?:rest|remain\w*|(?:everything|all) else|same|un(?:changed|modified|touched)|snip\w*|more|others?|existing"
    r"|previous|original|keep|omit\w*|etc|continue[ds]|as is)\b|\.\.\.|…",
    re.IGNORECASE,
)
_MAX_VAGUE_REMARK_WORDS = 9
_MAX_REMARK_LENGTH = 160
# How many lines of code must be lost for a remark to count as an elision.
_MIN_LOST_FOR_REMARK = 1
_MIN_LOST_FOR_DOTS = 4


def refuse_elisions(old: str, new: str) -> None:
    """Raise ToolError if `new` has a remark in place of code of `old`. Both must have LF line endings."""
    old_lines = old.split("\n")
    new_lines = new.split("\n")
    old_code_count = _count_code_lines(old_lines)
    thresholds = _find_remarks(old_lines, new_lines, old_code_count)
    if not thresholds:
        return
    # A diff may pair a remark with other lines than those that it replaces, so the whole file's loss counts too.
    lost_in_file = old_code_count - _count_code_lines(new_lines) - _MIN_LOST_FOR_DOTS
    for hunk in hunks(old_lines, new_lines):
        new_rows = range(hunk.new_start, hunk.new_end)
        remark_rows = [row for row in new_rows if row in thresholds]
        if not remark_rows:
            continue
        removed = _count_code_lines(old_lines[hunk.start : hunk.end])
        added = _count_code_lines([new_lines[row] for row in new_rows if row not in thresholds])
        lost = max(removed - added, lost_in_file)
        if lost >= min(thresholds[row] for row in remark_rows):
            remark = new_lines[remark_rows[0]].strip()
            raise ToolError(
                f'Nothing was written: the line "{remark}" would take the place of real code. '
                "Write every line out, or use replace_in_file for just the lines that change."
            )


def _find_remarks(old_lines: list[str], new_lines: list[str], old_code_count: int) -> dict[int, int]:
    """Return the threshold of each new line that may be an elision, by its row."""
    existing = {line.strip() for line in old_lines}
    thresholds = {}
    for row, line in enumerate(new_lines):
        if line.strip() in existing:
            continue
        threshold = _elision_threshold(line, old_code_count)
        if threshold is not None:
            thresholds[row] = threshold
    return thresholds


def _elision_threshold(line: str, old_code_count: int) -> int | None:
    """Return how many lines of code must be lost for this line to count as an elision; None if it never does."""
    if len(line) > _MAX_REMARK_LENGTH:
        return None
    if _DOTS.fullmatch(line) or line.strip() in ("...", "…"):
        return _MIN_LOST_FOR_DOTS
    is_comment = re.match(rf"\s*(?:pass\s+)?{_COMMENT_START}", line)
    if is_comment and _REMARK.search(line) and _CLEAR_WORDS.search(line.removeprefix("pass")):
        return _MIN_LOST_FOR_REMARK
    # If a third of the file is lost, much vaguer words are enough.
    note = _COMMENT_OR_PROSE.search(line)
    if note and len(note[0].split()) <= _MAX_VAGUE_REMARK_WORDS and _VAGUE_WORDS.search(note[0]):
        return max(old_code_count // 3, _MIN_LOST_FOR_DOTS)
    return None


def _count_code_lines(lines: list[str]) -> int:
    return sum(1 for line in lines if _is_code(line))


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", "//", "--", "/*", "<!--"))
