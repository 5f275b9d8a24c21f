"""The `key: value` lines at the top of a skill. Other agents' skills are often not valid YAML, so this is lenient."""

import re

_BLOCK = re.compile(r"\A\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(\n|\Z)", re.DOTALL)
_ENTRY = re.compile(
    r"""^["']?([A-Za-z][\w -]*+)["']?[ \t]*+:[ \t]*(?:[>|][-+]?)?(.*(?:\n(?:[ \t-].*|(?=\n)))*)""", re.MULTILINE
)
_QUOTES = "\"'\u201c\u201d\u2018\u2019"


def split(text: str) -> tuple[dict[str, str], str]:
    """The values by key, in lower case without `-` and `_`, and the rest. Raises ValueError if it is never closed."""
    if not (block := _BLOCK.match(text)):
        if re.match(r"\s*---[ \t]*\n[A-Za-z][\w-]*:", text):
            raise ValueError("its front matter has no closing ---")
        return {}, text
    entries = _ENTRY.findall((block[1] or "").replace("\xa0", " "))
    return {re.sub(r"[-_ ]", "", key.lower()): value.strip() for key, value in entries}, text[block.end() :]


def scalar(value: str) -> str:
    plain = " ".join(value.split())
    return plain.strip(_QUOTES) if plain[:1] in _QUOTES else plain.partition(" #")[0]


def names(value: str) -> list[str]:
    """A list in any of YAML's forms, or words apart. What is in parentheses, as in `Bash(git:*)`, is left out."""
    return re.findall(r"\w[\w.-]*", re.sub(r"\([^()]*\)|#.*", " ", value))
