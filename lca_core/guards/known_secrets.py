"""The secrets that have been met so far, and where a text has them."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from lca_core.guards.setting_values import MIN_DISTINCTIVE_LENGTH, Secret

# What lies between a name and its value. The value may start later: a URL's password, or ${NAME:-default}.
_NAME_TO_VALUE = r"""["']?[ \t]{0,40}[=:][ \t]{0,40}["']?(?:\S{1,300}?:-?)??"""
_MAX_DIRECT_SEARCHES = 100
"""With more values than this, a text is first sampled to see which of them it may have."""
_SAMPLE_LENGTH = 4
_SAMPLE_STEP = MIN_DISTINCTIVE_LENGTH - _SAMPLE_LENGTH + 1


class KnownSecrets:
    """Any thread may add to it while another searches, so its collections are copied before a loop."""

    def __init__(self) -> None:
        self._places: dict[str, set[Secret]] = {}
        """Each value, with the places in which it is hidden unless it is distinctive."""
        self._distinctive: set[str] = set()
        self._by_sample: dict[str, set[str]] = {}
        self._too_short_to_sample: set[str] = set()

    def __contains__(self, value: str) -> bool:
        return value in self._places

    def __len__(self) -> int:
        return len(self._places)

    def is_distinctive(self, value: str) -> bool:
        return value in self._distinctive

    def add(self, secret: Secret) -> None:
        value = secret.value
        places = self._places.setdefault(value, set())
        if secret.is_distinctive:
            self._distinctive.add(value)
        else:
            places.add(secret)
        if len(value) < MIN_DISTINCTIVE_LENGTH:
            self._too_short_to_sample.add(value)
            return
        # One of these samples is taken wherever in a text the value begins.
        last = len(value) - _SAMPLE_LENGTH
        for start in range(last - _SAMPLE_STEP + 1, last + 1):
            self._by_sample.setdefault(value[start : start + _SAMPLE_LENGTH], set()).add(value)

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the spans of the secrets in `text`, in no order."""
        for value in self._candidates(text):
            start = text.find(value)
            if start >= 0 and value not in self._distinctive:
                yield from _find_in_places(text, tuple(self._places[value]))
                continue
            while start >= 0:
                yield start, start + len(value)
                start = text.find(value, start + len(value))

    def _candidates(self, text: str) -> Iterable[str]:
        if len(self._places) <= _MAX_DIRECT_SEARCHES:
            return tuple(self._places)
        candidates = set(self._too_short_to_sample)
        for start in range(0, len(text), _SAMPLE_STEP):
            values = self._by_sample.get(text[start : start + _SAMPLE_LENGTH])
            if values:
                candidates.update(values)
        return candidates


def _find_in_places(text: str, places: Iterable[Secret]) -> Iterator[tuple[int, int]]:
    for place in places:
        if place.lead in text or (place.name and place.name in text):
            for match in _place_regex(place).finditer(text):
                yield match.span(match.lastindex or 0)


@lru_cache(maxsize=1024)
def _place_regex(place: Secret) -> re.Pattern[str]:
    value = re.escape(place.value)
    trail = re.escape(place.trail)
    if place.lead:
        forms = [rf"{re.escape(place.lead)}({value}){trail}(?!\w|://)"]
    else:  # The line may follow the sign of a diff, or the file name and line number of a search.
        forms = [rf"(?:^[+-]?|[:\t])[ \t\ufeff\ufffd]{{0,200}}+({value}){trail}[ \t\r]*+$"]
    if place.name:
        forms.append(rf"{re.escape(place.name)}{_NAME_TO_VALUE}({value})(?!\w|://)")
    return re.compile("|".join(forms), re.MULTILINE)
