"""What the first-run guide offers, and what it writes."""

from lca_core.config.presets import ANTHROPIC_API, MANAGED, PRESETS, Preset
from lca_core.config.schema import Settings, base_url, credential
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json


def offered() -> list[Json]:
    known = [preset for preset in PRESETS.values() if preset is not MANAGED]
    other = Preset("", "Another Anthropic-compatible server", wire="anthropic")
    return [
        {"label": preset.label, "url": preset.url, "wire": preset.wire, "cloud": preset.cloud}
        for preset in sorted([*known, other], key=lambda preset: preset.cloud)
    ]


def setup_values(current: Settings, wire: str, url: str, key: str, model: str) -> Json:
    """The keys of setup.json that choose this server. A stored key stays only with the server that it was for."""
    try:
        url, key = base_url(url if "://" in url else f"http://{url.strip()}"), credential(key)
    except ValueError as error:
        raise UsageError(f"That cannot be used: {error}.") from None
    if wire == "anthropic":
        values = {"provider": wire, "anthropicBaseUrl": url, "anthropicModel": model}
        same = url == (current.anthropic_base_url or ANTHROPIC_API)
        keys = {"anthropicApiKey": key, "anthropicAuthToken": ""}
    else:
        values = {"provider": "openai", "baseUrl": url, "model": model}
        same, keys = url == current.base_url, {"apiKey": key}
    if current.api_key_command and not (same and current.provider == ("claude" if wire == "anthropic" else "openai")):
        values["apiKeyCommand"] = ""
    return values | ({} if same and not key else keys)
