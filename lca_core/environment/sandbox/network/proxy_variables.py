"""The variables that lead a command's tools to LCA's proxy."""

from collections.abc import Mapping

_DIRECT_HOSTS = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"
"""The command's own servers, and the ports that are open to it."""


def with_proxy(env: Mapping[str, str], port: int) -> dict[str, str]:
    """Return the variables with LCA's proxy in place of the user's, which only LCA's proxy can reach."""
    url = f"http://127.0.0.1:{port}"
    standard = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": _DIRECT_HOSTS}
    upper_case = {name.upper(): value for name, value in standard.items()}
    return {**env, **standard, **upper_case, "NODE_USE_ENV_PROXY": "1"}
