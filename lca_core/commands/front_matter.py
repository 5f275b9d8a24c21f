"""The `key: value` lines at the top of a skill. Other agents' skills are often not valid YAML, so this is lenient."""

import re

_BLOCK = re.compile(r"\A\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(\n|\Z)", re.DOTALL)
_BLOCK_START = re.compile(r"\s*---[ \t]*\n[A-Za-z][\w-]*:")
_KEY_AND_VALUE = re.compile(
    r"""^["']?([A-Za-z][\w -]*+)["']?[ \t]*+:[ \t]*(?:[>|][-+]?)?(.*(?:\n(?:[ \t-].*|(?=\n)))*)""", re.MULTILINE
)
_QUOTES = "\"'\u201c\u201d\u2018\u2019"


def split(text: str) -> tuple[dict[str, str], str]:
    """Return the front matter's values by key, and the text after it. Raises ValueError if it is never closed.

    The keys are in lower case, without spaces, `-` and `_`.
    """
    block = _BLOCK.match(text)
    if not block:
        if _BLOCK_START.match(text):
            raise ValueError("its front matter has no closing ---")
        return {}, text
    body = (block[1] or "").replace("\xa0", " ")
    values = {re.sub(r"[-_ ]", "", key.lower()): value.strip() for key, value in _KEY_AND_VALUE.findall(body)}
    return values, text[block.end() :]


def scalar(value: str) -> str:
    """Read a value as one line, without its quotes. An unquoted value loses its comment."""
    line = " ".join(value.split())
    if line[:1] in _QUOTES:
        return line.strip(_QUOTES)
    return line.partition(" #")[0]


def names(value: str) -> list[str]:
    """Read a value as a list in any of YAML's forms, or as words with spaces between them.

    What is in parentheses, as in `Bash(git:*)`, is left out.
    """
    without_comments_and_parentheses = re.sub(r"\([^()]*\)|#.*", " ", value)
    return re.findall(r"\w[\w.-]*", without_comments_and_parentheses)
