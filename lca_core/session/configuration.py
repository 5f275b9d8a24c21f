"""One chat's settings, which follow their files from step to step."""

from lca_core.config import endpoint, layers
from lca_core.config.providers import Providers
from lca_core.config.schema import Settings
from lca_core.environment.files.paths import PathGuard
from lca_core.guards.secrets import Redactor
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.messages import Json
from lca_core.storage.log import Log


class Configuration:
    def __init__(self, guard: PathGuard, flags: Json | None, redactor: Redactor, emit: Emit) -> None:
        self.editor: Json = {}
        """The editor's layer."""
        self.settings = Settings.model_validate({})
        self.providers = Providers(self.settings, {})
        self._guard = guard
        self._flags = flags
        self._redactor = redactor
        self._emit = emit
        self._warned: set[str] = set()
        self._loaded_from: object = None

    @property
    def stale(self) -> bool:
        return self._loaded_from != self._sources()

    def _sources(self) -> object:
        return self.editor, layers.stamp(self._guard.root)

    def reload(self) -> None:
        """Raises SettingsError. Each warning is given once."""
        sources, self._loaded_from = self._sources(), None
        loaded = layers.load(self._guard.root, self._flags, self.editor)
        self._loaded_from = sources
        self.settings, self.providers = loaded.settings, loaded.providers
        self._redactor.learn(endpoint.credentials(self.settings, self.providers.variables))
        self._guard.hide(self.settings.sandbox.hidden)
        for source in set(loaded.ignored) - self._warned:
            self._warned.add(source)
            Log(self._redactor.redact).write(f"configSource is {self.settings.config_source}, so {source} is ignored")
        for warning in loaded.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._emit(Notice("warning", warning))
