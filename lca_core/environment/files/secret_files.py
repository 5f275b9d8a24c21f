"""Files whose names suggest secrets. What nobody approves, such as ghost text and the index, leaves them out."""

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
    """Those whose values are the likeliest to turn up in the file `name`."""
    return [path for folder in Path(name).parents for path in env_files_in(guard.root / folder)]
