"""Judges a value by itself: whether it looks generated, like a chosen password, or like a stock one."""

import re

WORD_OR_NUMBER = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_MIN_RANDOM_DISTINCT_CHARACTERS = 7
_MIN_RANDOM_RUN_LENGTH = 10
_MAX_PRONOUNCEABLE_SHARE = 0.6
_MIN_PASSWORD_LENGTH = 8
_MAX_STOCK_LENGTH = 60
# The defaults of servers and images, and the words of which people make up a stand-in.
_STOCK_WORD = (
    "postgres|postgresql|pg|mysql|mariadb|mongo|mongodb|redis|rabbit|rabbitmq|minio|elastic|neo4j|oracle|keycloak"
    "|grafana|airflow|wordpress|docker|vagrant|android|sa|root|admin|administrator|guest|users?|username|db|database"
    "|app|aws|uri|url|smtp|mail|jwt|client|server|proxy|api|access|refresh|auth|private|secret|key|token|pass"
    "|passwd|password|pwd|pw|passphrase|insecure"
    "|test|testing|dev|development|local|ci|demo|default|dummy|fake|mock|sample|example|placeholder"
    "|foo|bar|baz|todo|tbd|fixme|your|my|the|some|a|an|not|no|real|new|old|other|wrong|invalid|here|goes|change|replace"
    "|insert|enter|put|set|this|me|it|in|for|with|only|please|production|value|string|redacted|hidden|masked|empty|unset"
)
_STOCK_PASSWORD = (
    rf"(?i)(?:(?:{_STOCK_WORD})[ _.-]?)+(?:\d|123|1234|12345|123456)?!?|(?:[a-z]{{2,8}}[_-]){{0,3}}x{{3,}}"
)
_STAND_IN = r"(?i)(?:your|replace|insert)[ _-][a-z _-]+|[a-z _-]+[ _-]here"


def is_stock_password(value: str) -> bool:
    """Return whether `value` is a well-known default or a stand-in, such as `postgres` or `your-key-here`."""
    if len(value) > _MAX_STOCK_LENGTH:
        return False
    return bool(re.fullmatch(_STOCK_PASSWORD, value) or re.fullmatch(_STAND_IN, value))


def looks_like_password(value: str) -> bool:
    """Return whether `value` mixes kinds of characters as a password does, and as a word or a slug does not."""
    if len(value) < _MIN_PASSWORD_LENGTH or is_stock_password(value):
        return False
    has_both_cases = value != value.lower() and value != value.upper()
    has_digit = bool(re.search(r"\d", value))
    has_symbol = bool(re.search(r"[!#$%&*+?@^~]", value))
    has_letter = bool(re.search(r"[A-Za-z]", value))
    return has_letter and has_both_cases + has_digit + has_symbol >= 2


def looks_random(value: str) -> bool:
    """Return whether `value` looks generated, and not like words, a path or a version."""
    if len(set(value)) < _MIN_RANDOM_DISTINCT_CHARACTERS:
        return False
    if re.fullmatch(r"[0-9a-fA-F]{8}[0-9a-fA-F-]{8,}", value):
        return True
    longest_run = max(map(len, re.split(r"[_.:/,-]", value)))
    if longest_run < _MIN_RANDOM_RUN_LENGTH:
        return False
    pieces = re.findall(WORD_OR_NUMBER, value)
    pronounceable_length = sum(len(piece) for piece in pieces if _is_pronounceable(piece.lower()))
    return pronounceable_length < _MAX_PRONOUNCEABLE_SHARE * sum(map(len, pieces))


def _is_pronounceable(word: str) -> bool:
    """Return whether a word has three letters or more, a vowel in every five, and no impossible sequence."""
    vowels = sum(map(word.count, "aeiouy"))
    return len(word) >= 3 and vowels * 5 >= len(word) and not re.search(r"[^aeiouy]{5}|q[^ul]|j[^aeious]", word)
