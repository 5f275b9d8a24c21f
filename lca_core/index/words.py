"""From text to search terms, the same for code and for a query."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

WORD = re.compile(r"\w+")
FILLERS = frozenset(
    WORD.findall(
        "a about after all also am an and any are as at be because been before being both but by can could did do "
        "does doesn doing don each either even for from had has have having he here how however i if im in into is "
        "isn it its just like may me might more most much must my no nor not of on once only or other our out over "
        "please same see seems shall she should since so some such than thanks that the their them then there these "
        "they think this those to too until us ve very want was we well were what when where whether which while who "
        "why will with would you your self def"
    )
)
"""Left out of a query that has other words."""
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\x00-`])|[A-Z]?[^\x00-`]+|[0-9]+")
# Thai, Japanese and Chinese are written without spaces, and Korean joins particles to its words.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST = 80
_MOST_REMEMBERED = 100_000
_ONLY_WORDS = "".join(character if WORD.match(character) else " " for character in map(chr, range(128)))


def words_in(text: str) -> list[str]:
    """As WORD finds them, and for most code several times as fast."""
    return text.translate(_ONLY_WORDS).split() if text.isascii() else WORD.findall(text)


class Splitter(dict[str, tuple[str, ...]]):
    """Gives a word's terms: the stem of each part, and last that of the whole. Not for use by two threads."""

    def __init__(self) -> None:
        self._stem = lru_cache(_MOST_REMEMBERED)(Stemmer.Stemmer("english", 0).stemWord)

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        terms = self[word] = self._split(word) if word.isascii() else self._split_foreign(word)
        return terms

    def count(self, words: Iterable[str]) -> Counter[str]:
        return Counter(chain.from_iterable(map(self.__getitem__, words)))

    def _split(self, word: str) -> tuple[str, ...]:
        if len(word) > _LONGEST:
            return ()
        parts = list(map(str.casefold, _PART.findall(word)))
        kept = [part for part in parts if len(part) > 1]
        return tuple(map(self._stem, [*kept, "".join(parts)] if len(parts) > 1 else kept))

    def _split_foreign(self, word: str) -> tuple[str, ...]:
        terms: list[str] = []
        for index, piece in enumerate(_UNSPACED.split(word)):
            if index % 2:
                terms += map("".join, pairwise(piece)) if len(piece) > 1 else piece
            else:
                terms += self._split(_ACCENT.sub("", unicodedata.normalize("NFKD", piece)))
        return tuple(terms)
