"""Refusing a rewrite that puts a remark such as "rest unchanged" where real code was."""

import re

from lca_core.environment.files.diffs import hunks
from lca_core.protocol.errors import ToolError

_COMMENT = r"(?:#|//|--|;|%|/\*|\{/\*|<!--|\(\*|\"\"\"|\[|\(|<|\.\.\.|…)"
_WHAT = (
    r"(?:code|file|content|function|method|class|implementation|import|logic|test|line|part|section|body|config|module"
    r"|definition|case|field|option|setting|route|style|one)(?:e?s)?"
)
_REMARK = re.compile(
    rf"\b(?:rest|remainder) of\b|\b(?:rest|remaining|existing|previous|original|other|earlier|same) (?:\w+ ){{0,2}}"
    rf"{_WHAT}\b|\bunchanged\b|\b(?:remains?|stays?) (?:the same|as)\b|\b(?:same )?as (?:before|above)\b"
    r"|\bno changes?\b"
    r"|\bomitted\b|\bfor brevity\b|\bleft out\b|\btruncated\b|\b(?:code|implementation) (?:goes )?here\b|\band so on\b",
    re.IGNORECASE,
)
_PLAIN_WORDS = re.compile(
    r"\bunchanged\b|\bthe same\b|\bas (?:before|above|is)\b|\bomitted\b|\bbrevity\b|\bhere\b|\bleft out\b|\.\.\.|…"
    r"|^\W*(?:the |keep |all )*(?:rest|remainder|remaining|existing|previous|original|other)\b[\w ]{0,30}\W*$",
    re.IGNORECASE,
)
_DOTS = re.compile(rf"\s*{_COMMENT}\s*(?:\.\.\.|…)\s*(?:\*/\}}?|-->)?\s*")
_ANY_NOTE = re.compile(rf"^\s*{_COMMENT}.*|\s(?:#|//|--|/\*) .*|^[A-Z][A-Za-z .]+$")
_LOOSE_WORDS = re.compile(
    r"\b(?:rest|remain\w*|(?:everything|all) else|same|un(?:changed|modified|touched)|snip\w*|more|others?|existing"
    r"|previous|original|keep|omit\w*|etc|continue[ds]|as is)\b|\.\.\.|…",
    re.IGNORECASE,
)
_MOST_LOOSE_WORDS = 9
_LONGEST_REMARK = 160
_LEAST_LOST, _LEAST_LOST_TO_DOTS = 1, 4


def refuse_elisions(old: str, new: str) -> None:
    """Both have plain newlines. Raises ToolError."""
    before, after = old.split("\n"), new.split("\n")
    had, size = {line.strip() for line in before}, sum(map(_is_code, before))
    suspects = {
        n: least
        for n, line in enumerate(after)
        if line.strip() not in had and (least := _lost_lines_that_convict(line, size))
    }
    for hunk in hunks(before, after) if suspects else ():
        remarks = [n for n in range(hunk.new_start, hunk.new_end) if n in suspects]
        lost = sum(_is_code(line) for line in before[hunk.start : hunk.end]) - sum(
            _is_code(after[n]) for n in range(hunk.new_start, hunk.new_end) if n not in suspects
        )
        # A diff may pair the remark with other lines than those that it stands for.
        lost = max(lost, size - sum(map(_is_code, after)) - _LEAST_LOST_TO_DOTS)
        if remarks and lost >= (least := min(suspects[n] for n in remarks)) and least:
            raise ToolError(
                f'Nothing was written: the line "{after[remarks[0]].strip()}" would take the place of real code. '
                "Write every line out, or use replace_in_file for just the lines that change."
            )


def _lost_lines_that_convict(line: str, size: int) -> int:
    """0 if it is no such remark."""
    if len(line) > _LONGEST_REMARK:
        return 0
    if _DOTS.fullmatch(line) or line.strip() in ("...", "…"):
        return _LEAST_LOST_TO_DOTS
    remark = (
        re.match(rf"\s*(?:pass\s+)?{_COMMENT}", line)
        and _REMARK.search(line)
        and _PLAIN_WORDS.search(line.removeprefix("pass"))
    )
    if remark:
        return _LEAST_LOST
    # Where much of the file goes, far looser words will do.
    note = _ANY_NOTE.search(line)
    loose = note and len(note[0].split()) <= _MOST_LOOSE_WORDS and _LOOSE_WORDS.search(note[0])
    return max(size // 3, _LEAST_LOST_TO_DOTS) if loose else 0


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", "//", "--", "/*", "<!--"))
