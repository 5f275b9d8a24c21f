"""The effective settings: every layer, highest first, merged key by key."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lca_core.config import keys, setup_file, trust, yaml_file
from lca_core.config.home import lca_home
from lca_core.config.layer import FIX_HINT, ConfigNode, Layer
from lca_core.config.providers import Providers
from lca_core.config.schema import Settings, from_flat
from lca_core.disk import settled
from lca_core.protocol.errors import SettingsError
from lca_core.protocol.messages import Json

_SOURCES = (*yaml_file.NAMES, setup_file.FILE, trust.FILE, keys.FILE)
_FLAT_KEYS = ("apiKey", "anthropicApiKey", "anthropicAuthToken")
_ADDED_UP = ("commands.deny", "sandbox.hidden", "indexing.ignore")
_VARIABLE = re.compile(r"\$\{env:([^{}]*)\}", re.IGNORECASE)
_IMPLAUSIBLE_OUTPUT_TOKENS = 100_000


@dataclass(frozen=True, slots=True)
class Loaded:
    settings: Settings
    origins: dict[str, Layer]
    """The highest layer that sets each key. Defaults are absent."""
    warnings: list[str]
    ignored: list[str]
    """The sources that `configSource` rules out."""
    providers: Providers


def is_credential(key: str) -> bool:
    return key in _FLAT_KEYS or key.endswith((".apiKey", ".headers"))


def project_layer(root: Path) -> Layer:
    if os.path.realpath(root / ".lca") == os.path.realpath(lca_home()):
        return Layer("project", "")
    return yaml_file.load("project", root / ".lca")


def stamp(root: Path) -> object:
    """It differs from an earlier one if a file that settings or keys come from may have changed since."""
    return [(name, _state(name)) for folder in _folders(root, lca_home()) for name in _files(folder, _state(folder))]


@lru_cache(maxsize=4)
def _folders(root: Path, home: Path) -> tuple[str, str]:
    return str(root / ".lca"), str(home)


@lru_cache(maxsize=8)
def _files(folder: str, _as_of: object) -> list[str]:
    """Those of `_SOURCES` that it has, in any letter case."""
    try:
        names = sorted(name for name in os.listdir(folder) if name.casefold() in _SOURCES)
    except PermissionError:
        names = list(_SOURCES)
    except OSError:
        names = []
    return [os.path.join(folder, name) for name in names]


def _state(name: str) -> object:
    try:
        status = os.stat(name)
    except OSError as error:
        return error.errno
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if settled(status) else object()


def load(
    root: Path, flags: Json | None = None, editor: Json | None = None, variables: Mapping[str, str] = os.environ
) -> Loaded:
    """Raises SettingsError, naming the file and line."""
    project, warnings = project_layer(root), []
    if (risky := trust.needing_trust(project)) and not trust.is_trusted(root, risky):
        project = project.without(risky)
        warnings.append(
            f"{project.source} sets {', '.join(risky)}, which is ignored until you trust it: "
            "`lca trust` or :Lca trust shows the values."
        )
    layers = [
        _given("flags", "the command line", flags),
        project,
        yaml_file.load("user", lca_home()),
        setup_file.load(),
        _given("editor", "the editor's options", editor),
    ]
    pinned = _merged(layers, variables, [], only="configSource")[0].config_source
    kept = [layer for layer in layers if pinned in ("auto", layer.name) or layer.name == "flags"]
    warnings += [warning for layer in kept for warning in layer.warnings]
    settings, origins = _merged(kept, variables, warnings)
    heights = {layer.name: len(layers) - index for index, layer in enumerate(layers)}
    providers = Providers(
        settings, {key: heights[layer.name] for key, layer in origins.items()}, keys.last_stored(), variables
    )
    _refuse_unknown_providers(providers, origins)
    _refuse_cloud_keys(kept, providers)
    if pinned != "auto":
        settings = settings.model_copy(update={"config_source": pinned})
        origins["configSource"] = next(layer for layer in layers if "configSource" in layer.entries)
    ignored = [layer.source for layer in layers if layer.entries and layer not in kept]
    return Loaded(settings, origins, warnings + _doubts(settings), ignored, providers)


def _given(name: str, source: str, values: Json | None) -> Layer:
    if not values:
        return Layer(name, source)
    return Layer.of(name, source, ((key, ConfigNode(value)) for key, value in values.items()))


def _merged(
    layers: list[Layer], variables: Mapping[str, str], warnings: list[str], only: str = ""
) -> tuple[Settings, dict[str, Layer]]:
    values: Json = {}
    origins: dict[str, Layer] = {}
    for layer in layers:
        for key, entry in layer.entries.items():
            if only not in ("", key) or (key in values and key not in (*_ADDED_UP, "mcpServers")):
                continue
            value = _substituted(entry.value, key, layer.place(entry), variables, warnings)
            if key in values:
                value = _combined(key, values[key], value, layer)
            if value != "":
                values[key] = value
                origins.setdefault(key, layer)
    return _validated(values, origins), origins


def _combined(key: str, higher: Any, lower: Any, layer: Layer) -> Any:
    _validated({key: lower}, {key: layer})
    if key == "mcpServers":
        return lower | higher if isinstance(higher, dict) else higher
    return [item for part in (higher, lower) for item in (part if isinstance(part, list) else [part])]


def _validated(values: Json, origins: dict[str, Layer]) -> Settings:
    try:
        return from_flat(values)
    except ValidationError as error:
        # The value is not quoted: it may be a key.
        first = error.errors()[0]
        path = [str(part) for part in first["loc"]]
        key = next(key for key in (".".join(path[:length]) for length in (1, 2, 3)) if key in origins)
        why = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if first["type"] in ("missing", "extra_forbidden"):
            why = f'it {"needs" if first["type"] == "missing" else "takes no"} "{path[-1]}"'
        elif first["type"] == "model_type":
            why = "it should be a mapping"
        place = origins[key].place(origins[key].entries[key])
        raise SettingsError(f'{place}: "{key}" is wrong: {why}.', FIX_HINT) from None


def _substituted(value: Any, key: str, place: str, variables: Mapping[str, str], warnings: list[str]) -> Any:
    def variable(found: re.Match[str]) -> str:
        if text := variables.get(name := found[1].strip()):
            return text
        # An address that fell back to a default could send code where it was never meant to go.
        if not is_credential(key) and key != "mcpServers":
            raise SettingsError(f'{place}: "{key}" needs the variable {name}, which is not set.')
        warnings.append(f'{place}: "{key}" names the variable {name}, which is not set.')
        return ""

    if isinstance(value, dict):
        return {name: _substituted(item, key, place, variables, warnings) for name, item in value.items()}
    if isinstance(value, list):
        return [_substituted(item, key, place, variables, warnings) for item in value]
    return _VARIABLE.sub(variable, value) if isinstance(value, str) else value


def _refuse_unknown_providers(providers: Providers, origins: dict[str, Layer]) -> None:
    for key, problem in providers.problems():
        raise SettingsError(f'{origins[key].place(origins[key].entries[key])}: "{key}" is wrong: {problem}.', FIX_HINT)


def _refuse_cloud_keys(layers: list[Layer], providers: Providers) -> None:
    """YAML files get shared and committed. setup.json may hold a key, since the extension has no other place."""
    for layer in layers:
        for key, entry in layer.entries.items() if layer.name in ("project", "user") else ():
            if key not in _FLAT_KEYS and not key.endswith(".apiKey"):
                continue
            provider = providers.owner_of(key)
            if not _VARIABLE.search(text := str(entry.value)) and keys.is_for_cloud(text, providers.address(provider)):
                raise SettingsError(
                    f'{layer.place(entry)}: "{key}" is a cloud provider\'s key, which LCA does not take from YAML.',
                    f"Remove it, and use `lca key set {provider}`, :Lca key, apiKeyCommand or ${{env:NAME}}.",
                )


def _doubts(settings: Settings) -> list[str]:
    doubts = []
    if settings.max_tokens > _IMPLAUSIBLE_OUTPUT_TOKENS:
        doubts.append(
            f"maxTokens is {settings.max_tokens:,}, but it means the output tokens of one reply, "
            "not the context window. Most servers refuse so many."
        )
    return doubts
