"""Reads the values of a `.env` file that are worth hiding."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lca_core.guards.secret_patterns import find_secrets, is_secret_name, looks_random

_SAMPLE_MARKS = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "schema"})
_CODE_SUFFIXES = frozenset({"py", "js", "mjs", "cjs", "ts", "lua", "go", "rs", "rb", "md"})

_NAME = r"(?<![^\r\n])\ufeff?[ \t]*+(?P<off>#++[ \t]*+)?(?:export[ \t]++)?(?P<name>[A-Za-z_][\w.-]*+)[ \t]*+=[ \t]*+"
_QUOTED = r"""(?s)(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|`([^`]*+)`)(?![^\s#;])"""

_TRIVIAL = (
    r"(?i:true|false|yes|no|on|off|null|none|nil|undefined|enabled|disabled|required|optional)|[+-]?\d{1,5}|\W{0,5}|[*.-]++"
    r"|\$\{[^}]*+\}|\$[A-Z_][A-Z_0-9]*+|\$[a-z_]++|\$\(.*\)|<[\w -]++>|\[SECRET_[0-9a-f]{8}\]|-----.*-----"
)
_PATH = r"(?:~|\.{1,2}|\$\w++|\$\{\w++\})?/[\w.@/ :${}*-]*+|[A-Za-z]:[\\/].*"
_URL = r"[a-zA-Z][\w+.:-]{0,40}://\S*+"
_ORDINARY = (
    r"(?i:development|production|staging|testing|localhost|critical|warnings?|information|verbose|standard|default"
    r"|disabled|internal|external|database|filesystem|postgres|postgresql|memcached)",
    r"[+-]?[\d.,_]++ ?(?i:[kmgt]i?b?|ms|[smhd]|%)?",
    r"[v^~=<>]{0,2}\d++(?:\.[\dx]++)++(?:[-+]?[a-z][\w.+-]{0,20})?",  # a version
    r"(?:[\w-]++\.)++[A-Za-z][A-Za-z0-9]{0,15}(?::\d++)?",  # a host, a file or a dotted name
    r"(?:[\w.-]++|\[[\da-f:]++\]):\d{1,5}|[\d.]++/\d\d?",
    r"[\w.-]++(?:/[\w.+*-]*+)++(?::[\w.-]++)?",  # a relative path, a time zone or an image
    r"[a-z][a-z0-9.-]*+:(?:latest|v?\d[\w.-]{0,20})",
    r"[a-z]{2}_[A-Z]{2}(?:\.[\w-]++)?|[a-z]{2}-[a-z]{4,9}-\d",  # a locale, a cloud region
    r"\d{4}-\d\d-\d\d[\dT:.Z +-]*+",
    r"--?[a-z][\w=. -]*+",
    _PATH,
    _URL,
)
_STOCK_VALUE = (
    r"(?i)(?:(?:your|my|the|some|super|test|dev|dummy|fake|example|not|a|api|access|secret|key|token|password|here"
    r"|change|replace|this|me|goes)[ _-]?)++|0?1234567890?|1234567?8?"
)


class EnvSecret(NamedTuple):
    name: str
    value: str
    # Whether the value can be replaced wherever it appears, and not only after its name.
    distinctive: bool


def is_env_file(name: str) -> bool:
    """Whether a file of this name holds real settings, as opposed to a sample of them."""
    parts = re.split(r"[._-]", base := re.split(r"[\\/]", name)[-1].lower().rstrip("~"))
    if not _SAMPLE_MARKS.isdisjoint(parts) or parts[-1] in _CODE_SUFFIXES:
        return False
    return bool(re.match(r"\.(?:env|envrc|flaskenv)(?:[._-]|$)", base)) or base.endswith(".env") or base == ".dev.vars"


def env_files_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        # Most names are ruled out sooner than `is_env_file` could.
        names = (name for name in os.listdir(folder) if "env" in name.lower() or "vars" in name.lower())
        return [folder / name for name in names if is_env_file(name)]
    return []


def env_secrets(text: str) -> list[EnvSecret]:
    """The secrets in the order of the file, each spelled as it is there and none with a line break."""
    return [
        EnvSecret(name, secret, _is_distinctive(secret, is_secret_name(name)))
        for name, value in _assignments(text)
        for line in value.splitlines()
        for secret in _secrets_in(name, line.strip())
    ]


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    names, quoted, line_ends = re.compile(_NAME), re.compile(_QUOTED), re.compile(r"[\r\n]")
    position = 0
    while assignment := names.search(text, position):
        name, start = assignment["name"], assignment.end()
        position = end.start() if (end := line_ends.search(text, start)) else len(text)
        if closed := quoted.match(text, start, position if assignment["off"] else len(text)):
            value, position = closed[closed.lastindex or 0], closed.end()
        else:
            # A # begins a comment only after a space. An opening quote that nothing closes is no part of the value.
            value = re.split(r"[ \t]#", text[start - 1 : position])[0][1:].lstrip("\"'`")
        # A password that is commented out may still be valid; any other comment is prose or a spare setting.
        if not assignment["off"] or is_secret_name(name):
            yield name, value


def _secrets_in(name: str, value: str) -> list[str]:
    if default := re.fullmatch(r"\$\{\w++:?[-=]([^}]*+)\}", value):
        value = default[1]
    if re.fullmatch(_TRIVIAL, value) and not (len(value) >= 8 and re.fullmatch(r"-----.*\\n.*", value)):
        return []
    found = [value[start:end] for start, end in find_secrets(value)]
    if re.match(_URL, value):
        return found or _url_secrets(name, value)
    if is_secret_name(name):
        return [] if _is_key_file(value) or _is_composed(value) else [value]
    if len(value) < 8 or _is_composed(value) or all(map(_is_ordinary, re.split(r", ?", value))):
        return found
    return [value]


def _url_secrets(name: str, url: str) -> list[str]:
    """A key in the place of the user, in the query or in the path, as in a DSN or a webhook."""
    # Elsewhere a slash ends the host, but a settings file may hold a password that nobody escaped.
    if unescaped := re.match(r"[^/]++//[\w.-]*+:(?!\d++/|\$)([^/@]*+/[^@]*+)@", url):
        return [unescaped[1]]
    pieces = re.findall(r"[\w-]{16,}", url)
    carries_key = "@" in url or "?" in url or "hook" in (name + url).lower() or is_secret_name(name)
    return [piece for piece in pieces if looks_random(piece)] if carries_key else []


def _is_key_file(value: str) -> bool:
    return bool(re.fullmatch(_PATH, value)) and value.count("/") + value.count(":") > 1 and not looks_random(value)


def _is_composed(value: str) -> bool:
    rest = re.sub(r"\$\{\w++\}|(?<![\w$])\$[A-Z_]{2}[A-Z_0-9]*+\b", "", value)
    return rest != value and not re.search(r"\d", rest) and not looks_random(rest)


def _is_ordinary(value: str) -> bool:
    if re.fullmatch(r"[a-z]{0,7}", value):
        return True
    return any(re.fullmatch(shape, value) for shape in _ORDINARY) and not (len(value) >= 20 and _is_encoded(value))


def _is_encoded(value: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9+/]++", value)) and not value.isdigit() and looks_random(value)


def _is_distinctive(value: str, secret_name: bool) -> bool:
    if len(value) < 8 or len(set(value)) < 4 or re.fullmatch(_STOCK_VALUE, value):
        return False
    if looks_random(value):
        return True
    if re.fullmatch(r"[A-Za-z_. -]++", value):
        # Several words are a passphrase under a secret's name, and more likely a title or a slug under another.
        words = len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", value))
        return len(value) >= 16 and (secret_name or (words >= 3 and value.count("-") >= 2 and len(value) >= 20))
    # A number at the end of a name, as in app_db_2, does not make it rare.
    return secret_name or not re.fullmatch(r"[A-Za-z]++(?:[_. -][A-Za-z0-9]++)++|[A-Za-z]++\d{1,2}", value)
