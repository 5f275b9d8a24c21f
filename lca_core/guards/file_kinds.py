"""What a file's name says about its format, and about which of its values are secret."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from lca_core.guards.setting_values import Secrecy


class Format(Enum):
    DOTENV = auto()
    YAML = auto()
    INI = auto()
    """Also .properties and servers' .conf files. A value without quotes runs to the end of its line."""
    CODE = auto()
    """Also JSON, TOML and HCL. Only a value in quotes is a literal."""
    SHELL = auto()
    XML = auto()
    SQL = auto()
    NETRC = auto()
    PGPASS = auto()
    HTPASSWD = auto()
    KEY = auto()
    """The whole file is the secret."""
    TEXT = auto()
    """Each line is either a setting or a secret."""


@dataclass(frozen=True, slots=True)
class FileKind:
    format: Format
    secrecy: Secrecy

    @property
    def has_secret_name(self) -> bool:
        return self.secrecy is not Secrecy.PASSWORDS


_SUFFIXES = {
    Format.YAML: "yaml yml",
    Format.INI: "ini cfg cnf conf properties npmrc pypirc yarnrc s3cfg boto gitconfig ovpn hocon msmtprc",
    Format.CODE: "json jsonc json5 toml tf hcl tfvars tfstate nomad gradle ps1 terraformrc",
    Format.SHELL: "sh bash zsh service dockerfile containerfile mk bat cmd",
    Format.XML: "xml config plist pubxml xcconfig csproj props runsettings",
}
_FORMATS = {suffix: format for format, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_CODE_SUFFIXES = frozenset(
    {"py", "php", "inc", "js", "mjs", "cjs", "ts", "mts", "rb", "lua", "exs", "go", "rs", "cs"}
    | {"java", "kt", "kts", "groovy"}
)
_SETTINGS_FOLDERS = frozenset({"settings", "config", "conf", "environments", "initializers"})
_SETTINGS_WORDS = _SETTINGS_FOLDERS | {"configuration", "secret", "secrets", "credentials", "env", "environment"}
_SETTINGS_WORDS |= {"localsettings", "knexfile", "ormconfig", "gradle"}
_SAMPLE_WORDS = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "schema"})
_COPY_SUFFIX = r"(?:\.(?:bak|backup|old|orig|save|local|dev|prod|production|j2|erb|gotmpl|\d+))+$"
_OTHER_ENV_NAMES = r".*\.env|(?:.*\.)?env\.(?:local|dev|development|test|staging|prod|production|bak|old)|\.dev\.vars"
_FORMAT_BY_NAME = {
    r"[._]netrc|\.authinfo": Format.NETRC,
    r"\.?pgpass(?:\.conf)?": Format.PGPASS,
    r"\.?htpasswd|.*\.htpasswd": Format.HTPASSWD,
    r".*\.(?:key|pem|p8|ppk|secret|token|password)|id_(?:rsa|dsa|ecdsa|ed25519)[\w-]*"
    r"|(?!.*trust|debug\.).*\.(?:p12|pfx|jks|keystore)"
    r"|\.(?:[\w-]+[_-])?(?:token|pass|password)(?:\.txt)?": Format.KEY,
    r"(?:.*[._-])?(?:secrets?|credentials?)(?:\.txt)?|(?:[\w-]+[_-])?(?:password|token|api_?key)\.txt": Format.TEXT,
}
_SETTINGS_BY_PATH = {
    r"(?:group|host)_vars/[^.]+": Format.YAML,
    r".*/(?:hosts|inventory)|inventor(?:y|ies)/[^.]+": Format.INI,
    r".*/(?:jenkins|vagrant|fast|app)file(?:\.\w+)?": Format.CODE,
    r".*/(?:(?:docker|container|make|proc|just)file(?:[._-][^/]*)?|crontab)": Format.SHELL,
    r".*(?:init|setup|bootstrap|user|role|grant).*\.sql": Format.SQL,
}
"""By a file's name with that of its folder."""
_ANSIBLE_VAULT = r"(?:.*/)?(?:group_|host_)?vars/(?:[^/]+/)?vault(?:\.ya?ml)?"
_SECRET_STEM = r"(?:.*[._-])?(?:secrets?|credentials?)(?:\.\w+)?|client_secret.*"
_NO_SECRETS = r".*[.-]lock\.(?:json|ya?ml|hcl)|npm-shrinkwrap\.json|(?:openapi|swagger)\..*|(?:.*[._-])?schema\.\w+"
_LANGUAGE = (
    r"(?:ar|bg|ca|cs|da|de|el|en|es|et|fa|fi|fr|he|hi|hr|hu|id|it|ja|ko|lt|lv|nb|nl|no|pl|pt|ro|ru|sk|sl|sr|sv|th|tr|uk"
    r"|vi|zh)(?:[_-][a-z]{2,4})?"
)
_TRANSLATIONS = (
    rf"(?:.*/)?(?:(?:locales?|_locales|i18n|l10n|lang|langs|languages|translations?)/.*"
    rf"|(?:[^/]*\.)?{_LANGUAGE}\.(?:json|ya?ml)|(?:messages|strings|labels|translations?)(?:[_.]{_LANGUAGE})?\.\w+)"
)
_HINTS = (
    r"env|vars|secret|credential|pass|token|key|pem|p8|p12|pfx|jks|ppk|id_|netrc|authinfo|conf|settings|initializers|gradle"
    r"|(?:docker|container|make|knex|jenkins|vagrant|fast|app|proc|just)file|hosts|inventor|crontab|vault|\.sql"
)
_TEST_FILE = (
    r"(?:.*/)?(?:(?:tests?|__tests__|specs?|e2e|cypress|testdata|fixtures|__fixtures__|__mocks__)/.*"
    r"|test_[^/]*\.py|conftest\.py|tests\.py|[^/]*[._](?:test|spec)\.(?:[cm]?[jt]sx?|py|go|rb|exs|lua))"
)
_TASK_FOLDERS = ("workflows", "tasks")
"""A file there that is named after secrets does something with them, and holds none."""


def is_env_file(name: str) -> bool:
    """Return whether a file of this name holds real settings, and not a sample of them."""
    base_name = re.split(r"[\\/]", name)[-1].lower().rstrip("~")
    parts = re.split(r"[._-]", base_name)
    if not _SAMPLE_WORDS.isdisjoint(parts) or parts[-1] in _CODE_SUFFIXES or parts[-1] == "md":
        return False
    if re.match(r"\.(?:env|envrc|flaskenv)(?:[._-]|$)", base_name):
        return True
    return bool(re.fullmatch(_OTHER_ENV_NAMES, base_name))


def is_test_file(name: str) -> bool:
    """Return whether a path is that of a test or its data. A file with a secret's name, such as `.env`, is not."""
    if not re.fullmatch(_TEST_FILE, name.lower()):
        return False
    kind = file_kind(name)
    return not (kind and kind.has_secret_name)


@lru_cache(maxsize=1024)
def file_kind(name: str) -> FileKind | None:
    """Classify a file by its path in the project. Return None if only the shape of a value can show a secret there."""
    path = name.lower().replace("\\", "/").rstrip("~")
    if not _may_have_kind(path):
        return None
    folder, _, base_name = path.rpartition("/")
    parent = folder.rpartition("/")[2]
    if is_env_file(base_name):
        format = _FORMATS.get(base_name.rpartition(".")[2])
        return FileKind(format if format in (Format.YAML, Format.CODE) else Format.DOTENV, Secrecy.UNUSUAL_VALUES)
    base_name = re.sub(_COPY_SUFFIX, "", base_name)
    words = re.split(r"[._-]", base_name)
    is_sample = len(words) > 2 and not _SAMPLE_WORDS.isdisjoint(words)
    if is_sample or re.fullmatch(_NO_SECRETS, base_name):
        return None
    for pattern, format in _FORMAT_BY_NAME.items():
        if re.fullmatch(pattern, base_name) and parent not in ("bin", "scripts"):
            return FileKind(format, Secrecy.ALL_VALUES)
    if re.fullmatch(_TRANSLATIONS, path):
        return None
    if (parent, base_name) == (".bundle", "config"):
        return FileKind(Format.YAML, Secrecy.UNUSUAL_VALUES)
    if re.fullmatch(_ANSIBLE_VAULT, path):
        return FileKind(Format.YAML, Secrecy.ALL_VALUES)
    return _settings_kind(parent, base_name, words)


def _may_have_kind(path: str) -> bool:
    """Rule out most of a project's files quickly."""
    suffix = path.rpartition(".")[2]
    if suffix in _FORMATS:
        return True
    last_names = "/".join(path.rsplit("/", 2)[-2:])
    return bool(re.search(_HINTS, last_names) or (suffix not in _CODE_SUFFIXES and re.search(_COPY_SUFFIX, path)))


def _settings_kind(parent: str, base_name: str, words: list[str]) -> FileKind | None:
    stem, dot, suffix = base_name.rpartition(".")
    is_in_secret_folder = parent in ("secrets", ".secrets")
    if suffix in _CODE_SUFFIXES:
        is_settings = parent in _SETTINGS_FOLDERS or not _SETTINGS_WORDS.isdisjoint(words)
        is_test = not {"test", "tests", "spec"}.isdisjoint(words) and parent not in _SETTINGS_FOLDERS
        return FileKind(Format.CODE, Secrecy.PASSWORDS) if is_settings and not is_test else None
    if "kubeconfig" in words:
        return FileKind(Format.YAML, Secrecy.PASSWORDS)
    for pattern, named_format in _SETTINGS_BY_PATH.items():
        if re.fullmatch(pattern, f"{parent}/{base_name}"):
            return FileKind(named_format, Secrecy.PASSWORDS)
    format = _FORMATS.get(suffix) if dot else None
    if format is None:
        is_bare = (not dot or suffix == "txt") and words[0] not in ("readme", "license", "owners", "build")
        return FileKind(Format.TEXT, Secrecy.ALL_VALUES) if is_in_secret_folder and is_bare else None
    if "tfvars" in words:
        return FileKind(format, Secrecy.UNUSUAL_VALUES)
    is_program = format is Format.SHELL or suffix in ("tf", "hcl", "gradle", "ps1")
    is_data = not is_program and parent not in _TASK_FOLDERS
    if is_data and (is_in_secret_folder or re.fullmatch(_SECRET_STEM, stem)):
        return FileKind(format, Secrecy.ALL_VALUES)
    return FileKind(format, Secrecy.PASSWORDS)
