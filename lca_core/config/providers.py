"""The providers that the settings name: presets, `providers.NAME` and the flat keys of setup.json."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from lca_core.config import keys
from lca_core.config.endpoint import ANTHROPIC_KEYS, Endpoint
from lca_core.config.presets import CLAUDE, COMPATIBLE, MANAGED, OPENAI, PRESETS, Preset
from lca_core.config.schema import ProviderSettings, Settings, Target, base_url, credential, provider_name
from lca_core.config.setup_file import setup_path
from lca_core.protocol.errors import NotConfiguredError, SettingsError, UsageError

TASK_KINDS = ("coding", "chat", "completion", "embedding")
_NO_OPTIONS = ProviderSettings()
_FIELDS = {str(info.alias): name for kind in (Settings, ProviderSettings) for name, info in kind.model_fields.items()}
_VARIABLES: dict[str, tuple[str, Callable[[str], str]]] = {
    "anthropicBaseUrl": ("ANTHROPIC_BASE_URL", base_url),
    "anthropicModel": ("ANTHROPIC_MODEL", str.strip),
}
"""What stands in for a flat key that is not set, and how it is checked."""
_DEFAULT_HEIGHT = 0.5
"""Of a flat key's default or variable, which counts only where the provider's own key is not set."""


@dataclass(frozen=True, slots=True)
class Providers:
    settings: Settings
    heights: dict[str, int]
    """For each key that is set, how high its layer is, from 1."""
    keys_stored: int = 0
    """When a key was last stored. Whoever keeps these until they differ thus gets a new key too."""
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, compare=False, repr=False)
    """The environment variables that addresses and keys may come from."""
    _endpoints: dict[tuple[str, str], Endpoint] = field(default_factory=dict, compare=False, repr=False)

    @property
    def main(self) -> str:
        """The one that `provider` picks; empty if none is set up."""
        settings, chosen = self.settings, "provider" in self.heights
        if settings.provider != OPENAI.name:
            return settings.provider
        if settings.base_url and not (chosen and OPENAI.name in settings.providers):
            return COMPATIBLE.name
        if chosen:
            return OPENAI.name
        # A cloud that is only listed may be meant for a fallback or a rule.
        listed = [name for name in settings.providers if name == OPENAI.name or not self._preset(name).cloud]
        return listed[0] if len(settings.providers) == len(listed) == 1 else ""

    @property
    def names(self) -> list[str]:
        """All that the user has named anywhere, the main one first."""
        named = (self.main, *self.settings.providers, *(name for _, name in self._mentions()))
        return [name for name in dict.fromkeys(named) if name]

    def problems(self) -> Iterator[tuple[str, str]]:
        """Each key that names something unknown, and why it is wrong."""
        known = self._known
        for key, name in (("provider", self.settings.provider), *self._mentions()):
            if name and name not in known:
                yield key, _unknown("provider", name, known)
        for name, options in self.settings.providers.items():
            if options.preset not in ("", name, *PRESETS):
                yield f"providers.{name}.preset", _unknown("preset", options.preset, list(PRESETS))

    def named(self, written: str) -> str:
        """Raises UsageError."""
        if (name := provider_name(written)) not in self._known:
            raise UsageError(f"{_unknown('provider', name, self._known).capitalize()}.")
        return name

    def target(self, written: str) -> Target:
        """What `provider/model`, `provider` or `model` means. Only a provider that is set up counts as one."""
        first, _, model = written.strip().partition("/")
        if provider_name(first) in self.names:
            return Target(provider=first, model=model)
        return Target(model=written)

    def owner_of(self, key: str) -> str:
        """The provider that a credential's setting is for."""
        if key.startswith("providers."):
            return key.split(".")[1]
        if key != "apiKey":
            return CLAUDE.name
        return self.main if not self.settings.base_url and self.main not in ("", CLAUDE.name) else OPENAI.name

    def address(self, name: str) -> str:
        """Empty if none is set."""
        if name == OPENAI.name and name not in self.names:  # In setup.json it means any compatible server.
            return self.settings.base_url
        return self._options(name)[0].base_url or self._preset(name).url

    def endpoint(self, name: str = "", model: str = "") -> Endpoint:
        """Of the main provider, unless one is named. Its key is looked for once. Raises SettingsError."""
        if (name, model) not in self._endpoints:
            self._endpoints[name, model] = self._endpoint(name, model)
        return self._endpoints[name, model]

    def _endpoint(self, name: str, model: str) -> Endpoint:
        if not (name := name or self.main):
            choices = ", ".join(self.settings.providers)
            hint = f'Set "baseUrl" and "model" in {setup_path()}, or run :Lca setup or `lca local`.'
            raise NotConfiguredError(
                "No model server is set up yet.", f'Set "provider" to one of {choices}.' if choices else hint
            )
        preset, (options, flat) = self._preset(name), self._options(name)
        url = options.base_url or preset.url
        if not url:
            raise SettingsError(f"The provider {name} has no address.", f'Set "providers.{name}.baseUrl".')
        ending = ("/v1/messages", "/v1") if preset.wire == "anthropic" else ("/chat/completions", "")
        url = url.removesuffix(ending[0]).removesuffix(ending[1])
        if preset is COMPATIBLE:
            preset = next((known for known in PRESETS.values() if known.cloud and known.url == url), preset)
        endpoint = Endpoint(name, preset, url, model or options.model or preset.model, options, flat=flat)
        return endpoint if preset is MANAGED else self._with_credentials(endpoint)

    @property
    def _known(self) -> list[str]:
        return [*dict.fromkeys((*self.settings.providers, *PRESETS))]

    def _mentions(self) -> Iterator[tuple[str, str]]:
        routing = self.settings.routing
        yield from (("routing.rules", rule.provider) for rule in routing.rules)
        yield from ((f"routing.{kind}", route.provider) for kind in TASK_KINDS if (route := getattr(routing, kind)))
        yield from (("fallback.providers", name) for name in self.settings.fallback.providers)

    def _preset(self, name: str) -> Preset:
        return PRESETS.get(self.settings.providers.get(name, _NO_OPTIONS).preset or name, COMPATIBLE)

    def _options(self, name: str) -> tuple[ProviderSettings, bool]:
        """`providers.NAME` with the flat keys that belong to it, and whether those are all that there is."""
        own, sources = self.settings.providers.get(name, _NO_OPTIONS), {key: key for key in self._flat_keys(name)}
        sources |= ANTHROPIC_KEYS if name == CLAUDE.name else {}
        sources |= {"contextWindow": "contextWindow"} if name == self.main else {}
        taken = {
            _FIELDS[key]: value
            for key, source in sources.items()
            if (value := self._flat_value(source))
            and self.heights.get(source, _DEFAULT_HEIGHT) > self.heights.get(f"providers.{name}.{key}", 0)
        }
        flat = name not in self.settings.providers and name in (COMPATIBLE.name, CLAUDE.name)
        return own.model_copy(update=taken), flat

    def _flat_keys(self, name: str) -> list[str]:
        """Those of `baseUrl`, `apiKey`, `apiKeyCommand` and `model` that belong to this provider."""
        settings, heights, own = self.settings, self.heights, self.settings.providers.get(name, _NO_OPTIONS)
        if name == CLAUDE.name:
            return ["apiKeyCommand"] * (name == self.main)
        given = ["baseUrl", "apiKey"] + ["apiKeyCommand"] * (self.main != CLAUDE.name)
        given += ["model"] * bool("model" in heights or (name == COMPATIBLE.name and settings.base_url))
        if name == COMPATIBLE.name and not own.base_url:
            return given
        if name != self.main or self._preset(name) is MANAGED:
            return []
        # Flat keys that were written for another server must not follow `provider` to this one.
        floor = heights.get("provider", 0)
        if settings.base_url and (own.base_url or self._preset(name).cloud or heights["baseUrl"] < floor):
            given, floor = ["model"], max(floor, heights["baseUrl"] + 1)
        return [key for key in given if heights.get(key, 0) >= floor]

    def _flat_value(self, key: str) -> object:
        value = getattr(self.settings, _FIELDS[key])
        return self._variable(*_VARIABLES[key]) if not value and key in _VARIABLES else value

    def _with_credentials(self, endpoint: Endpoint) -> Endpoint:
        preset, options = endpoint.preset, endpoint.options
        if endpoint.name == CLAUDE.name and "providers.claude.apiKey" not in self.heights:
            # The variable's token belongs with the variable's address, and yields to a key in the settings.
            theirs = self._variable("ANTHROPIC_BASE_URL", base_url)
            foreign = options.api_key or theirs not in ("", options.base_url)
            inherited = "" if foreign else self._variable("ANTHROPIC_AUTH_TOKEN", credential)
            if token := self.settings.anthropic_auth_token or inherited:
                return replace(endpoint, token=token)
        if options.api_key:
            return endpoint.with_key(options.api_key)
        names = (endpoint.name, OPENAI.name) if endpoint.flat and preset.wire == "openai" else (endpoint.name,)
        if source := keys.source(options.api_key_command, names, endpoint.url, self.variables):
            return replace(endpoint, key_source=source)
        # Another name for a cloud preset, at another address, is somebody else's server.
        usual = preset.cloud and (endpoint.name == preset.name or endpoint.url == preset.url)
        key = self._variable(preset.key_variable, credential) if usual else ""
        if preset.cloud and endpoint.url == preset.url and not (key or options.headers):
            raise NotConfiguredError(
                f"{preset.label}'s API needs a key.",
                f"Run `lca key set {endpoint.name}`, or set {preset.key_variable}.",
            )
        return endpoint.with_key(key)

    def _variable(self, name: str, check: Callable[[str], str]) -> str:
        try:
            return check(self.variables.get(name, ""))
        except ValueError as error:
            raise SettingsError(f"The variable {name} is wrong: {error}.") from None


def _unknown(what: str, name: str, known: list[str]) -> str:
    near = get_close_matches(name[:80], known, 1)
    return (
        f'there is no {what} "{name[:80]}" ({f"did you mean {near[0]}?" if near else "there are " + ", ".join(known)})'
    )
