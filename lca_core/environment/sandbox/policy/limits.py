"""Bounds on the work that one command can cause."""

MAX_LENGTH = 100_000
"""Characters in a command."""
MAX_TOTAL_LENGTH = 4 * MAX_LENGTH
"""Characters read in all, since a script given to a shell is read again."""
MAX_COMMANDS = 10_000
"""Counting those in a script each time that it is read."""
MAX_WRAPPERS = 16
MAX_DEPTH = 40
"""Groups, substitutions and wrappers inside one another. It keeps recursion well inside Python's limit."""
MAX_CERTAIN_LENGTH = 10_000
"""A longer script is searched, but is never certain: tree-sitter's time is quadratic on some texts."""
MAX_CERTAIN_PIPES = 256
"""Likewise for `|` characters: its memory is quadratic in a malformed pipeline, and reaches gigabytes."""


class TooComplexError(Exception):
    """A command is past a limit. The message is a clause about it, such as "it is longer than..."."""


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooComplexError(f"it nests more than {MAX_DEPTH} levels deep")
