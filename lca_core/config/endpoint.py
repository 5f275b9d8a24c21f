"""One model at one provider, and how to talk to it."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import urlsplit

from lca_core.config import keys
from lca_core.config.presets import MANAGED, PRESETS, Preset
from lca_core.config.schema import ProviderSettings, Settings

_LOCAL_SUFFIXES = (".local", ".lan", ".internal", ".home.arpa", ".ts.net")
_SECRET = re.compile("auth|key|token|secret|cookie|passw|credential", re.IGNORECASE)
ANTHROPIC_KEYS = {"baseUrl": "anthropicBaseUrl", "apiKey": "anthropicApiKey", "model": "anthropicModel"}
"""For each key of a provider, the flat one that stands for it with Anthropic."""


@dataclass(frozen=True)
class Endpoint:
    name: str
    """Of the provider."""
    preset: Preset
    url: str
    model: str
    """Empty if the server is to be asked."""
    options: ProviderSettings = field(default_factory=ProviderSettings, repr=False)
    api_key: str = field(default="", repr=False)
    """Sent as x-api-key."""
    token: str = field(default="", repr=False)
    """Sent as a Bearer token."""
    key_source: keys.Source | None = None
    """Gives the key when a request first needs it."""
    flat: bool = False
    """It comes from the flat keys of setup.json."""

    @property
    def wire(self) -> str:
        return self.preset.wire

    @property
    def managed(self) -> bool:
        return self.preset is MANAGED

    @property
    def title(self) -> str:
        return f"{self.name}/{self.model}" if self.model else self.name

    def setting(self, key: str) -> str:
        """What the user calls this provider's `baseUrl`, `apiKey` or `model`."""
        if not self.flat:
            return f"providers.{self.name}.{key}"
        return ANTHROPIC_KEYS[key] if self.wire == "anthropic" else key

    @cached_property
    def server(self) -> "Endpoint":
        """Without the model."""
        return replace(self, model="")

    def with_key(self, key: str) -> "Endpoint":
        return replace(self, api_key=key) if self.wire == "anthropic" else replace(self, token=key)

    def at(self, path: str) -> str:
        """A path that begins with /../ lies beside /v1, as a server's own API does."""
        parts = urlsplit(self.url)
        whole = parts.path.removesuffix("/v1") + path[3:] if path.startswith("/../") else parts.path + path
        return parts._replace(path=whole).geturl()

    @cached_property
    def label(self) -> str:
        """The address without the parts that may hold a secret."""
        if self.managed:
            return "lca-local"
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def private(self) -> bool:
        """Whether what is sent stays on the user's network. Ollama passes its cloud models' requests on."""
        return self.local and not self.model.lower().endswith((":cloud", "-cloud"))

    @property
    def loopback(self) -> bool:
        return is_loopback(self.url)

    @cached_property
    def local(self) -> bool:
        """Whether it is on the user's own machine or network, judged by its name alone."""
        host = urlsplit(self.url).hostname or ""
        try:
            return not ipaddress.ip_address(host).is_global
        except ValueError:
            return self.loopback or "." not in host or host.endswith(_LOCAL_SUFFIXES)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def credentials(settings: Settings, variables: Mapping[str, str]) -> set[str]:
    """Every credential that the settings or their variables hold, in use or not."""
    key_variables = ("ANTHROPIC_AUTH_TOKEN", *(preset.key_variable for preset in PRESETS.values() if preset.cloud))
    found = {settings.api_key, settings.anthropic_api_key, settings.anthropic_auth_token}
    found |= {variables.get(name, "").strip() for name in key_variables}
    urls = [settings.base_url, settings.anthropic_base_url, settings.web.search_url, settings.telemetry.endpoint]
    for provider in settings.providers.values():
        found |= {provider.api_key, *(v.split()[-1] for k, v in provider.headers.items() if v and _SECRET.search(k))}
        urls.append(provider.base_url)
    found |= {urlsplit(url).password or "" for url in urls}
    for server in settings.mcp_servers.values():
        for key, env in server.items() if isinstance(server, dict) else ():
            if key.lower() == "env" and isinstance(env, dict):
                found |= {str(value) for value in env.values() if not str(value).startswith(("/", "~"))}
    return found - {""}
