"""What Lua asks that needs no open chat: the pickers, the guide and the settings."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

from lca_core.config import guide, keys, layers, report, setup_file, trust
from lca_core.config.presets import MANAGED, PRESETS
from lca_core.config.providers import Providers
from lca_core.config.schema import Settings, defaults
from lca_core.frontends import servers
from lca_core.guards.audit import AuditLog, verify
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.session import render
from lca_core.storage import sessions
from lca_core.storage.log import log_path

_PREVIEW_CHARACTERS = 20_000


async def list_sessions(root: str = "") -> list[Json]:
    found = await asyncio.to_thread(lambda: sessions.list_summaries(Path(os.path.realpath(root)) if root else None))
    return [{"id": s.id, "title": s.title, "root": s.root, "updated": s.updated} for s in found]


async def preview_session(session: str) -> str:
    journal = await asyncio.to_thread(sessions.open_journal, session, Path())
    return render.as_preview(journal.contents.shown_events)[:_PREVIEW_CHARACTERS]


async def rename_session(session: str, title: str, root: str) -> None:
    sessions.rename(sessions.open_journal(session, Path(root)), fix_surrogates(title))


async def delete_session(session: str) -> None:
    sessions.delete(session)


async def prompt_history(root: str) -> list[str]:
    """List the project's messages as they were saved, so with secrets replaced. The newest comes first."""
    return await asyncio.to_thread(lambda: sessions.recent_prompts(_real(root)))


async def settings_file() -> str:
    return str(setup_file.ensure_exists())


async def log_file() -> str:
    return str(log_path())


async def list_presets() -> list[Json]:
    return guide.server_choices()


async def project_requests(root: str) -> Json:
    """What the project's config asks for that needs trust."""
    values = trust.values_needing_trust(layers.project_layer(project := _real(root)))
    trusted = bool(values) and trust.is_trusted(project, values)
    return {"lines": report.format_trust_request(values), "digest": trust.digest(values), "trusted": trusted}


async def trust_project(root: str, digest: str = "") -> None:
    """Without a digest, the trust ends."""
    if digest:
        trust.grant(_real(root), digest)
    else:
        trust.revoke(_real(root))
    AuditLog().record("trust", root=root, trusted=bool(digest), by="user")


async def audit() -> Json:
    verdict = await asyncio.to_thread(verify)
    return {"text": str(verdict), "ok": not verdict.problem}


class SettingsMethods:
    """Each takes a project's root, and the editor's layer of settings."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables

    async def probe_server(self, wire: str, url: str, key: str, root: str, settings: Json) -> list[str]:
        """List the models of a server that the user has just picked. Nothing is saved."""
        current = self._load(root, settings).settings
        values = guide.setup_values(current, wire, url, key, "")
        chosen = Settings.model_validate(current.model_dump(by_alias=True) | values | {"providers": {}})
        providers = Providers.from_settings(chosen, [values.keys()], self._variables)
        pool = servers.create_pool(providers)
        try:
            listing = await pool.list_models(providers.endpoint())
        finally:
            await pool.close()
        if listing.error:
            raise listing.error
        return [model.name for model in listing.models if model.chats]

    async def list_models(self, root: str, settings: Json) -> list[Json]:
        return await servers.survey(self._load(root, settings).providers)

    async def list_providers(self, root: str, settings: Json) -> list[str]:
        """Those for which a key can be stored."""
        clouds = (preset.name for preset in PRESETS.values() if preset.is_cloud)
        return [
            name
            for name in dict.fromkeys((*self._load(root, settings).providers.names, *clouds))
            if name != MANAGED.name
        ]

    async def choose_server(self, wire: str, url: str, key: str, model: str, root: str, settings: Json) -> str:
        loaded = self._load(root, settings)
        values = guide.setup_values(loaded.settings, wire, url, key, model)
        # Half of a choice could send one server's key, or the user's code, to another.
        for name, origin in loaded.origins.items():
            if (
                name in values
                and origin.name != "setup"
                and (origin.name != "editor" or values[name] == defaults()[name])
            ):
                raise UsageError(
                    f'Nothing was saved: "{name}" is set in {origin.source}.', "Change or remove it there."
                )
        setup_file.update(values)
        return str(setup_file.setup_path())

    async def show_config(self, root: str, settings: Json) -> list[str]:
        loaded = self._load(root, settings)
        return [*report.format_effective_settings(loaded), *loaded.warnings]

    async def store_key(self, provider: str, key: str, root: str, settings: Json) -> str:
        providers = self._load(root, settings).providers
        return await asyncio.to_thread(
            keys.store, name := providers.resolve_name(provider), providers.address(name), key
        )

    def _load(self, root: str, settings: Json) -> layers.LoadedSettings:
        return layers.load(_real(root), editor=settings or {}, variables=self._variables)


def _real(root: str) -> Path:
    return Path(os.path.realpath(root))
