"""What a fuzz target is, and the ways in which atheris and the seeded tests both vary its input."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from lca_core.protocol.errors import LcaError

APART = "\x1e"
"""Separates the texts of a target that takes several."""
JSON_WORDS = [
    *("null", "true", "0", "-1", "1.5", "1e999", "NaN", "9" * 30, '""', '"a"', '"\\ud800"', "[]", "{}", "[[]]", "[1]"),
    *('{"a":{}}', "[{}]", '["a"]', "[" * 70 + "]" * 70, "[" * 600 + "]" * 600, "[" * 1100, *'{}[]:,"\\'),
]
_ANY_WORDS = ["", " ", "\t", "\n", "\r\n", "\r", "\0", "é", "\xa0", "\u2028", "\ufeff", "\U0001f600", "İ", "²"]
_CUTS = [
    re.compile(rb"\w+|.", re.DOTALL),
    re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\w.]+|.', re.DOTALL),
    re.compile(rb'(?<=:) ?(?:\{[^{}]*\}|\[[^\[\]]*\]|"[^"]*"|[\w.]+)|[^:]+|.', re.DOTALL),
    re.compile(rb"[^\n]+\n?|\n"),
]


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    """Raises if an invariant is broken. The current folder and LCA_HOME are its own to write in."""
    seeds: list[bytes]
    words: list[bytes]

    def mutated(self, data, random):
        """With one token, value or line replaced, repeated or added to."""
        tokens = random.choice(_CUTS).findall(data) or [b""]
        at = random.randrange(len(tokens))
        new = random.choice(self.words if random.randrange(4) else random.choice((tokens, self.seeds)))
        tokens[at] = new + tokens[at] * random.randrange(2)
        return b"".join(tokens)

    def stretched(self, data, random):
        """A head, a piece to repeat and a tail. Slow cases are mostly those that fail at the end of a long run."""
        tokens = random.choice(_CUTS).findall(data) or [b""]
        at = random.randrange(len(tokens))
        piece = b"".join(tokens[at : at + random.choice((1, 1, 2, 3, 8))])
        piece = random.choice((piece, piece, random.choice(self.words), piece + random.choice(self.words)))
        return b"".join(tokens[:at]), piece or b" ", random.choice((b"".join(tokens[at:]), b"", b"!"))


def target(seeds, words):
    def made(check):
        return Target(check, [encoded(seed) for seed in seeds], [encoded(word) for word in (*words, *_ANY_WORDS)])

    return made


def encoded(text):
    return text if isinstance(text, bytes) else text.encode(errors="surrogatepass")


def texts(data, count):
    return [*data.decode(errors="replace").split(APART, count - 1), *[""] * count][:count]


def text_of(data):
    return data.decode(errors="replace")


def attempt(function, *arguments, refusal=LcaError):
    """None if it raises the error that it documents, which must say something."""
    try:
        return function(*arguments)
    except refusal as error:
        assert str(error)
        return None
