"""Finding the one place in a file that a model's search block means.

Three readings are tried in turn, and the first that finds anything decides: the exact text; the text without regard
to typography and trailing spaces; whole lines at another indentation. Line endings never count.
"""

import re
from dataclasses import dataclass
from functools import cache

from lca_core.environment.files import indentation
from lca_core.environment.files.indentation import Reindent, indent_of
from lca_core.protocol.errors import ToolError
from lca_core.protocol.text import fix_surrogates

UNDECODABLE = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")
"""Bytes that are no character, as the model saw them."""
TYPOGRAPHY = {
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    **dict.fromkeys((*range(0x2010, 0x2016), 0x2212), "-"),
    **dict.fromkeys((0xA0, *range(0x2002, 0x200B), 0x202F), " "),
    **UNDECODABLE,
}
"""Each is one character for one, so that columns stay true."""

# Scripts from U+0E00 on may have no spaces between their words.
_LETTER = r"[^\W\u0e00-\U0010ffff]"
_INSIDE_WORD = re.compile(rf"(?<={_LETTER}){_LETTER}|(?<=\d)\.\d|(?<=\d\.)\d")
_CLOSES_BLOCK = re.compile(r"[)\]}]|</|(else|elif|elseif|except|finally|end|fi|done)\b")
_MOST_PLACES = 5


@dataclass(frozen=True, slots=True)
class Match:
    """From a column of the line `row`, over as many lines as the search has, to a column of the last."""

    row: int
    start: int
    end: int
    reindent: Reindent | None = None


def loosened(line: str) -> str:
    return (line if line.isascii() else line.translate(TYPOGRAPHY)).rstrip(" \t")


def find(lines: list[str], search: list[str], replace: list[str]) -> Match:
    """Raises ToolError, with the nearest lines, unless there is exactly one match."""
    places = _substrings(lines, search)
    if not places:
        places = _loose(lines, search)
    if not places:
        places = _reindented(lines, search, replace)
    elif len(places) == 1 and (_cuts(lines, search, places[0]) or _lost_its_indent(lines, search, replace, places[0])):
        whole = _reindented(lines, search, replace)
        places = whole if len(whole) > 1 else [match for match in whole if match.row == places[0].row]
    if len(places) > 1:
        raise ToolError(_ambiguous(lines, places, len(search)))
    if not places:
        raise ToolError(_missing(lines, search))
    return places[0]


def _substrings(lines: list[str], search: list[str]) -> list[Match]:
    text, needle = "\n".join(lines), "\n".join(search)
    found: list[Match] = []
    at = text.find(needle)
    while at >= 0 and len(found) <= _MOST_PLACES:
        start = at - text.rfind("\n", 0, at) - 1
        found.append(Match(text.count("\n", 0, at), start, len(search[-1]) + (start if len(search) == 1 else 0)))
        at = text.find(needle, at + 1)
    return found


def _loose(lines: list[str], search: list[str]) -> list[Match]:
    loose, wanted = [loosened(line) for line in lines], [loosened(line) for line in search]
    if not any(wanted):
        return []
    if len(wanted[-1]) < len(search[-1]):
        # It ends in spaces. They are either inside the file's line, or trailing ones that the file lacks.
        inside = _substrings(loose, [*wanted[:-1], search[-1].translate(TYPOGRAPHY)])
        at_end = _substrings([*loose, ""], [*wanted, ""]) if wanted[-1] else []
        return inside + [Match(m.row, m.start, len(loose[m.row + len(wanted) - 1])) for m in at_end]
    return _substrings(loose, wanted)


def _cuts(lines: list[str], search: list[str], match: Match) -> bool:
    """Whether the match cuts an indent, a number or a word, as `limit = 10` cuts `limit = 100`.

    A search for a bare name may be part of a longer one: it says nothing that the file contradicts.
    """
    first, last = lines[match.row], lines[match.row + len(search) - 1]
    if search[0].strip() and indent_of(search[0]) and 0 < match.start < len(indent_of(first)):
        return True
    if len(search) == 1 and search[0].isidentifier():
        return False
    return bool(_INSIDE_WORD.match(first, match.start) or _INSIDE_WORD.match(last, match.end))


def _lost_its_indent(lines: list[str], search: list[str], replace: list[str], match: Match) -> bool:
    """Whether a whole line was quoted without its indent, and the replacement makes sense only if it lacks it too."""
    indent = indent_of(lines[match.row])
    if not indent or search[1:] not in ([], [""]) or loosened(lines[match.row]) != indent + loosened(search[0]):
        return False
    if replace == [""]:
        return len(search) == 2
    if len(replace) < 2 or not replace[1].strip():
        return False
    second = indent_of(replace[1])
    if replace[0].rstrip().endswith((":", "{", "(", "[", " then", " do")):
        return bool(second) and not (second.startswith(indent) and second != indent)
    return not second and not _CLOSES_BLOCK.match(replace[1])


def _reindented(lines: list[str], search: list[str], replace: list[str]) -> list[Match]:
    loose, wanted = [loosened(line) for line in lines], [loosened(line) for line in search]
    if not any(wanted):
        return []
    # A newline at either end of the search asks only that a line end there.
    lead, trail = int(not wanted[0]), int(not wanted[-1])
    core = wanted[lead : len(wanted) - trail]
    bare, bare_core = [line.lstrip(" \t") for line in loose], [line.lstrip(" \t") for line in core]
    found = []
    # Finding a rule may read the whole file, and a repetitive one has thousands of candidates.
    rule_for = cache(lambda pairs: indentation.mapping(pairs, [*core, *replace], loose))
    for row in range(lead, len(lines) - len(core) - trail + 1):
        if bare[row] != bare_core[0] or bare[row : row + len(core)] != bare_core:
            continue
        pairs = [(indent_of(a), indent_of(b)) for a, b in zip(core, loose[row : row + len(core)], strict=True) if a]
        if rule := rule_for(tuple(pairs)):
            start = len(lines[row - 1]) if lead else 0
            found.append(Match(row - lead, start, 0 if trail else len(lines[row + len(core) - 1]), rule))
        if len(found) > _MOST_PLACES:
            break
    return found


def _ambiguous(lines: list[str], places: list[Match], height: int) -> str:
    count = f"more than {_MOST_PLACES}" if len(places) > _MOST_PLACES else str(len(places))
    rows = sorted({place.row for place in places})[:_MOST_PLACES]
    shown = "\n".join(_excerpt(lines, row - 1, row + min(height, 4) + 1) for row in rows)
    return (
        f"Nothing was changed: the search text matches {count} places. "
        f"Add the lines around the one that you mean, so that it matches once.\n{shown}"
    )


def _missing(lines: list[str], search: list[str]) -> str:
    from rapidfuzz import fuzz, process

    bare = [fix_surrogates(line.strip()[:300]) for line in lines]
    votes: dict[int, float] = {}
    for offset, line in [(n, line.strip()[:300]) for n, line in enumerate(search) if line.strip()][:30]:
        for _, score, row in process.extract(line, bare, scorer=fuzz.ratio, limit=10, score_cutoff=40):
            votes[row - offset] = votes.get(row - offset, 0) + score**2 * len(line)
    text = "Nothing was changed: the search text is not in the file."
    if not votes:
        return f"{text} Read the file, and copy the text from it exactly."
    row = max(votes, key=lambda start: votes[start])
    excerpt = _excerpt(lines, row - 2, row + min(len(search), 40) + 2)
    return f"{text} Copy it exactly from the file. The nearest text is this.\n{excerpt}"


def _excerpt(lines: list[str], start: int, end: int) -> str:
    start, end = max(start, 0), min(end, len(lines) - (not lines[-1]))
    return "\n".join([f"[lines {start + 1}-{end}]", *(fix_surrogates(line[:500]) for line in lines[start:end])])
