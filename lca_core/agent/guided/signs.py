"""The signs that a model needs more help than its tools."""

import re
from collections.abc import Collection
from enum import Enum

from lca_core.agent.calls import CallState
from lca_core.agent.request_kind import FENCE_RULES
from lca_core.protocol.errors import UnreadFileError, WrongPathError
from lca_core.protocol.fences import find_code_blocks, remove_code_blocks

_SAYS_TESTS_PASS = re.compile(
    r"(?:^|[.!:] )(?:all |the |now |and )*(?:\w+ )?tests? (?:now |all |are |is |have |has )*pass(?:es|ed|ing)?\b",
    re.IGNORECASE | re.MULTILINE,
)


class Sign(Enum):
    """Each has what the user is told of the model, and its weight. Capable models show the lighter ones too."""

    description: str
    weight: float

    def __init__(self, description: str, weight: float) -> None:
        self.description = description
        self.weight = weight

    PRINTED_CALL = "printed a call and did not make it", 1
    UNDONE_WORK = "described work that no call did", 1
    FALSE_TEST_CLAIM = "said that tests pass, which no run showed", 1
    RAMBLING = "went on writing where a call was due", 1
    UNREAD_EDIT = "edited a file that it had not read", 1
    REPETITION = "repeated its calls", 1
    FAILED_CALL = "made a call that failed", 1
    NO_PROGRESS = "has not shown that the test passes", 1
    WRONG_PATH = "named paths that do not exist", 0.5


def has_printed_call(text: str, tool_names: Collection[str]) -> bool:
    """Tell whether a code block, which may be unfinished, holds a call of one of these tools."""
    names = "|".join(re.escape(name) for name in tool_names if "_" in name)  # `grep` is a shell command too.
    call = re.compile(rf"""name\W{{1,4}}(?:{names})["']|^\W*(?:{names})\b""", re.MULTILINE)
    return bool(names) and any(call.search(block.code) for block in find_code_blocks(text, FENCE_RULES))


def says_tests_pass(text: str) -> bool:
    return bool(_SAYS_TESTS_PASS.search(remove_code_blocks(text, FENCE_RULES)))


def sign_of_call(call: CallState) -> Sign | None:
    if isinstance(call.outcome.error, UnreadFileError):
        return Sign.UNREAD_EDIT
    return Sign.WRONG_PATH if isinstance(call.outcome.error, WrongPathError) else None
