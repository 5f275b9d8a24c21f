"""Finds the values in a `.env` file that should be hidden."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.guards.secret_patterns import find_secrets, is_secret_name, looks_random

_SAMPLE_WORDS = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "schema"})
_CODE_SUFFIXES = frozenset({"py", "js", "mjs", "cjs", "ts", "lua", "go", "rs", "rb", "md"})
_MIN_SECRET_LENGTH = 8
"""A shorter value is hidden only for its name, and only after that name."""
_MIN_DISTINCT_CHARACTERS = 4
_MIN_ENCODED_LENGTH = 20
_MIN_PASSPHRASE_LENGTH = 16
_MIN_HYPHENATED_PASSPHRASE_LENGTH = 20

_ASSIGNMENT_START = (
    r"(?<![^\r\n])\ufeff?[ \t]*+(?P<comment>#++[ \t]*+)?(?:export[ \t]++)?(?P<name>[A-Za-z_][\w.-]*+)[ \t]*+=[ \t]*+"
)
_QUOTED_VALUE = r"""(?s)(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|`([^`]*+)`)(?![^\s#;])"""

_TRIVIAL_VALUE = (
    r"(?i:true|false|yes|no|on|off|null|none|nil|undefined|enabled|disabled|required|optional)|[+-]?\d{1,5}|\W{0,5}|[*.-]++"
    r"|\$\{[^}]*+\}|\$[A-Z_][A-Z_0-9]*+|\$[a-z_]++|\$\(.*\)|<[\w -]++>|\[SECRET_[0-9a-f]{8}\]|-----.*-----"
)
_PATH = r"(?:~|\.{1,2}|\$\w++|\$\{\w++\})?/[\w.@/ :${}*-]*+|[A-Za-z]:[\\/].*"
_URL = r"[a-zA-Z][\w+.:-]{0,40}://\S*+"
_ORDINARY_VALUES = (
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
_DUMMY_VALUE = (
    r"(?i)(?:(?:your|my|the|some|super|test|dev|dummy|fake|example|not|a|api|access|secret|key|token|password|here"
    r"|change|replace|this|me|goes)[ _-]?)++|0?1234567890?|1234567?8?"
)


@dataclass(frozen=True, slots=True)
class EnvSecret:
    name: str
    value: str
    is_distinctive: bool
    """Whether the value can be replaced wherever it appears, and not only after its name."""


def is_env_file(name: str) -> bool:
    """Return whether a file of this name holds real settings, and not a sample of them."""
    base_name = re.split(r"[\\/]", name)[-1].lower().rstrip("~")
    parts = re.split(r"[._-]", base_name)
    if not _SAMPLE_WORDS.isdisjoint(parts) or parts[-1] in _CODE_SUFFIXES:
        return False
    if re.match(r"\.(?:env|envrc|flaskenv)(?:[._-]|$)", base_name):
        return True
    return base_name.endswith(".env") or base_name == ".dev.vars"


def env_files_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        # This quick test rules out most names before the slower `is_env_file`.
        candidates = (name for name in os.listdir(folder) if "env" in name.lower() or "vars" in name.lower())
        return [folder / name for name in candidates if is_env_file(name)]
    return []


def env_secrets(text: str) -> list[EnvSecret]:
    """Return the secrets of a .env file in order. Each is spelled as in the file, and none has a line break."""
    return [
        EnvSecret(name, secret, _is_distinctive(secret, is_secret_name(name)))
        for name, value in _parse_assignments(text)
        for line in value.splitlines()
        for secret in _find_value_secrets(name, line.strip())
    ]


def _parse_assignments(text: str) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each assignment."""
    assignment_regex = re.compile(_ASSIGNMENT_START)
    quoted_regex = re.compile(_QUOTED_VALUE)
    line_break_regex = re.compile(r"[\r\n]")
    position = 0
    while assignment := assignment_regex.search(text, position):
        name = assignment["name"]
        is_commented_out = bool(assignment["comment"])
        value_start = assignment.end()
        line_break = line_break_regex.search(text, value_start)
        line_end = line_break.start() if line_break else len(text)
        # A quoted value may span lines, but not in a comment.
        quoted = quoted_regex.match(text, value_start, line_end if is_commented_out else len(text))
        if quoted:
            value = quoted[quoted.lastindex or 0]
            position = quoted.end()
        else:
            # A # begins a comment only after a space, which may be the character just before the value.
            before_comment = re.split(r"[ \t]#", text[value_start - 1 : line_end])[0]
            # An opening quote that is never closed is not part of the value.
            value = before_comment[1:].lstrip("\"'`")
            position = line_end
        # A password that is commented out may still be valid; any other comment is prose or an unused setting.
        if not is_commented_out or is_secret_name(name):
            yield name, value


def _find_value_secrets(name: str, value: str) -> list[str]:
    default = re.fullmatch(r"\$\{\w++:?[-=]([^}]*+)\}", value)
    if default:
        value = default[1]
    if _is_trivial(value):
        return []
    known_shapes = [value[start:end] for start, end in find_secrets(value)]
    if re.match(_URL, value):
        return known_shapes or _find_url_secrets(name, value)
    if is_secret_name(name):
        if _is_key_file_path(value) or _is_built_from_variables(value):
            return []
        return [value]
    if len(value) < _MIN_SECRET_LENGTH or _is_built_from_variables(value):
        return known_shapes
    if all(_is_ordinary(item) for item in re.split(r", ?", value)):
        return known_shapes
    return [value]


def _find_url_secrets(name: str, url: str) -> list[str]:
    """Find a key in the user part, the query or the path of a URL, as in a DSN or a webhook."""
    # Normally a slash ends the host, but a settings file may hold a password that nobody escaped.
    unescaped_password = re.match(r"[^/]++//[\w.-]*+:(?!\d++/|\$)([^/@]*+/[^@]*+)@", url)
    if unescaped_password:
        return [unescaped_password[1]]
    may_hold_key = "@" in url or "?" in url or "hook" in (name + url).lower() or is_secret_name(name)
    if not may_hold_key:
        return []
    return [piece for piece in re.findall(r"[\w-]{16,}", url) if looks_random(piece)]


def _is_trivial(value: str) -> bool:
    if not re.fullmatch(_TRIVIAL_VALUE, value):
        return False
    # A private key's marker alone is trivial. A whole key on one line, with escaped line breaks, is not.
    is_key_on_one_line = len(value) >= _MIN_SECRET_LENGTH and re.fullmatch(r"-----.*\\n.*", value)
    return not is_key_on_one_line


def _is_key_file_path(value: str) -> bool:
    return bool(re.fullmatch(_PATH, value)) and value.count("/") + value.count(":") > 1 and not looks_random(value)


def _is_built_from_variables(value: str) -> bool:
    literal_part = re.sub(r"\$\{\w++\}|(?<![\w$])\$[A-Z_]{2}[A-Z_0-9]*+\b", "", value)
    return literal_part != value and not re.search(r"\d", literal_part) and not looks_random(literal_part)


def _is_ordinary(value: str) -> bool:
    if re.fullmatch(r"[a-z]{0,7}", value):
        return True
    return any(re.fullmatch(shape, value) for shape in _ORDINARY_VALUES) and not _is_random_base64(value)


def _is_random_base64(value: str) -> bool:
    if len(value) < _MIN_ENCODED_LENGTH or value.isdigit():
        return False
    return bool(re.fullmatch(r"[A-Za-z0-9+/]++", value)) and looks_random(value)


def _is_distinctive(value: str, has_secret_name: bool) -> bool:
    if len(value) < _MIN_SECRET_LENGTH or len(set(value)) < _MIN_DISTINCT_CHARACTERS:
        return False
    if re.fullmatch(_DUMMY_VALUE, value):
        return False
    if looks_random(value):
        return True
    if re.fullmatch(r"[A-Za-z_. -]++", value):
        return _is_passphrase(value, has_secret_name)
    # A number at the end of a name, as in app_db_2, does not make it rare.
    return has_secret_name or not re.fullmatch(r"[A-Za-z]++(?:[_. -][A-Za-z0-9]++)++|[A-Za-z]++\d{1,2}", value)


def _is_passphrase(value: str, has_secret_name: bool) -> bool:
    """Tell a passphrase from other words. Under an ordinary name, they are more likely a title or a slug."""
    if has_secret_name:
        return len(value) >= _MIN_PASSPHRASE_LENGTH
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", value)
    return len(value) >= _MIN_HYPHENATED_PASSPHRASE_LENGTH and len(words) >= 3 and value.count("-") >= 2
