"""New text for a file, in the file's own style, with every byte that the model did not mean to change kept."""

import re

from lca_core.environment.files.diffs import hunks
from lca_core.environment.files.indentation import Reindent, indent_of
from lca_core.environment.files.matching import TYPOGRAPHY, UNDECODABLE, Match, find, loosened
from lca_core.environment.files.text import Line, join_lines, split_lines, usual_ending
from lca_core.protocol.errors import ToolError

_TOKEN = re.compile(r"\w+|.", re.ASCII | re.DOTALL)


def rewrite(old: str, content: str) -> str:
    """`content` with the line endings and final newline of `old`."""
    if not old or not content:
        return content
    lines = split_lines(old)
    bodies = _bodies(content if old.startswith("\ufeff") else content.removeprefix("\ufeff"))
    if not lines[-1].body and bodies[-1]:
        bodies.append("")
    elif lines[-1].body and len(bodies) > 1 and not bodies[-1] and bodies[-2]:
        bodies.pop()
    ending = usual_ending(lines)
    result: list[Line] = []
    done = 0
    # A line that ends in CR CR LF was shown with one of them, which the model's copy has lost too.
    shown = [line.body.translate(UNDECODABLE).rstrip("\r") for line in lines]
    for hunk in hunks(shown, [body.rstrip("\r") for body in bodies]):
        local = lines[min(hunk.start, len(lines) - 1)].ending or ending
        result += [*lines[done : hunk.start], *(Line(body, local) for body in bodies[hunk.new_start : hunk.new_end])]
        done = hunk.end
    return join_lines(_ended(result + lines[done:], ending, ""))


def replace_block(old: str, search: str, replace: str) -> str:
    """`old` with its one match of `search` replaced. Raises ToolError if there is not exactly one."""
    if not search:
        raise ToolError("The search text is empty. Quote the text to replace, or use write_file for a whole file.")
    wanted, given = _bodies(search.removeprefix("\ufeff")), _bodies(replace.removeprefix("\ufeff"))
    lines = split_lines(old)
    ending = usual_ending(lines)
    # A search that ends in a newline may mean the last line of a file that has none.
    lent = bool(lines[-1].body) and len(wanted) > 1 and not wanted[-1]
    if lent:
        lines[-1:] = [Line(lines[-1].body, ending), Line("", "")]
    match = find([line.body for line in lines], wanted, given)
    stop = match.row + len(wanted)
    first, last = lines[match.row], lines[stop - 1]

    found = lines[match.row : stop]
    found[-1] = Line(last.body[: match.end], last.ending)
    found[0] = Line(found[0].body[match.start :], first.ending)
    made = _restyled(found, wanted, given, match)
    made[0] = Line(first.body[: match.start] + made[0].body, made[0].ending)
    made[-1] = Line(made[-1].body + last.body[match.end :], made[-1].ending)

    result = [*lines[: match.row], *_ended(made, first.ending or ending, last.ending), *lines[stop:]]
    if lent and len(result) > 1 and not result[-1].body:
        result[-2:] = [Line(result[-2].body, "")]
    return join_lines(result)


def _bodies(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")


def _ended(lines: list[Line], usual: str, last: str) -> list[Line]:
    return [*(Line(body, ending or usual) for body, ending in lines[:-1]), Line(lines[-1].body, last)]


def _restyled(found: list[Line], search: list[str], replace: list[str], match: Match) -> list[Line]:
    """The model's change from `search` to `replace`, made to the lines `found`, which match `search` one for one."""
    plainer = _typography_not_in_file(found, search)
    made: list[Line] = []
    done = 0
    for hunk in hunks(search, replace):
        made += found[done : hunk.start]
        for row, body in enumerate(replace[hunk.new_start : hunk.new_end], hunk.start):
            if row < hunk.end:
                edited = _edited(found[row].body, search[row], body, match.reindent, plainer)
                made.append(Line(edited, found[row].ending))
            else:
                made.append(Line(_reindented(body.translate(plainer), match.reindent), ""))
        done = hunk.end
    return made + found[done:]


def _typography_not_in_file(found: list[Line], search: list[str]) -> dict[int, str]:
    """A model that curled the file's straight quotes in its search has done so in its replacement too."""
    added = {ord(c) for c in set("".join(search)) - set(join_lines(found))}
    return {code: TYPOGRAPHY[code] for code in added & TYPOGRAPHY.keys()}


def _edited(ours: str, theirs: str, new: str, reindent: Reindent | None, plainer: dict[int, str]) -> str:
    """One line. `ours` is the file's spelling of `theirs`, and lends it to whatever `new` keeps of `theirs`."""
    if ours == theirs:
        return _reindented(new.translate(plainer), reindent)
    our_indent, our_text, our_trail = _parts(ours)
    their_indent, their_text, their_trail = _parts(theirs)
    indent, text, trail = _parts(new)
    if not (text and their_text):
        return _reindented(new.translate(plainer), reindent)
    our_tokens, tokens = _TOKEN.findall(our_text), _TOKEN.findall(text)
    kept: list[str] = []
    done = 0
    for hunk in hunks(_TOKEN.findall(their_text), tokens):
        kept += [*our_tokens[done : hunk.start], "".join(tokens[hunk.new_start : hunk.new_end]).translate(plainer)]
        done = hunk.end
    text = "".join(kept + our_tokens[done:]) + (our_trail if trail == their_trail else trail)
    return our_indent + text if indent == their_indent else _reindented(indent.translate(plainer) + text, reindent)


def _parts(line: str) -> tuple[str, str, str]:
    loose = loosened(line)
    start = len(indent_of(loose))
    return line[:start], line[start : len(loose)], line[len(loose) :]


def _reindented(line: str, reindent: Reindent | None) -> str:
    if reindent is None:
        return line
    if not line.strip():
        return ""
    indent = reindent(indent_of(line))
    if indent is None:
        raise ToolError(
            "Nothing was changed: the search text is indented differently in the file, and the replacement cannot "
            "be shifted to fit. Read the file, and copy its indentation exactly."
        )
    return indent + line.lstrip(" \t")
