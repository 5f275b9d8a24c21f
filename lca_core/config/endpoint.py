"""One model at one provider, and how to talk to it."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import urlsplit

from lca_core.config import addresses, keys
from lca_core.config.mcp_variables import is_path, mcp_values
from lca_core.config.presets import MANAGED, PRESETS, Preset
from lca_core.config.schema import ProviderSettings, Settings

CLOUD_MODEL_SUFFIXES = (":cloud", "-cloud")
"""Ollama passes the requests for a model with such a name on to its cloud."""
_LOCAL_SUFFIXES = (".local", ".lan", ".internal", ".home.arpa", ".ts.net")
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|passw|credential", re.IGNORECASE)
ANTHROPIC_KEYS = {"baseUrl": "anthropicBaseUrl", "apiKey": "anthropicApiKey", "model": "anthropicModel"}
"""The flat key for each of these keys of `providers.claude`."""


@dataclass(frozen=True)
class Endpoint:
    name: str
    """The provider's name."""
    preset: Preset
    url: str
    model: str
    """If empty, the server is asked for its models."""
    options: ProviderSettings = field(default_factory=ProviderSettings, repr=False)
    wire: str = "openai"
    """The name of its wire format, from FORMATS in llm/formats."""
    api_key: str = field(default="", repr=False)
    """Sent as x-api-key."""
    token: str = field(default="", repr=False)
    """Sent as a Bearer token."""
    key_source: keys.KeySource | None = None
    """Where to fetch the key when a request first needs it."""
    uses_flat_keys: bool = False
    """Whether only the flat keys of setup.json describe it, and no `providers.NAME`."""
    server_variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The environment for the server of `lca local`, which LCA starts."""

    @property
    def is_managed(self) -> bool:
        """Whether it is the server of `lca local`."""
        return self.preset is MANAGED

    @property
    def title(self) -> str:
        return f"{self.name}/{self.model}" if self.model else self.name

    def setting_key(self, key: str) -> str:
        """Return the name that this provider's `baseUrl`, `apiKey` or `model` has in the user's settings."""
        if not self.uses_flat_keys:
            return f"providers.{self.name}.{key}"
        return ANTHROPIC_KEYS[key] if self.wire == "anthropic" else key

    @cached_property
    def without_model(self) -> "Endpoint":
        """The same endpoint without a model."""
        return replace(self, model="")

    @cached_property
    def deployment(self) -> str:
        """The Azure deployment that the address names, if it names one."""
        return addresses.azure_deployment(self.url)

    def with_key(self, key: str) -> "Endpoint":
        return replace(self, api_key=key) if self.wire == "anthropic" else replace(self, token=key)

    def url_for(self, path: str) -> str:
        """Return the address of a path. One that begins with /../ lies beside /v1, as a server's native API does."""
        # A deployment's own address has neither of these.
        is_beside_deployment = path in ("/responses", "/models") and self.deployment
        parts = urlsplit(addresses.azure_resource_api(self.url) if is_beside_deployment else self.url)
        if path.startswith("/../"):
            full_path = parts.path.removesuffix("/v1") + path.removeprefix("/..")
        else:
            full_path = parts.path + path
        return parts._replace(path=full_path).geturl()

    @cached_property
    def display_url(self) -> str:
        """The address without the parts that may hold a secret."""
        if self.is_managed:
            return "lca-local"
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def is_private(self) -> bool:
        """Whether what is sent stays on the user's network. Ollama forwards requests for its cloud models."""
        return self.is_local and not self.model.lower().endswith(CLOUD_MODEL_SUFFIXES)

    @property
    def is_paid(self) -> bool:
        """Whether requests may cost money. A gateway on the user's network is known by its `prices`."""
        prices = self.options.prices
        return not self.is_private or bool(prices and (prices.input or prices.output))

    @cached_property
    def is_local(self) -> bool:
        """Whether it is on the user's own machine or network, judged by its name alone."""
        host = urlsplit(self.url).hostname or ""
        try:
            return not ipaddress.ip_address(host).is_global
        except ValueError:
            return is_loopback(self.url) or "." not in host or host.endswith(_LOCAL_SUFFIXES)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def all_credentials(settings: Settings, variables: Mapping[str, str]) -> set[str]:
    """Return every credential that the settings or the presets' variables hold, in use or not."""
    server_variables = mcp_values(settings, "env", variables)
    server_values = {value for _, value in server_variables if value and not is_path(value)}
    return provider_credentials(settings, variables) | server_values


def provider_credentials(settings: Settings, variables: Mapping[str, str]) -> set[str]:
    """Return the keys and passwords for the servers that LCA itself calls."""
    secrets = {settings.api_key, settings.anthropic_api_key, settings.anthropic_auth_token}
    key_variables = ["ANTHROPIC_AUTH_TOKEN", *(preset.key_variable for preset in PRESETS.values() if preset.is_cloud)]
    secrets.update(variables.get(name, "").strip() for name in key_variables)
    urls = [settings.base_url, settings.anthropic_base_url, settings.web.search_url, settings.telemetry.endpoint]
    for provider in settings.providers.values():
        urls.append(provider.base_url)
        secrets.add(provider.api_key)
        for name, value in provider.headers.items():
            if value and _SECRET_HEADER.search(name):
                secrets.add(value.split()[-1])  # Without a scheme such as "Bearer".
    secrets.update(urlsplit(url).password or "" for url in urls)
    return secrets - {""}
