"""Sample a file's lines as hashes, by which its copies are recognised."""

import zlib
from array import array
from bisect import bisect_left

SAMPLED_BELOW = 2**32 // 4
"""Every file keeps the hashes below this, so two files keep the same lines of the text that they share."""
_MIN_HASHES = 8
_MIN_LINE_LENGTH = 20
"""Without spaces and punctuation. Unrelated files share shorter lines."""
# Bundlers and compilers change indentation, quotes and semicolons.
_LAYOUT = bytes(byte for byte in range(128) if not chr(byte).isalnum() and chr(byte) != "\n")


def fingerprint(text: str) -> bytes:
    """Return a quarter of the hashes of the lines, or more of a short file's, as native 32-bit integers."""
    lines = text.encode().translate(None, _LAYOUT).split(b"\n")
    hashes = sorted({zlib.crc32(line) for line in lines if len(line) >= _MIN_LINE_LENGTH})
    count = max(bisect_left(hashes, SAMPLED_BELOW), _MIN_HASHES)
    return array("I", hashes[:count]).tobytes()
