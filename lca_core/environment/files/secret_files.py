"""Files whose names suggest secrets. Features that run without approval, like ghost text and the index, skip them."""

import re
from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.guards.dotenv import env_files_in, is_env_file

_SECRET_FILE = re.compile(
    r".*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|gpg|pgp|asc|age|tfvars|tfvars\.json|tfstate|kubeconfig|ovpn)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[\w-]*|kubeconfig"
    r"|[._](netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token|authinfo)"
    r"|(.*[._-])?(secrets?|credentials?)(\.(\w+\.)?(json|ya?ml|toml|ini|cfg|conf|properties|xml|txt))?",
    re.IGNORECASE,
)


def is_secret_file(name: str) -> bool:
    return is_env_file(name) or bool(_SECRET_FILE.fullmatch(name))


def is_secret_folder(name: str) -> bool:
    return name.lower() in (".lca", ".secrets")


def env_files_above(guard: PathGuard, name: str) -> list[Path]:
    """Return the .env files in the folders above the file `name`. Their values are the most likely to appear in it."""
    return [path for folder in Path(name).parents for path in env_files_in(guard.root / folder)]
