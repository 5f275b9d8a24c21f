"""Converting text that a person reviewed as plain lines back to the style of the file that it came from."""

from lca_core.environment.files.diffs import diff_lines, hunks
from lca_core.environment.files.text import Line, join_lines, split_lines, usual_ending
from lca_core.protocol.text import fix_surrogates


def with_line_endings(old: str, other: str, plain: str) -> str:
    """Give `plain` the line endings and undecodable bytes of `old` and `other`, the sides of the diff it came from."""
    old_lines = _split_real_lines(old)
    other_lines = _split_real_lines(other)
    new_bodies = diff_lines(plain)
    other_by_plain_body = {fix_surrogates(line.body): line for line in other_lines}
    result: list[Line] = []
    position = 0
    for hunk in hunks([fix_surrogates(line.body) for line in old_lines], new_bodies):
        nearest_ending = old_lines[min(hunk.start, len(old_lines) - 1)].ending if old_lines else ""
        result += old_lines[position : hunk.start]
        for body in new_bodies[hunk.new_start : hunk.new_end]:
            line = other_by_plain_body.get(body, Line(body, ""))
            result.append(Line(line.body, nearest_ending or line.ending))
        position = hunk.end
    result += old_lines[position:]

    old_has_endings = any(line.ending for line in old_lines)
    default_ending = usual_ending(old_lines if old_has_endings else other_lines)
    result = [Line(line.body, line.ending or default_ending) for line in result]
    original = old_lines or other_lines
    if result and original and not original[-1].ending:
        result[-1] = Line(result[-1].body, "")
    return join_lines(result)


def _split_real_lines(text: str) -> list[Line]:
    """Split text into lines, without the empty one after a final newline."""
    return [line for line in split_lines(text) if line.body or line.ending]
