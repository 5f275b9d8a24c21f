"""Finds credentials in text by their shape. Every scan is linear in the length of the text."""

import binascii
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from lca_core.guards.passwords import WORD_OR_NUMBER, is_stock_password, looks_like_password, looks_random
from lca_core.guards.private_keys import find_private_keys

_Span = tuple[int, int]

PLACEHOLDER_PATTERN = r"\[SECRET_[0-9a-f]{8}\]"

# Each shape begins with a letter, and fails within a bounded distance or not at all, which keeps the search linear.
_TOKEN_SHAPES = (
    r"gh[pousr]_[A-Za-z0-9]{36,}",  # GitHub
    r"github_pat_[A-Za-z0-9]{22}\w{20,}",
    r"gl(?:pat|dt|rt|cbt|ptt|ft|oas|soat|imt|agent)-[\w-]{20,}(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?",  # GitLab
    r"sk-(?:ant-[a-z]{3,8}\d\d|proj|svcacct|admin|or-v1)-[\w-]{32,}",  # Anthropic, OpenAI, OpenRouter
    r"AIza[\w-]{35,}",  # Google
    r"GOCSPX-[\w-]{24,}",
    r"ya29\.(?:[a-z]\.)?[\w-]{20,}",
    r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    r"x(?:ox[abeprs]|app)-\d[A-Za-z0-9-]{15,}",  # Slack
    r"sk_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    r"rk_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9]{24,}",
    r"npm_[A-Za-z0-9]{36,}",
    r"pypi-AgE[\w-]{40,}",
    r"hf_[A-Za-z0-9]{34,}",  # Hugging Face
    r"SG\.[\w-]{22}\.[\w-]{43,}",  # SendGrid
    r"SK[0-9a-f]{32}(?![A-Za-z0-9])",  # Twilio
    r"do[opr]_v1_[0-9a-f]{64,}",  # DigitalOcean
    r"gsk_[A-Za-z0-9]{40,}",  # Groq
    r"xai-[A-Za-z0-9]{40,}",
    r"pplx-[A-Za-z0-9]{40,}",  # Perplexity
    r"dckr_pat_[\w-]{24,}",  # Docker Hub
    r"shp(?:at|ca|pa|ss)_[0-9a-f]{32,}",  # Shopify
    r"AGE-SECRET-KEY-1[A-Z0-9]{58,}",
    # These two are checked after the match.
    r"sk-(?P<plain>[\w-]{20,})",
    r"eyJ[\w-]{8,}(?P<jwt>(?:\.[\w-]{2,}|\.(?=\.[\w-])){0,4})",
)
_MIN_TOKEN_LENGTH = 20
_MAX_CACHED_TEXT_LENGTH = 16_000
_TOKEN_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
# Translates each byte that a token can contain to "x", and any other byte to a space.
_TOKEN_MASK = bytes(ord("x") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Z0-9]{8,}/[A-Za-z0-9/]{20,})",
    r"/api/webhooks/\d{15,}/([A-Za-z0-9_-]{50,})",
)

_URL_PASSWORD = r"""://([^\s/:?#"'`<>\[\]]{0,256}+):(?!\d+[?#,;&])([^\s/"`<>\0]{1,2048})@(?=[\w\[$%{</\0])"""
_DSN_PASSWORD = r"""(?<![\w.-])([\w.-]{1,64}+):(?!//)([^\s"'`\0]{1,128}?)@tcp\("""  # As Go's MySQL driver takes it.
_MIN_URL_PASSWORD_LENGTH = 4
# A stand-in for a password: a variable, a format field or a dummy word.
_TEMPLATE = (
    r"\$\{|\$\(|\{[\w.\[\]'()!:]*\}|\{\{|#\{|%\(\w+\)|^%[sdvq]$|^%\w+%$|^\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+|\d)$"
    r"|^[<\[].*[>\]]$|^(?:\*+|x{3,}|X{3,}|\.+|\u2026)$|^'.*'$"
    r"|(?i:^:(?:pass|password)$)|^(?:[A-Z]+_)*(?:TOKEN|PASSWORD|KEY|SECRET)$"
)

# One search for each stem is much faster than one search for any of them.
_NAME_STEMS = ("key", "token", "secret", "pass", "pwd", "auth", "credential")
_ASSIGNMENT = (
    r"""[\w.-]{0,40}+(?P<named>)(?:\\?["'])?\]?(?:: ?&?\w{3,8}(?= ?=))?[ \t]{0,40}+(?::=|=>|[:=])\s{0,40}+"""
    r"""(?:[bru]?\\?(?P<quote>["'`])(?P<quoted>[^\s"'`\\\0]{16,4096}+)\\?(?P=quote)"""
    r"""|(?P<bare>[\w+/-]{20,4096}+={0,2})(?![^\s;&,"'\\]))"""
)
_PASSWORD_STEMS = ("pass", "pw", "secret")
_PASSWORD_ASSIGNMENT = (
    r"""(?:word|w?d|phrase|[_-]?key)?+(?P<named>)(?:\\?["'])?\]?[ \t]{0,40}+(?::=|=>|[:=>])[ \t]{0,40}+"""
    r"""(?:\\?(?P<quote>["'])(?P<quoted>[^\s"'`\\\0]{8,128}+)\\?(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\\0;&,.:<>()\[\]{}]{8,128}+)(?![^\s;&"'<]))"""
)
# A variable, a format field, a path, or a name from code, such as sha256Digest or DB_PASS_2.
_NOT_A_PASSWORD = r"^[$%@*&/~#{<]|\{\w*\}|%[sd]|^_*[a-z]+\d*(?:[A-Z][a-z]+\d*)+$|^\w+_\w+$"
_MAX_NAME_PREFIX_LENGTH = 40
_AWS_SECRET_KEY_LENGTH = 40
# An address, a template or a shortened sample.
_NOT_A_VALUE = r"://|^(?:arn|urn):|\$\{\w|\{\{|%\(\w+\)|\.\.\."
_AUTHORIZATION = (
    r"""authorization(?:\\?["'])?\]?[ \t]{0,8}[:=,][ \t]{0,8}(?:\\?["'`])?"""
    r"(?:(?P<scheme>bearer|basic|token|bot|apikey|api-key|key) {1,8})?(?P<value>[\w.~+/-]{8,}+=*)(?![(\[])"
)
_BEARER = r"bearer (?P<value>[\w.~+/-]{20,}+=*)"

_SECRET_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "credential", "credentials")
_SECRET_WORDS = frozenset({"pass", "pw", "pwd", "auth", "pat", "passwords", "secrets", "authorization"})
_JOINED_KEY = r"(?:api|access|secret|private|priv|auth|app|master|license|signing|encryption|account)keys?|\w+[^ym]pass"
_NOT_A_SECRET_KEY = (
    "public|pub|publishable|site|config|cache|primary|foreign|sort|partition|hash|row|object|kms|lookup|idempotency"
    "|hot|meta|shortcut|map|group|routing|registry|storage|translation|message|project|issue|gpg|host"
)
_NOT_A_SECRET_TOKEN = (
    "max|min|num|eos|bos|pad|unk|sep|cls|mask|stop|page|next|pagination|continuation|cancellation|idempotency|request"
    "|change|update|creation|lock|sync|color|design|theme"
)
# After a secret word these name the same secret; any other word names something about it, such as its file.
_NEUTRAL_SUFFIX = (
    r"\d+|v\d|base|b|hex|value|data|string|str|json|raw|plain|hash|old|new|prod|production|dev|staging|test|live"
    "|local|ro|rw|primary|secondary|ident"
)
_FLAG_PREFIXES = frozenset({"use", "is", "has", "no", "enable", "disable", "require", "skip", "allow", "show", "ask"})


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def find_secrets(text: str) -> list[_Span]:
    """Return sorted, disjoint spans of secret values. No span holds a line break or a part of a placeholder."""
    if len(text) <= _MAX_CACHED_TEXT_LENGTH:
        return list(_scan_cached(text))
    return list(_scan(text))


def _scan(text: str) -> tuple[_Span, ...]:
    if "[SECRET_" in text:
        text = _regex(PLACEHOLDER_PATTERN).sub(lambda match: "\0" * len(match[0]), text)
    # This has one byte for each character of the text, so their offsets are the same.
    data = text.encode("ascii", "replace")
    lowered = data.lower().decode()
    spans = list(_find_tokens(text, data))
    spans += _find_assigned_values(text, lowered, _NAME_STEMS, _ASSIGNMENT, _is_generated)
    spans += _find_assigned_values(text, lowered, _PASSWORD_STEMS, _PASSWORD_ASSIGNMENT, _is_chosen_password)
    if "authorization" in lowered:
        spans += _find_authorization_values(text, lowered)
    if "bearer" in lowered:
        spans += _find_bearer_tokens(text, lowered)
    if "PRIVATE KEY" in text:
        spans += find_private_keys(text)
    if "://" in text:
        spans += _find_url_secrets(text)
    if "@tcp(" in text:
        spans += _find_login_passwords(_DSN_PASSWORD, text)
    return tuple(merge_overlapping(spans))


# One text passes through several guards, and short texts such as a tool's name come with every step.
_scan_cached = lru_cache(maxsize=64)(_scan)


def is_secret_name(name: str) -> bool:
    """Return whether a variable of this name holds a credential, and not a setting about one."""
    words = significant_words(name)
    if not words or words[0] in _FLAG_PREFIXES or words == ["pwd"]:
        return False
    last = words[-1]
    previous = words[-2] if len(words) > 1 else ""
    previous_two = words[-3:-1]
    if last in ("key", "keys"):
        if last == "keys" or not previous:
            return previous in ("api", "secret", "access", "app") or name == "KEY"
        return previous_two != ["s", "3"] and not _regex(_NOT_A_SECRET_KEY).fullmatch(previous)
    if last == "token":
        return previous_two != ["public", "key"] and not _regex(_NOT_A_SECRET_TOKEN).fullmatch(previous)
    if last == "pwd":
        return previous not in ("old", "first", "second", "render")
    if last in _SECRET_WORDS:
        return True
    if last.endswith(("askpass", "compass", "lowpass", "highpass", "bandpass")):
        return False
    return last.endswith(_SECRET_ENDINGS) or bool(_regex(_JOINED_KEY).fullmatch(last))


def significant_words(name: str) -> list[str]:
    """Split a name into lower-case words, without an ending such as `_FOR_CI` or `_PROD`."""
    words = [word.lower() for word in _regex(WORD_OR_NUMBER).findall(name)]
    if "for" in words:
        del words[words.index("for") :]
    while words and _regex(_NEUTRAL_SUFFIX).fullmatch(words[-1]):
        words.pop()
    return words


def merge_overlapping(spans: Iterable[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            last_start, last_end = merged[-1]
            merged[-1] = (last_start, max(end, last_end))
        else:
            merged.append((start, end))
    return merged


@cache
def _token_regex() -> re.Pattern[str]:
    # A token begins a word, but may follow an escape such as \n or %3D, or a terminal's colour code.
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9\[]m))"
    # With each shape's first letter in front of the look-behind, the search can skip to those letters.
    shapes = (f"{shape[0]}(?<={start}.){shape[1:]}" for shape in _TOKEN_SHAPES)
    return re.compile("|".join(shapes), re.ASCII)


def _find_tokens(text: str, data: bytes) -> Iterator[_Span]:
    # Only a long run of token characters can hold a token, and a byte search finds such runs cheaply.
    mask = data.translate(_TOKEN_MASK) + b" "
    shortest_run = b"x" * _MIN_TOKEN_LENGTH
    end = 0
    while (start := mask.find(shortest_run, end)) >= 0:
        end = mask.find(b" ", start)
        # A run of hexadecimal digits is a hash or an id. Every token shape has some other letter.
        if not data[start:end].strip(b"0123456789abcdef-"):
            continue
        for match in _token_regex().finditer(text, start, end):
            if match["plain"] and not looks_random(match["plain"]):
                continue
            if match["jwt"] is None or match["jwt"].count(".") >= 2:
                yield match.span()


def _find_assigned_values(
    text: str, lowered: str, stems: Iterable[str], assignment: str, is_secret: Callable[[str], bool]
) -> Iterator[_Span]:
    """Find the values that pass `is_secret` and are assigned to a secret's name."""
    for stem in stems:
        if stem not in lowered:
            continue
        for match in _regex(stem + assignment).finditer(lowered):
            start, end = match.span("quoted" if match["quoted"] else "bare")
            up_to_name_end = text[max(0, match.start() - _MAX_NAME_PREFIX_LENGTH) : match.start("named")]
            name = _regex(r"[^\w-]").split(up_to_name_end)[-1]
            if is_secret_name(name) and is_secret(text[start:end]):
                yield start, end


def _is_generated(value: str) -> bool:
    if not value.isascii() or not value.isprintable() or _regex(_NOT_A_VALUE).search(value):
        return False
    return _is_aws_secret_key(value) or looks_random(value)


def _is_chosen_password(value: str) -> bool:
    return looks_like_password(value) and not _regex(f"{_NOT_A_VALUE}|{_NOT_A_PASSWORD}").search(value)


def _is_aws_secret_key(value: str) -> bool:
    """Recognise an AWS secret key by its length, because its slashes can make it look like a path."""
    if len(value) != _AWS_SECRET_KEY_LENGTH or value.isalpha():
        return False
    return bool(_regex(r"(?=.*[a-z])(?=.*[A-Z]{2})[A-Za-z0-9+/]{40}").match(value))


def _find_authorization_values(text: str, lowered: str) -> Iterator[_Span]:
    for match in _regex(_AUTHORIZATION).finditer(lowered):
        start, end = match.span("value")
        if _is_authorization_secret(match["scheme"], text[start:end]):
            yield start, end


def _is_authorization_secret(scheme: str | None, value: str) -> bool:
    if scheme == "basic" and _is_encoded_login(value):
        return True
    has_letters_and_digits = _regex(r"[a-zA-Z]").search(value) and len(_regex(r"\d").findall(value)) > 2
    if scheme and has_letters_and_digits:
        return True
    return looks_random(value)


def _is_encoded_login(encoded: str) -> bool:
    try:
        login = binascii.a2b_base64(encoded + "==").decode()
    except ValueError:
        return False
    return ":" in login and login.isprintable()


def _find_bearer_tokens(text: str, lowered: str) -> Iterator[_Span]:
    for match in _regex(_BEARER).finditer(lowered):
        start, end = match.span("value")
        if looks_random(text[start:end]):
            yield start, end


def _find_url_secrets(text: str) -> Iterator[_Span]:
    yield from _find_login_passwords(_URL_PASSWORD, text)
    for shape in _WEBHOOKS:
        for match in _regex(shape).finditer(text):
            yield match.span(1)


def _find_login_passwords(pattern: str, text: str) -> Iterator[_Span]:
    for match in _regex(pattern).finditer(text):
        user, password = match.groups()
        if not _regex(_TEMPLATE).search(password) and not _is_stock_login(user, password):
            yield match.span(2)


def _is_stock_login(user: str, password: str) -> bool:
    if len(password) < _MIN_URL_PASSWORD_LENGTH or is_stock_password(password):
        return True
    return password == user and not looks_like_password(password) and not looks_random(password)
