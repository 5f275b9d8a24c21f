"""The variables that lead a command's tools to LCA's proxy."""

import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lca_core.environment.sandbox.variables import with_git_settings, with_java_options

_ADDRESS = "127.0.0.1"
_DIRECT_HOSTS = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"
"""The command's own servers, and the ports that are open to it."""
# Yarn 2 reads only its own. The others win over a proxy in a tool's settings, which the usual variables do not.
_TOOL_VARIABLES = ("npm_config_https_proxy", "pnpm_config_https_proxy", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY")
_TOOL_EXCEPTIONS = ("npm_config_noproxy", "pnpm_config_no_proxy")
_USERS_VARIABLE = re.compile(r"(?i)(p?npm_config|yarn|pip)_(https?_|no_?)?proxy")
_FIRST_QUIET_NODE = 24
"""With NODE_USE_ENV_PROXY, Node 22 prints a warning at every start, which fails tests that read standard error."""
# Java ignores the usual variables.
_JAVA_VARIABLES = ("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS")
_USERS_JAVA_OPTION = re.compile(r"""\s*(["']?)-D(https?\.(proxy\w+|nonProxyHosts)|socksProxy\w+)=\S*\1""")


def with_proxy(env: Mapping[str, str], port: int, has_open_ports: bool) -> dict[str, str]:
    """Return the variables with LCA's proxy in place of the user's, which only LCA's proxy can reach."""
    url = f"http://{_ADDRESS}:{port}"
    standard = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": _DIRECT_HOSTS}
    result = {name: value for name, value in env.items() if not _USERS_VARIABLE.fullmatch(name)}
    result |= standard | {name.upper(): value for name, value in standard.items()}
    result |= dict.fromkeys(_TOOL_VARIABLES, url) | dict.fromkeys(_TOOL_EXCEPTIONS, _DIRECT_HOSTS)
    if _node_version(env.get("PATH", "")) >= _FIRST_QUIET_NODE:
        result["NODE_USE_ENV_PROXY"] = "1"
    if not has_open_ports:  # Yarn 2 knows no exceptions, so it would not reach a registry on such a port.
        result["YARN_HTTP_PROXY"] = url
    properties = {
        "http.proxyHost": _ADDRESS,
        "http.proxyPort": str(port),
        "https.proxyHost": _ADDRESS,
        "https.proxyPort": str(port),
        "aether.connector.http.useSystemProperties": "true",  # Maven 3.9
        "aether.transport.apache.useSystemProperties": "true",  # Maven 4
    }
    for name in _JAVA_VARIABLES:
        result[name] = _USERS_JAVA_OPTION.sub("", result.get(name, ""))
        result = with_java_options(result, name, properties)
    return with_git_settings(result, {"http.proxy": url})


@lru_cache(maxsize=8)
def _node_version(search_path: str) -> int:
    """Return the major version that Node's own header gives, or 0 if that is not known."""
    program = shutil.which("node", path=search_path)
    if program:
        with suppress(OSError):
            header = Path(program).resolve().parent.parent / "include/node/node_version.h"
            found = re.search(rb"#define NODE_MAJOR_VERSION (\d+)", header.read_bytes())
            return int(found[1]) if found else 0
    return 0
