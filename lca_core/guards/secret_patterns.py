"""Finds credentials in text by their shape. Every scan is linear in the length of the text."""

import binascii
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

Span = tuple[int, int]

_PLACEHOLDER = r"\[SECRET_[0-9a-f]{8}\]"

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
_SHORTEST_TOKEN = 20
_LONGEST_REMEMBERED = 16_000
_TOKEN_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
_TOKEN_MASK = bytes(ord("x") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Z0-9]{8,}/[A-Za-z0-9/]{20,})",
    r"/api/webhooks/\d{15,}/([A-Za-z0-9_-]{50,})",
)

_URL_PASSWORD = r"""://[^\s/:?#"'`<>\[\]]{0,256}+:(?!\d+[?#,;&])([^\s/"`<>\0]{1,2048})@(?=[\w\[$%{</\0])"""
_TEMPLATE = (
    r"\$\{|\$\(|\{[\w.\[\]'()!:]*\}|\{\{|#\{|%\(\w+\)|^%[sdvq]$|^%\w+%$|^\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+|\d)$"
    r"|^[<\[].*[>\]]$|^(?:\*+|x{3,}|X{3,}|\.+|\u2026)$|^'.*'$"
    r"|(?i:^:?(?:(?:your|my|db|user)[_-]?)?(?:pass|password|passwd|pwd)$)|^(?:[A-Z]+_)*(?:TOKEN|PASSWORD|KEY|SECRET)$"
)

# One search for each stem is much faster than one search for any of them.
_NAME_STEMS = ("key", "token", "secret", "pass", "pwd", "auth", "credential")
_ASSIGNMENT = (
    r"""[\w.-]{0,40}+(?P<named>)(?:\\?["'])?\]?(?:: ?&?\w{3,8}(?= ?=))?[ \t]{0,40}+(?::=|=>|[:=])\s{0,40}+"""
    r"""(?:[bru]?\\?(?P<quote>["'`])(?P<quoted>[^\s"'`\\\0]{16,4096}+)\\?(?P=quote)"""
    r"""|(?P<bare>[\w+/-]{20,4096}+={0,2})(?![^\s;&,"'\\]))"""
)
# An address, a template or an abridged sample.
_NOT_A_VALUE = r"://|^(?:arn|urn):|\$\{\w|\{\{|%\(\w+\)|\.\.\."
_AUTHORIZATION = (
    r"""authorization(?:\\?["'])?\]?[ \t]{0,8}[:=,][ \t]{0,8}(?:\\?["'`])?"""
    r"(?:(?P<scheme>bearer|basic|token|bot|apikey|api-key|key) {1,8})?(?P<value>[\w.~+/-]{8,}+=*)(?![(\[])"
)
_BEARER = r"bearer (?P<value>[\w.~+/-]{20,}+=*)"

_KEY_MARKER = r"---- ?(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)++"
_ESCAPE = r"(?:\\{1,4}[rn])"
_BODY = rf"{_BASE64}(?:{_ESCAPE}++{_BASE64})*+"
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment|Charset|Hash): "
_LINE_END = rf"""{_ESCAPE}*+(?:["'`]\W*+|[\s\\]*+)"""
# What listings, searches, diffs, comments and string literals put in front of a line of a key.
_LINE_START = (
    r"(?:[^\s:]{1,200}+:(?:\d++:|(?=\S))|\S{1,200}-\d{1,9}-|[ \t]*+\d++[ \t|:\u2192])??"
    r"""[ \t#*>|-]*+(?://[ \t]++|\+[ \t]++)?(?:[^"'`]{0,40}+["'`])?"""
)

_SECRET_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "credential", "credentials")
_SECRET_WORDS = frozenset({"pass", "pw", "pwd", "auth", "pat", "passwords", "secrets", "authorization"})
_JOINED_KEY = r"(?:api|access|secret|private|priv|auth|app|master|license|signing|encryption|account)keys?|\w+[^ym]pass"
_NOT_A_SECRET_KEY = (
    "public|pub|publishable|site|config|cache|primary|foreign|sort|partition|hash|row|object|kms|lookup|idempotency"
    "|hot|meta|shortcut|map|group|routing|registry|storage|translation|message|project|issue|gpg|host"
)
_NOT_A_SECRET_TOKEN = (
    "max|min|num|eos|bos|pad|unk|sep|cls|mask|stop|page|next|pagination|continuation|cancellation|idempotency|request"
    "|change|update|creation|lock|sync"
)
# After a secret word these name the same secret; any other word names something about it, such as its file.
_SAME_SECRET = (
    r"\d+|v\d|base|b|hex|value|data|string|str|json|raw|plain|hash|old|new|prod|production|dev|staging|test|live"
    "|local|ro|rw|primary|secondary"
)
_SWITCHES = frozenset({"use", "is", "has", "no", "enable", "disable", "require", "skip", "allow", "show", "ask"})


@cache
def _regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(pattern, flags)


def find_secrets(text: str) -> list[Span]:
    """Sorted, disjoint spans of secret values. None holds a line break or a part of a placeholder."""
    return list(_recently_found(text) if len(text) <= _LONGEST_REMEMBERED else _found(text))


def _found(text: str) -> tuple[Span, ...]:
    if "[SECRET_" in text:
        text = _regex(_PLACEHOLDER).sub(lambda match: "\0" * len(match[0]), text)
    # One byte for each character, so offsets carry over.
    data = text.encode("ascii", "replace")
    lowered = data.lower().decode()
    spans = [*_tokens(text, data), *_named_values(text, lowered), *_header_values(text, lowered), *_key_bodies(text)]
    if "://" in text:
        spans += _url_passwords(text)
        spans += (match.span(1) for shape in _WEBHOOKS for match in _regex(shape).finditer(text))
    return tuple(_merged(spans))


# One text passes several guards on its way, and names such as a tool's come with every step.
_recently_found = lru_cache(maxsize=64)(_found)


def is_secret_name(name: str) -> bool:
    """Whether a variable of this name holds a credential, as opposed to a setting about one."""
    words = [word.lower() for word in _regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(name)]
    if "for" in words:
        del words[words.index("for") :]
    while words and _regex(_SAME_SECRET).fullmatch(words[-1]):
        words.pop()
    if not words or words[0] in _SWITCHES or words == ["pwd"]:
        return False
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last in ("key", "keys"):
        if last == "keys" or not before:
            return before in ("api", "secret", "access", "app") or name == "KEY"
        return words[-3:-1] != ["s", "3"] and not _regex(_NOT_A_SECRET_KEY).fullmatch(before)
    if last == "token":
        return words[-3:-1] != ["public", "key"] and not _regex(_NOT_A_SECRET_TOKEN).fullmatch(before)
    if last in _SECRET_WORDS:
        return before not in ("old", "first", "second", "render") or last != "pwd"
    if last.endswith(("askpass", "compass")):
        return False
    return last.endswith(_SECRET_ENDINGS) or bool(_regex(_JOINED_KEY).fullmatch(last))


def _url_passwords(text: str) -> list[Span]:
    return [match.span(1) for match in _regex(_URL_PASSWORD).finditer(text) if not _regex(_TEMPLATE).search(match[1])]


def looks_random(value: str) -> bool:
    """Whether `value` reads as generated, not as words, a path or a version."""
    if len(set(value)) < 7:
        return False
    if _regex(r"[0-9a-fA-F]{8}[0-9a-fA-F-]{8,}").fullmatch(value):
        return True
    if max(map(len, _regex(r"[_.:/,-]").split(value))) < 10:
        return False
    pieces = _regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(value)
    spoken = sum(len(piece) for piece in pieces if _is_pronounceable(piece.lower()))
    return spoken < 0.6 * sum(map(len, pieces))


def _is_pronounceable(word: str) -> bool:
    vowels = sum(map(word.count, "aeiouy"))
    return len(word) >= 3 and vowels * 5 >= len(word) and not _regex(r"[^aeiouy]{5}|q[^ul]|j[^aeious]").search(word)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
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


def _tokens(text: str, data: bytes) -> Iterator[Span]:
    # Only long runs of token characters can hold a token, and a byte search finds those at little cost.
    mask, run, end = data.translate(_TOKEN_MASK) + b" ", b"x" * _SHORTEST_TOKEN, 0
    while (start := mask.find(run, end)) >= 0:
        end = mask.find(b" ", start)
        if not data[start:end].strip(b"0123456789abcdef-"):  # A hash or an id. Every shape has another letter.
            continue
        for match in _token_regex().finditer(text, start, end):
            if match["plain"] and not looks_random(match["plain"]):
                continue
            if match["jwt"] is None or match["jwt"].count(".") >= 2:
                yield match.span()


def _named_values(text: str, lowered: str) -> Iterator[Span]:
    for stem in filter(lowered.__contains__, _NAME_STEMS):
        for match in _regex(stem + _ASSIGNMENT).finditer(lowered):
            start, end = match.span("quoted" if match["quoted"] else "bare")
            name = _regex(r"[^\w-]").split(text[max(0, match.start() - 40) : match.start("named")])[-1]
            if is_secret_name(name) and _is_generated(text[start:end]):
                yield start, end


def _is_generated(value: str) -> bool:
    if not value.isascii() or not value.isprintable() or _regex(_NOT_A_VALUE).search(value):
        return False
    # The length of an AWS secret key, whose slashes can make it look like a path.
    if _regex(r"(?=.*[a-z])(?=.*[A-Z]{2})[A-Za-z0-9+/]{40}").match(value) and len(value) == 40 and not value.isalpha():
        return True
    return looks_random(value)


def _header_values(text: str, lowered: str) -> Iterator[Span]:
    for match in _regex(_AUTHORIZATION).finditer(lowered) if "authorization" in lowered else ():
        start, end = match.span("value")
        value = text[start:end]
        mixed = _regex(r"[a-zA-Z]").search(value) and len(_regex(r"\d").findall(value)) > 2
        if (match["scheme"] == "basic" and _is_login(value)) or (match["scheme"] and mixed) or looks_random(value):
            yield start, end
    for match in _regex(_BEARER).finditer(lowered) if "bearer" in lowered else ():
        start, end = match.span("value")
        if looks_random(text[start:end]):
            yield start, end


def _is_login(encoded: str) -> bool:
    try:
        login = binascii.a2b_base64(encoded + "==").decode()
    except ValueError:
        return False
    return ":" in login and login.isprintable()


def _key_bodies(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" not in text:
        return
    start, begun = 0, False
    for marker in _regex(_KEY_MARKER).finditer(text):
        end = marker.start() - (marker.start() > start and text[marker.start() - 1] == "-")
        yield from _key_body(text, start, end, begun, ended=marker[1] == "END")
        start, begun = marker.end(), marker[1] == "BEGIN"
    yield from _key_body(text, start, len(text), begun, ended=False)


def _key_body(text: str, start: int, end: int, begun: bool, ended: bool) -> list[Span]:
    """The key material in a stretch of text that follows a BEGIN marker, precedes an END marker, or both."""
    if not begun and not ended:
        return []
    if begun and ended:
        spaced = _regex(rf"{_ESCAPE}*+ *+({_BASE64}(?: ++{_BASE64})*+) *+").fullmatch(text, start, end)
        if spaced and any(map(_is_key_material, spaced[1].split())):
            return [spaced.span(1)]
    lines = [line.span() for line in _regex(r"(?<![^\r\n])[^\r\n]*").finditer(text[start:end])]
    found = [
        _key_line(text, start + left, start + right, begun and left == 0, ended and start + right == end)
        for left, right in lines
    ]
    if begun and ended and None not in found and (len(lines) > 1 or text.startswith("\\", start)):
        return [span for span in found if span and span[0] < span[1]]
    return (_adjoining(text, found) if begun else []) + (_adjoining(text, reversed(found)) if ended else [])


def _key_line(text: str, start: int, end: int, after_begin: bool, before_end: bool) -> Span | None:
    """The span of a line's body: empty if a key may hold such a line without one, None if no key holds it."""
    if after_begin:
        inline = rf"{_ESCAPE}*+(?:{_KEY_HEADER}[^\\]*+{_ESCAPE}++)*+({_BODY})"
        if match := _regex(inline).match(text, start, end):
            return match.span(1)
        return (start, start) if _regex(_LINE_END).fullmatch(text, start, end) else None
    if before_end:
        # Read backwards, because a search for a body that ends at the marker would be quadratic.
        match = _regex(r"((?:[rn]\\{1,4})*+)([A-Za-z0-9+/=\\]*+)").match(text[start:end][::-1])
        if match and match[2].strip("+") and (match[1] or len(match[2]) >= 16):
            return end - match.end(2), end - match.start(2)
        return start, start
    if _regex(_LINE_START + _KEY_HEADER).match(text, start, end):
        return start, start
    if match := _regex(rf"{_LINE_START}({_BODY}){_LINE_END}").fullmatch(text, start, end):
        is_line_number = match[1].isdigit() and text[match.end(1) : end].isspace()
        return (start, start) if is_line_number or match[1] == "+" else match.span(1)
    filler = rf"{_LINE_START}[\0.]*+{_LINE_END}"
    return (start, start) if _regex(filler).fullmatch(text, start, end) else None


def _adjoining(text: str, lines: Iterable[Span | None]) -> list[Span]:
    """The lines next to a lone marker, if they are a key's and not the code or prose around a mention of one."""
    spans: list[Span] = []
    full = False
    for span in lines:
        if span is None:
            break
        body = text[span[0] : span[1]]
        if not body:
            continue
        # Only a key's last line and a PGP checksum are short.
        if not full and len(spans) > 2:
            break
        spans.append(span)
        if _is_key_material(body):
            full = True
        elif full:
            break
    return spans if full else []


def _is_key_material(line: str) -> bool:
    return len(line) >= 40 or looks_random(line) or (line.endswith("=") and len(line) % 4 == 0)
