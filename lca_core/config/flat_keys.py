"""Translates the flat keys of setup.json, such as `baseUrl` and `anthropicModel`, to `providers.NAME`.

- The `anthropic...` keys belong to `claude`.
- `baseUrl`, `apiKey`, `apiKeyCommand` and `model` belong to `openai-compatible`, unless it has its own address.
  Another main provider gets them too, unless they were written for a different server.
- `contextWindow` belongs to the main provider.
- If a flat key and the provider's own key are both set, the higher layer wins. In the same layer the own key wins.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from pydantic.alias_generators import to_snake

from lca_core.config.addresses import is_usual
from lca_core.config.endpoint import ANTHROPIC_KEYS
from lca_core.config.presets import CLAUDE, COMPATIBLE, GEMINI, MANAGED, OPENAI, PRESETS, Preset
from lca_core.config.schema import ProviderSettings, Settings
from lca_core.config.value_types import base_url
from lca_core.protocol.errors import SettingsError
from lca_core.protocol.messages import Json


@dataclass(frozen=True, slots=True)
class ProviderEntry:
    """`providers.NAME`, with the flat keys that belong to it."""

    options: ProviderSettings
    accepts_auth_token: bool = False
    """Whether `anthropicAuthToken` and its variable apply."""
    error: str = ""
    """Why its address is wrong. That matters only if the provider is used."""


@dataclass(frozen=True, slots=True)
class KeyOrder:
    layers: Sequence[Collection[str]]
    """The keys that each layer sets, highest layer first."""

    def is_set(self, key: str) -> bool:
        return any(key in layer for layer in self.layers)

    def is_above(self, key: str, other: str) -> bool:
        """Return whether `key` is set, and `other` is unset or set only in a lower layer."""
        for layer in self.layers:
            if other in layer:
                return False
            if key in layer:
                return True
        return False


def main_provider(settings: Settings, order: KeyOrder) -> str:
    """Return the name of the provider that `provider` picks, or "" if none is set up."""
    if settings.provider != OPENAI.name:
        return settings.provider
    # "openai" is the default, and in setup.json it means any compatible server.
    if order.is_set("provider") and (OPENAI.name in settings.providers or not settings.base_url):
        return OPENAI.name
    if settings.base_url:
        return COMPATIBLE.name
    if len(settings.providers) != 1:
        return ""
    (name,) = settings.providers
    is_at_public_api = preset_for(settings, name).is_cloud and not listed_options(settings, name).base_url
    if name != OPENAI.name and is_at_public_api:
        return ""  # A cloud that is only listed may be meant for a fallback or a rule.
    return name


def translate(settings: Settings, order: KeyOrder, main: str, variables: Mapping[str, str]) -> dict[str, ProviderEntry]:
    """Return an entry for each provider that flat keys can belong to."""
    entries = {CLAUDE.name: _claude_entry(settings, order, main, variables)}
    for name in {COMPATIBLE.name, main} - {CLAUDE.name, ""}:
        keys = _server_keys(settings, order, main, name)
        if name == main:
            keys.append("contextWindow")
        values = {key: getattr(settings, to_snake(key)) for key in keys}
        entries[name] = ProviderEntry(
            _merge(settings, order, name, values), error=_unclear_address(settings, order, name)
        )
    return entries


def listed_options(settings: Settings, name: str) -> ProviderSettings:
    """Return `providers.NAME` as it is written, without any flat key."""
    return settings.providers.get(name) or ProviderSettings()


def preset_for(settings: Settings, name: str) -> Preset:
    return PRESETS.get(listed_options(settings, name).preset or name, COMPATIBLE)


def read_variable(variables: Mapping[str, str], name: str, validate: Callable[[str], str]) -> str:
    """Return a variable's validated value, or "" if it is unset. Raises SettingsError."""
    try:
        return validate(variables.get(name, ""))
    except ValueError as error:
        raise SettingsError(f"The variable {name} is wrong: {error}.") from None


def _unclear_address(settings: Settings, order: KeyOrder, name: str) -> str:
    """Say so if a name such as `deepseek` may stand for the cloud or for the user's own server at `baseUrl`."""
    preset = preset_for(settings, name)
    options = settings.providers.get(name)
    if not options or options.preset or options.base_url or not preset.is_cloud or preset in (OPENAI, GEMINI):
        return ""
    if not settings.base_url or order.is_above("provider", "baseUrl") or is_usual(settings.base_url, preset):
        return ""
    return (
        f'It is unclear whether {name} is the server at "baseUrl" or {preset.label}\'s cloud. '
        f'Set "providers.{name}.preset" to "openai-compatible" for the first, or to "{name}" for the second.'
    )


def _server_keys(settings: Settings, order: KeyOrder, main: str, name: str) -> list[str]:
    """Return those of `baseUrl`, `apiKey`, `apiKeyCommand` and `model` that belong to a provider other than Claude."""
    has_own_address = bool(listed_options(settings, name).base_url)
    if name == COMPATIBLE.name and not has_own_address:
        keys = ["baseUrl", "apiKey"]
        if main != CLAUDE.name:
            keys.append("apiKeyCommand")
        if order.is_set("model") or settings.base_url:  # The default of `model` counts only for `baseUrl`.
            keys.append("model")
        return keys

    preset = preset_for(settings, name)
    if name != main or preset is MANAGED:
        return []
    # A key in a lower layer than `provider` was written for another provider.
    keys = [key for key in ("baseUrl", "apiKey", "apiKeyCommand", "model") if order.is_set(key)]
    keys = [key for key in keys if not order.is_above("provider", key)]
    is_another_cloud = preset.is_cloud and not is_usual(settings.base_url, preset)
    if settings.base_url and (has_own_address or is_another_cloud or "baseUrl" not in keys):
        # `baseUrl` is another server. The credentials stay with it, and so does a model that is not set above it.
        return ["model"] if "model" in keys and order.is_above("model", "baseUrl") else []
    return keys


def _claude_entry(settings: Settings, order: KeyOrder, main: str, variables: Mapping[str, str]) -> ProviderEntry:
    try:
        address = settings.anthropic_base_url or read_variable(variables, "ANTHROPIC_BASE_URL", base_url)
    except SettingsError as error:
        return ProviderEntry(ProviderSettings(), error=error.message)
    values: Json = {
        "baseUrl": address,
        "apiKey": settings.anthropic_api_key,
        "model": settings.anthropic_model or read_variable(variables, "ANTHROPIC_MODEL", str.strip),
    }
    if main == CLAUDE.name:
        values["apiKeyCommand"] = settings.api_key_command
        values["contextWindow"] = settings.context_window
    options = _merge(settings, order, CLAUDE.name, values)
    return ProviderEntry(options, accepts_auth_token=not order.is_set("providers.claude.apiKey"))


def _merge(settings: Settings, order: KeyOrder, name: str, flat_values: Json) -> ProviderSettings:
    """Return `providers.NAME` with the flat values that win over its own. Both use the provider's names for keys."""
    updates = {}
    for key, value in flat_values.items():
        own_key = f"providers.{name}.{key}"
        flat_key = ANTHROPIC_KEYS.get(key, key) if name == CLAUDE.name else key
        if value and (not order.is_set(own_key) or order.is_above(flat_key, own_key)):
            updates[to_snake(key)] = value
    return listed_options(settings, name).model_copy(update=updates)
