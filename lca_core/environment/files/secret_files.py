"""Files whose names suggest secrets. Features that run without approval, like ghost text and the index, skip them."""

import re

from lca_core.guards.file_kinds import file_kind

_SECRET_FILE = re.compile(
    r".*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|gpg|pgp|asc|age|tfvars|tfvars\.json|tfstate|kubeconfig|ovpn)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[\w-]*|kubeconfig"
    r"|[._](netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token|authinfo)"
    r"|(.*[._-])?(secrets?|credentials?)(\.(\w+\.)?(json|ya?ml|toml|ini|cfg|conf|properties|xml|txt))?",
    re.IGNORECASE,
)


def is_secret_file(name: str) -> bool:
    kind = file_kind(name)
    return bool(kind and kind.has_secret_name) or bool(_SECRET_FILE.fullmatch(name))


def is_secret_folder(name: str) -> bool:
    return name.lower() in (".lca", ".secrets")
