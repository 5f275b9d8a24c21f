"""What the first-run guide offers, and what it writes."""

from lca_core.config.presets import ANTHROPIC_API, CLAUDE, MANAGED, OPENAI, PRESETS, Preset
from lca_core.config.schema import Settings
from lca_core.config.value_types import base_url, credential
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json

_FLAT_KEY_FORMATS = ("openai", "responses", "anthropic")
"""The wire formats that the keys of setup.json can choose. Any other needs `providers.NAME`."""


def server_choices() -> list[Json]:
    """List the kinds of server to choose from, with the clouds last."""
    presets = [preset for preset in PRESETS.values() if preset is not MANAGED and preset.wire in _FLAT_KEY_FORMATS]
    presets.append(Preset("", "Another Anthropic-compatible server", wire="anthropic"))
    presets.sort(key=lambda preset: preset.is_cloud)
    return [
        {"label": preset.label, "url": preset.url, "wire": preset.wire, "cloud": preset.is_cloud} for preset in presets
    ]


def setup_values(current: Settings, wire: str, url: str, key: str, model: str) -> Json:
    """Return the keys of setup.json that choose a server. An old API key or command stays only with its server."""
    try:
        url = base_url(url if "://" in url else f"http://{url.strip()}")
        key = credential(key)
    except ValueError as error:
        raise UsageError(f"That cannot be used: {error}.") from None
    if wire == "anthropic":
        values = {"provider": wire, "anthropicBaseUrl": url, "anthropicModel": model}
        credentials = {"anthropicApiKey": key, "anthropicAuthToken": ""}
        same_address = url == (current.anthropic_base_url or ANTHROPIC_API)
        same_provider = current.provider == CLAUDE.name
    else:
        values = {"provider": "openai", "baseUrl": url, "model": model}
        credentials = {"apiKey": key}
        same_address = url == current.base_url
        same_provider = current.provider == OPENAI.name
    if current.api_key_command and not (same_address and same_provider):
        values["apiKeyCommand"] = ""
    if key or not same_address:
        values |= credentials
    return values
