"""Decides by a setting's name and value which parts of the value are secret."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from lca_core.guards.passwords import is_stock_password, looks_like_password, looks_random
from lca_core.guards.secret_patterns import PLACEHOLDER_PATTERN, find_secrets, is_secret_name
from lca_core.guards.setting_names import NameKind, classify_name, ends_in_password_word

_MIN_SECRET_LENGTH = 8
"""A shorter value is hidden only for its name, or for its file's."""
_MIN_PASSWORD_LENGTH = 3
MIN_DISTINCTIVE_LENGTH = 6
_MIN_DISTINCT_CHARACTERS = 4
_MIN_ENCODED_LENGTH = 20
_MIN_PASSPHRASE_LENGTH = 16
_MIN_HYPHENATED_PASSPHRASE_LENGTH = 20
_MAX_LEAD_LENGTH = 60

_TRIVIAL_VALUE = (
    r"(?i:true|false|yes|no|on|off|null|none|nil|undefined|enabled|disabled|required|optional)|[+-]?\d{1,5}|\W{0,5}|[*.-]++"
    r"|\$\{[^}]*+\}|\$[A-Z_][A-Z_0-9]*+|\$[a-z_]++|\$\(.*\)|<[\w -]++>|-----.*-----"
    rf"|{PLACEHOLDER_PATTERN}"
)
_PATH = r"(?:~|\.{1,2}|\$\w++|\$\{\w++\})?/[\w.@/ :${}*-]*+|[A-Za-z]:[\\/].*"
_URL = r"[a-zA-Z][\w+.:-]{0,40}://\S*+"
_EMAIL_ADDRESS = r"(?:[^<>@]{0,80}+<)?[\w.+-]++@(?:[\w-]++\.)++[a-z]{2,}>?|[a-z.-]++@localhost"
_ORDINARY_VALUES = (
    r"(?i:development|production|staging|testing|localhost|critical|warnings?|information|verbose|standard|default"
    r"|disabled|internal|external|database|filesystem|postgres|postgresql|memcached)",
    r"[+-]?[\d.,_]++ ?(?i:[kmgt]i?b?|ms|[smhd]|%)?",
    r"[v^~=<>]{0,2}\d++(?:\.[\dx]++)++(?:[-+]?[a-z][\w.+-]{0,20})?",  # a version
    r"(?:[\w-]++\.)++[A-Za-z][A-Za-z0-9]{0,15}(?::\d++)?",  # a host, a file or a dotted name
    r"(?:[\w.-]++|\[[\da-f:]++\]):\d{1,5}|[\d.]++/\d\d?",
    r"[\w.-]++(?:/[\w.+*-]*+)++(?::[\w.-]++)?",  # a relative path, a time zone or an image
    r"[a-z][a-z0-9.-]*+:(?:latest|v?\d[\w.-]{0,20})",
    r"[a-z]{2}_[A-Z]{2}(?:\.[\w-]++)?|[a-z]{2}-[a-z]{4,9}-?\d(?:-?[a-z])?",  # a locale, a cloud region or zone
    r"(?:ami|vpc|subnet|sg|vol|snap|igw|rtb|i)-[0-9a-f]{8,17}|arn:aws[\w:/*.+=@-]++",  # a resource at AWS
    r"[\d*/,?-]++(?: [\dA-Z*/,?#-]++){4,6}",  # a schedule
    r"[\w:]++=(?:trace|debug|info|warn|error|off)",  # a log filter
    r"(?:-X[\w:+=.-]++ ?)++",  # options of the JVM
    r"\d{4}-\d\d-\d\d[\dT:.Z +-]*+",
    r"--?[a-z][\w=. -]*+",
    _EMAIL_ADDRESS,
    _PATH,
    _URL,
)
# A value that comes from elsewhere: a template's field, an encrypted value, a vault's address, a variable's name.
_REFERENCE = (
    r"\$?\{\{.*\}\}|<%.*%>|\{%.*%\}|[#%]\{.*\}|\$\$\{?[A-Z_]++\}?|\{[\w.:$]*+\}|%[\w.()]++%|%\(\w++\)s|%[sd]|%~\w++|@[\w.]++@"
    r"|<<.*>>|\(\(.*\)\)|#\{.*\}#|__\w+__|\$\(.*|`.*`|\$env:\w++|ENC[(\[].*|\{cipher\}.*|\$ANSIBLE_VAULT.*|@Microsoft\.KeyVault.*"
    r"|(?:env|file|vault|ssm|arn|classpath|secretref|os\.environ)[:/].*|[A-Z]++(?:_[A-Z]++)++"
)
_TEMPLATE_FIELD = r"\$\{\w|\{\{[ .]|<%=|\$\(\w"
_VERSION_RANGE = r"[v^~=<>]{0,2} ?\d{1,4}+(?:\.[\dx]{1,4}+)++(?:-[\w.]++)?|[\^~]\d++|(?:workspace|npm|catalog|dep):.*"
_BRANCH_VERSION = r"dev-(?:master|main)"
_VALIDATION_RULES = r"(?:required|nullable|sometimes)(?:\|[a-z_]++(?::[\w,]++)?)++"
_SOURCE_FILE = r"[\w./-]+\.(?:md|rst|html|[jt]sx?|vue|py|rb|php)"
_CONTROLLER_ACTION = r"[a-z_/]*(?:password|session|token)s?#[a-z_]++"
_COMMAND = r"(?:node|npx?m?|pnpm|yarn|bun|tsx|ts-node|python3?|php|bash|sh|openssl) \S.*"
_TYPE_OR_MODE = (
    r"(?i:str|text|varchar|int|integer|number|bool|boolean|object|array|any|auto|prompt|ask|always|never|read|write"
    r"|inherit|plain|plaintext|md5|bcrypt|argon2\w*|sha-?\d++|scram-sha-256|files|compat|header|query|cookie)"
)
# Text for people, such as a form's label or a description.
_LABEL = (
    r"(?![a-z])(?i:[^\d]*\b(?:pass(?:words?|wort|phrase|code)"
    r"|mot de passe|contraseña|senha|wachtwoord|kennwort|hasło|lösenord)"
    r"(?: [^\d]*|[:.?]?))"
    r"|(?=(?:The|An?|Your|Please|Enter|Choose|Pick|Type|Must)\b|.*(?:[.?]$|\b(?:your?|must|pass\w*|key|token|secret)\b))"
    r"[A-Z]\w*+(?=.* (?:the|a|be|is|your|to|for|of|must|not|or|and|key|token|secret)\b) .*"
    r"|(?i:(?=.*(?:парол|密码|密碼|パスワード|비밀번호|مرور|סיסמ|κωδικ|รหัสผ่าน|पासवर्ड)))[^\x00-\x1f!-~]++"
)
_NOT_PASSWORDS = "|".join(
    (
        _VERSION_RANGE,
        _BRANCH_VERSION,
        _VALIDATION_RULES,
        _SOURCE_FILE,
        _CONTROLLER_ACTION,
        _COMMAND,
        _TYPE_OR_MODE,
        _LABEL,
    )
)


class Secrecy(Enum):
    """Which of a file's values are secret."""

    PASSWORDS = auto()
    """Those under a password-like key."""
    UNUSUAL_VALUES = auto()
    """Also any other that is not of an everyday kind, such as a number, a host or a short word."""
    ALL_VALUES = auto()
    """All but those whose name or form shows that they are harmless."""


@dataclass(frozen=True, slots=True)
class Secret:
    name: str
    value: str
    """As its file spells it. It has no line break."""
    is_distinctive: bool
    """Whether the value can be replaced wherever it appears, and not only after its name or its `lead`."""
    lead: str = ""
    """What stands before the value in its line."""
    trail: str = ""
    """The rest of the word that the value begins. Without a `lead`, the rest of the line."""


def find_value_secrets(text: str, name: str, start: int, end: int, secrecy: Secrecy) -> list[Secret]:
    """Return the secrets in the value `text[start:end]` of the setting `name`. The value may have several lines."""
    secrets = []
    kind = classify_name(name)
    if secrecy is Secrecy.PASSWORDS and kind is not NameKind.PASSWORD and not _may_be_key(text[start:end]):
        return []
    is_password = kind in (NameKind.PASSWORD, NameKind.AMBIGUOUS) or not name
    for line in re.finditer(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+", text[start:end]):
        for value in _secret_parts(name, kind, line[0].strip(), secrecy):
            position = start + line.start() + line[0].rindex(value)
            secrets.append(secret_at(text, position, name, value, is_distinctive(value, is_password)))
    return secrets


def secret_at(text: str, position: int, name: str, value: str, is_distinctive: bool) -> Secret:
    """Describe the secret that begins at `position`, with its surroundings."""
    before = text[max(position - _MAX_LEAD_LENGTH, 0) : position]
    lead = before.rpartition("\n")[2].rpartition("\r")[2].lstrip(" \t\ufeff\ufffd")
    trail = re.compile(r"\w*+" if lead else r"[^\r\n]*+").match(text, position + len(value))
    return Secret(name, value, is_distinctive, lead, trail[0].rstrip() if trail else "")


def is_distinctive(value: str, is_password: bool) -> bool:
    """Return whether a secret is so rare that any text which has it is about that secret."""
    if len(value) < MIN_DISTINCTIVE_LENGTH or len(set(value)) < _MIN_DISTINCT_CHARACTERS:
        return False
    if re.fullmatch(r"0?1234567890?|1234567?8?", value):
        return False
    if looks_random(value) or (looks_like_password(value) and " " not in value):
        return True
    if re.fullmatch(r"[A-Za-z_. -]++", value):
        return _is_passphrase(value, is_password)
    if len(value) < _MIN_SECRET_LENGTH:
        return is_password and not value.isdigit()
    # A number at the end of a name, as in app_db_2, does not make it rare.
    return is_password or not re.fullmatch(r"[A-Za-z]++(?:[_. -][A-Za-z0-9]++)++|[A-Za-z]++\d{1,2}", value)


def _may_be_key(value: str) -> bool:
    """Rule out most values of a data file quickly, in which `key` and `token` are everyday names."""
    return len(value) >= _MIN_SECRET_LENGTH and (_is_long_word(value) or not re.fullmatch(r"[a-z_. /-]*+", value))


def _is_long_word(value: str) -> bool:
    return len(value) >= _MIN_PASSPHRASE_LENGTH and value.isalpha() and value.islower()


def _secret_parts(name: str, kind: NameKind, value: str, secrecy: Secrecy) -> list[str]:
    default = re.fullmatch(r"\$\{[\w.]++(?::?[-=]|:(?![?+])(?<!env:))([^}]*+)\}", value)
    if default and not re.match(r"\$\{(?:self|ssm|opt|file|cf|s3|param|vault|secrets?|sm|input):", value):
        value = default[1]
    if _is_numeric_password(name, kind, value):
        return [value]
    if len(value) < _MIN_PASSWORD_LENGTH or _is_trivial(value) or is_stock_password(value):
        return []
    known_shapes = [value[start:end] for start, end in find_secrets(value)]
    if re.match(_URL, value):
        return known_shapes or _find_url_secrets(name, value)
    if _is_reference(value) or not _is_secret(name, kind, value, secrecy):
        return known_shapes
    return [value]


def _is_numeric_password(name: str, kind: NameKind, value: str) -> bool:
    """Under any other name, such a short number is a port, a size, a time or a count of tests."""
    if kind is not NameKind.PASSWORD or name == "pass" or not re.fullmatch(r"(?!12345?$|0++$)\d{4,5}", value):
        return False
    return ends_in_password_word(name)


def _is_secret(name: str, kind: NameKind, value: str, secrecy: Secrecy) -> bool:
    if secrecy is Secrecy.PASSWORDS:
        return _is_password(name, kind, value)
    if kind in (NameKind.PASSWORD, NameKind.AMBIGUOUS) or not name:
        return not _is_key_file_path(value)
    is_ordinary = all(_is_ordinary(item) for item in re.split(r", ?", value))
    if kind is NameKind.HARMLESS:
        return not is_ordinary and not _is_plain_name(value)
    if secrecy is Secrecy.ALL_VALUES:
        return not _is_key_file_path(value) and not re.fullmatch(_EMAIL_ADDRESS, value)
    return len(value) >= _MIN_SECRET_LENGTH and not is_ordinary


def _is_password(name: str, kind: NameKind, value: str) -> bool:
    """Judge a value in a file where most values are no secrets."""
    if _is_key_file_path(value) or re.fullmatch(_NOT_PASSWORDS, value):
        return False
    if kind is NameKind.PASSWORD:
        return True
    if kind is not NameKind.AMBIGUOUS or " " in value or _is_ordinary(value):
        return False
    if name.lower() == "key":  # Mostly that of a cache or a record.
        return len(value) >= _MIN_PASSPHRASE_LENGTH and looks_like_password(value)
    is_long_with_digits = len(value) >= _MIN_SECRET_LENGTH and bool(re.search(r"[a-z]\d++[a-z]|\d{3}", value))
    return looks_like_password(value) or looks_random(value) or is_long_with_digits or _is_long_word(value)


def _is_plain_name(value: str) -> bool:
    if looks_random(value) or re.search(r"=|:.*@", value):
        return False
    return " " in value or not looks_like_password(value)


def _is_reference(value: str) -> bool:
    if re.fullmatch(_REFERENCE, value) or _is_built_from_variables(value):
        return True
    if value.startswith("$") and is_stock_password(value[1:]):  # Such as $dbPassword.
        return True
    return bool(re.search(_TEMPLATE_FIELD, value)) and value.endswith(("}", ")", "%>"))


def _find_url_secrets(name: str, url: str) -> list[str]:
    """Find a key in the user part, the query or the path of a URL, as in a DSN or a webhook."""
    # Normally a slash ends the host, but a settings file may hold a password that nobody escaped.
    unescaped_password = re.match(r"[^/]++//[\w.-]*+:(?!\d++/|\$)((?:[^/@]*+|[^/@]{0,3}@[^/.:]*+)/[^@?]*+)@", url)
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
    if re.fullmatch(r"[\w./~-]+\.(?:pem|key|crt|p8|p12|pfx|jks|json|txt|ya?ml)", value):
        return True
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


def _is_passphrase(value: str, has_secret_name: bool) -> bool:
    """Tell a passphrase from other words. Under an ordinary name, they are more likely a title or a slug."""
    if has_secret_name:
        return len(value) >= _MIN_PASSPHRASE_LENGTH
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", value)
    return len(value) >= _MIN_HYPHENATED_PASSPHRASE_LENGTH and len(words) >= 3 and value.count("-") >= 2
