"""Settings that follow their files."""

from collections.abc import Mapping
from pathlib import Path

from lca_core.config import layers
from lca_core.config.providers import Providers
from lca_core.config.schema import Settings
from lca_core.protocol.messages import Json


class LiveSettings:
    """One project's effective settings, as they were last loaded. Until then they are the defaults."""

    def __init__(self, root: Path, variables: Mapping[str, str], flags: Json | None = None) -> None:
        """Start with the defaults. `flags` is the layer that overrides all others."""
        self.flags = flags or {}
        self.editor_layer: Json = {}
        """The editor's options, which count from the next load."""
        self.settings = Settings.model_validate({})
        self.providers = Providers(self.settings, {}, variables=variables)
        self._root = root
        self._variables = variables
        self._loaded_from: object = None
        self._reported: set[str] = set()

    @property
    def is_stale(self) -> bool:
        return self._loaded_from != self._sources()

    @property
    def has_yes_flag(self) -> bool:
        """Whether the user has said yes beforehand, for this process, to all that does not need a person."""
        return bool(self.flags.get("autoApprove"))

    def load(self) -> layers.LoadedSettings:
        """Read every layer again. Raises SettingsError, and then keeps the earlier settings."""
        sources = self._sources()
        self._loaded_from = None
        loaded = layers.load(self._root, self.flags, self.editor_layer, variables=self._variables)
        self._loaded_from = sources
        self.settings = loaded.settings
        self.providers = loaded.providers
        return loaded

    def unreported(self, messages: list[str]) -> list[str]:
        """Pick the messages about the settings that have not been given here before."""
        new = [message for message in dict.fromkeys(messages) if message not in self._reported]
        self._reported.update(new)
        return new

    def _sources(self) -> object:
        return self.editor_layer, layers.files_stamp(self._root)
