"""The names of encodings, as a coding line, an editor or .editorconfig gives them, and their codecs."""

import codecs
import re
import string
from functools import lru_cache

UTF_8 = "utf-8"
WIDE = frozenset(("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"))
"""In all other encodings that LCA takes, ASCII text is itself."""

_HEADER_LENGTH = 1024
_CODING_LINES = (
    # Python and Ruby
    re.compile(r"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)", re.ASCII),
    # Emacs, in any language's comment
    re.compile(r"(?:#![^\n]*\n)?[^\r\n]*?-\*-[^\r\n]*?\bcoding:[ \t]*([-\w.]+)", re.ASCII),
    re.compile(r"""<\?xml\s[^>]*?\bencoding\s*=\s*["']([-\w.]+)""", re.ASCII),
    re.compile(r'@charset "([-\w.]+)";', re.ASCII),
)
_EMACS_SUFFIX = re.compile(r"-(unix|dos|mac)$")
# Names that Python lacks.
_ALIASES = {"utf-8-bom": UTF_8, "windows-31j": "cp932"}
_ASCII_SAMPLE = string.printable + r"\u0041"


def coding_line(text: str) -> str | None:
    """Return the codec that the start of a text declares, if there is such a codec."""
    header = text[:_HEADER_LENGTH]
    for pattern in _CODING_LINES:
        match = pattern.match(header)
        if match:
            codec = find_codec(_EMACS_SUFFIX.sub("", match[1]))
            # A line that could be read as ASCII is not in a wide encoding, whatever it says.
            return None if codec in WIDE else codec
    return None


@lru_cache(maxsize=64)
def find_codec(name: str) -> str | None:
    """Return Python's name for an encoding. None if it is unknown, or no character set, as `unicode_escape` is not."""
    try:
        codec = codecs.lookup(_ALIASES.get(name.lower(), name)).name
        if codec in WIDE:
            return codec
        sample = _ASCII_SAMPLE.encode()
        keeps_ascii = _ASCII_SAMPLE.encode(codec) == sample and sample.decode(codec) == _ASCII_SAMPLE
    except (LookupError, ValueError):
        return None
    return codec if keeps_ascii else None
