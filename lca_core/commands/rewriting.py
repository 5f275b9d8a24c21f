"""Putting a model's text in place of selected lines."""

import re
import textwrap
from collections.abc import Iterable
from itertools import takewhile

from lca_core.environment.files.indentation import indent_of
from lca_core.protocol.editor import Selection
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json

_ENCODING_DEPENDENT = re.compile(r"[^\t\n -~]")
"""What the editor may decode differently: a stray CR, or a character in a guessed encoding."""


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
    matches = [i for i, line in enumerate(lines) if line == selected[0] and lines[i : i + count] == selected]
    if len(matches) == 1:
        return matches[0], matches[0] + count
    if not matches and _is_same_apart_from_encoding("\n".join(at_old_place), selection.text):
        return start, start + count
    raise UsageError("The selected lines have changed since, so nothing was sent.", "Select them again.")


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


def _leading_blanks(lines: Iterable[str]) -> list[str]:
    return list(takewhile(lambda line: not line.strip(), lines))


def _first_indent(lines: list[str]) -> str:
    return next((indent_of(line) for line in lines if line.strip()), "")
