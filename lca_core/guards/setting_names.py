"""What a setting's name says about whether its value is secret."""

import re
from enum import Enum, auto
from functools import lru_cache

from lca_core.guards.secret_patterns import is_secret_name, significant_words

_PASSWORD_WORD = r"\w*(?:passwords?|passwd|passphrase|passcode|pass)|pwd?|masterauth|(?:api|secret|access)key|psk"
_CREDENTIAL_PAIR = (
    r"(?:api|secret|access|private|encryption|signing|master|license|account) key"
    r"|(?:api|auth|access|refresh|bot|bearer|admin|secret) token"
    r"|(?:|client|app|api|jwt|session|cookie|webhook|shared|consumer|signing|auth|token|key) secret"
)
# With one of these, a name is more often that of a label, a route or a proxy's target than of a password.
_ACTION_WORD = (
    "forgot|reset|change|confirm|enter|update|edit|hide|show|invalid|wrong|incorrect|missing|repeat|retype|generate"
    "|label|title|error|hint|help|msg|fastcgi|uwsgi|scgi|grpc|render|shadow|first|second|single|multi"
)
_HARMLESS_NAME = (
    "name|service|app|application|project|title|description|label|comment|from|to|sender|address|email|user|username"
    "|login|owner|org|team|host|hostname|domain|server|bucket|region|zone|location|queue|topic|channel|group|cluster"
    "|namespace|environment|env|stage|db|database|schema|table|index|dir|folder|path|file|image|tag|prefix|suffix|model"
    "|type|kind|mode|level|driver|adapter|engine|provider|backend|format|version|locale|timezone|id|scope|scopes|size"
    "|class|branch|repo|repository|profile|role|subject|issuer|audience|algorithm|theme|slug"
    "|module|package|container|network|volume|company|brand|worker|greeting|message|text|tagline"
    "|mailer|strategy|features|hosts|store"
)


class NameKind(Enum):
    PASSWORD = auto()
    AMBIGUOUS = auto()
    """Such as `auth` or `topologyKey`. The value must look like a secret too."""
    HARMLESS = auto()
    OTHER = auto()


def is_password_name(name: str) -> bool:
    """Return whether a settings file may hold a secret under this key."""
    return classify_name(name) in (NameKind.PASSWORD, NameKind.AMBIGUOUS)


def ends_in_password_word(name: str) -> bool:
    """Return whether the name is that of a password that a person chose, as opposed to a token or a key."""
    words = significant_words(name)
    return bool(words and re.fullmatch(_PASSWORD_WORD, words[-1]))


@lru_cache(maxsize=4096)
def classify_name(name: str) -> NameKind:
    words = significant_words(name)
    if not words:
        return NameKind.OTHER
    last = words[-1]
    is_credential = is_secret_name(name) or last in ("pwd", "passcode", "masterauth", "psk")
    if not is_credential:
        if last in ("salt", "pepper") and name.isupper():
            return NameKind.PASSWORD
        if last in ("key", "salt", "pepper") and (len(words) == 1 or last != "key"):
            return NameKind.AMBIGUOUS
        return NameKind.HARMLESS if re.fullmatch(_HARMLESS_NAME, last) else NameKind.OTHER
    previous = words[-2] if len(words) > 1 else ""
    if re.fullmatch(_ACTION_WORD, previous):
        return NameKind.AMBIGUOUS
    if re.fullmatch(_PASSWORD_WORD, last) or re.fullmatch(_CREDENTIAL_PAIR, f"{previous} {last}") or name.isupper():
        return NameKind.PASSWORD
    return NameKind.AMBIGUOUS
