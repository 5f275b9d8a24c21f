"""Text that a person has reviewed as plain lines, put back into the style of the file that it came from."""

from lca_core.environment.files.diffs import hunks, shown_lines
from lca_core.environment.files.text import Line, join_lines, split_lines, usual_ending
from lca_core.protocol.text import fix_surrogates


def with_line_endings(old: str, other: str, plain: str) -> str:
    """`plain`, which was made from the two sides of a diff, with their line endings and undecodable bytes."""
    ours, theirs = _lines(old), _lines(other)
    wanted = shown_lines(plain)
    ending = usual_ending(ours) if any(line.ending for line in ours) else usual_ending(theirs)
    spellings = {fix_surrogates(line.body): line for line in theirs}
    made: list[Line] = []
    done = 0
    for hunk in hunks([fix_surrogates(line.body) for line in ours], wanted):
        local = ours[min(hunk.start, len(ours) - 1)].ending if ours else ""
        new = (spellings.get(body, Line(body, "")) for body in wanted[hunk.new_start : hunk.new_end])
        made += [*ours[done : hunk.start], *(Line(line.body, local or line.ending) for line in new)]
        done = hunk.end
    made = [Line(body, own or ending) for body, own in made + ours[done:]]
    if made and (model := ours or theirs) and not model[-1].ending:
        made[-1] = Line(made[-1].body, "")
    return join_lines(made)


def _lines(text: str) -> list[Line]:
    return [line for line in split_lines(text) if line.body or line.ending]
