"""Putting a model's text in place of selected lines."""

import re
import textwrap
from collections.abc import Iterable
from itertools import takewhile

from lca_core.agent import code_blocks
from lca_core.commands import imports
from lca_core.environment.files.diffs import hunks
from lca_core.environment.files.indentation import indent_of
from lca_core.protocol.editor import Selection
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.messages import Json

HOW_TO_EDIT = "Select lines of a file in the editor, and say how to change them."
_ENCODING_DEPENDENT = re.compile(r"[^\t\n -~]")
"""What the editor may decode differently: a stray CR, or a character in a guessed encoding."""
_MIN_DISTINCT_LENGTH = 8


def locate_selection(selection: Selection, lines: list[str]) -> tuple[int, int]:
    """Return the start and the end of the selection as a slice of `lines`. Raises UsageError.

    The user may have typed above the selection since it was made.
    """
    selected = selection.text.split("\n")
    count = len(selected)
    start = selection.first - 1
    at_old_place = lines[start : start + count]
    if at_old_place == selected:
        return start, start + count
    matches = _occurrences(selected, lines)
    if len(matches) == 1:
        return matches[0], matches[0] + count
    if not matches and _is_same_apart_from_encoding("\n".join(at_old_place), selection.text):
        return start, start + count
    raise UsageError("The selected lines have changed since, so nothing was sent.", "Select them again.")


def follow_lines(old: list[str], start: int, end: int, new: list[str]) -> tuple[int, int]:
    """Find what has become of `old[start:end]` in `new`. Raises LcaError if the lines are gone."""
    selected = old[start:end]
    new_start = start
    new_end = end
    for hunk in hunks(old, new):
        growth = (hunk.new_end - hunk.new_start) - (hunk.end - hunk.start)
        if hunk.end <= start:
            new_start += growth
            new_end += growth
        elif hunk.start < end:
            if hunk.start < start:
                new_start = hunk.new_start
            new_end = hunk.new_end + max(end - hunk.end, 0)
    if new[new_start:new_end] != selected:
        # The user has moved them, or the comparison has paired them with lines that only look the same.
        matches = _occurrences(selected, new)
        if len(matches) == len(_occurrences(selected, old)) == 1:
            return matches[0], matches[0] + len(selected)
    if new_start >= new_end:
        raise LcaError("The selected lines have been deleted since, so nothing was changed.")
    return new_start, new_end


def _occurrences(wanted: list[str], lines: list[str]) -> list[int]:
    count = len(wanted)
    return [i for i, line in enumerate(lines) if line == wanted[0] and lines[i : i + count] == wanted]


def take_import_blocks(reply: str, old: list[str]) -> tuple[str, list[str]]:
    """Return a reply without the code blocks that only hold imports for the new text of `old`, and those imports."""
    blocks = code_blocks.closed_blocks(reply)
    import_blocks = [block for block in blocks if imports.is_only_imports(block.code)]
    if len(import_blocks) == len(blocks):
        if len(blocks) == 1 and not imports.has_import(old):
            raise LcaError("The model gave only an import, and no new text for the selection.")
        import_blocks = import_blocks[1:]  # The first is the new text.
    found = [text for block in import_blocks for text in imports.split_leading(block.code.split("\n"))[0]]
    for block in reversed(import_blocks):
        reply = reply[: block.start] + reply[block.end :]
    return reply, found


def with_imports(
    lines: list[str], start: int, end: int, new: list[str], needed: list[str]
) -> tuple[int, int, list[str]]:
    """Widen the replacement of `lines[start:end]` by `new`, so that it also adds the imports that the file lacks."""
    rewritten = [*lines[:start], *new, *lines[end:]]
    complete = imports.add_to(rewritten, needed)
    additions = hunks(rewritten, complete)
    if not additions:
        return start, end, new
    first = min(additions[0].start, start)
    kept_after = min(len(rewritten) - additions[-1].end, len(lines) - end)
    return first, len(lines) - kept_after, complete[first : len(complete) - kept_after]


def _is_same_apart_from_encoding(one: str, other: str) -> bool:
    return _ENCODING_DEPENDENT.sub("", one) == _ENCODING_DEPENDENT.sub("", other)


def fit_replacement(code: str, old: list[str], before: list[str], after: list[str]) -> list[str]:
    """Turn the model's code into the lines that replace `old`, which lies between `before` and `after`.

    Neighbouring lines that the model repeated are dropped. The selection keeps its indentation, and the blank lines at
    its start and its end.
    """
    if not code.strip():
        return []
    code = code.rstrip("\n")
    new = _drop_repeated_neighbours(code.split("\n"), old, before, after)
    new = _drop_changed_neighbours(new, old, before[::-1])
    new = _drop_changed_neighbours(new[::-1], old, after)[::-1]
    indent = min((indent_of(line) for line in old if line.strip()), key=len, default="")
    has_unindented_line = any(line.strip() and not indent_of(line) for line in new)
    # An unindented line may also be a label or part of a long string, so the first line must have moved too.
    if indent and has_unindented_line and _first_indent(new) != _first_indent(old):
        # The model removed the indentation, so a last `}` or `end` is its own, even if it equals the next line.
        new = textwrap.indent(code, indent).split("\n")
    if not any(line.strip() for line in old):
        return new
    missing_at_start = _leading_blanks(old)[len(_leading_blanks(new)) :]
    missing_at_end = _leading_blanks(reversed(old))[len(_leading_blanks(reversed(new))) :]
    return [*missing_at_start, *new, *reversed(missing_at_end)]


def build_edit_call(name: str, lines: list[str], start: int, end: int, new: list[str]) -> tuple[str, Json]:
    """Return the name and the arguments of a tool call that puts `new` in place of `lines[start:end]`.

    The search text takes in more and more neighbouring lines until it matches only once.
    """
    file_text = "\n".join(lines)
    # A deletion needs a neighbouring line, or it would leave an empty one.
    margin = 0 if new else 1
    is_all_selected = end - start == len(lines)
    # The last margin takes in the whole file.
    while not is_all_selected and margin < 2 * len(lines):
        first = max(start - margin, 0)
        last = end + margin
        search = "\n".join(lines[first:last])
        if search.strip() and file_text.find(search) == file_text.rfind(search):
            replacement = "\n".join(lines[first:start] + new + lines[end:last])
            return "replace_in_file", {"path": name, "search": search, "replace": replacement}
        margin = margin * 2 + 1
    return "write_file", {"path": name, "content": "\n".join([*lines[:start], *new, *lines[end:], ""])}


def _drop_repeated_neighbours(new: list[str], old: list[str], before: list[str], after: list[str]) -> list[str]:
    for count in range(min(len(before), len(new) - 1), 0, -1):
        if new[:count] == before[-count:] and new[:count] != old[:count]:
            new = new[count:]
            break
    for count in range(min(len(after), len(new) - 1), 0, -1):
        if new[-count:] == after[:count] and new[-count:] != old[-count:]:
            return new[:-count]
    return new


def _drop_changed_neighbours(new: list[str], old: list[str], neighbours: list[str]) -> list[str]:
    """Drop the start of `new` if most of it repeats the file, up to the line next to the selection.

    `neighbours` are the lines on that side, the nearest first. A small model often repeats them with some changes.
    """
    nearest = next((line for line in neighbours if line.strip()), "")
    # A lone `}` or `end` may well be the new code's own.
    if len(nearest.strip()) < _MIN_DISTINCT_LENGTH or nearest in old or new.count(nearest) != 1:
        return new
    cut = new.index(nearest) + 1
    dropped = [line for line in new[:cut] if line.strip()]
    repeated = [line for line in dropped if line in neighbours]
    has_selected_line = any(line in old and line not in neighbours for line in dropped)
    rest = new[cut:]
    if len(repeated) < 2 or 2 * len(repeated) <= len(dropped) or has_selected_line or not "".join(rest).strip():
        return new
    return rest[len(_leading_blanks(rest)) :]


def _leading_blanks(lines: Iterable[str]) -> list[str]:
    return list(takewhile(lambda line: not line.strip(), lines))


def _first_indent(lines: list[str]) -> str:
    return next((indent_of(line) for line in lines if line.strip()), "")
