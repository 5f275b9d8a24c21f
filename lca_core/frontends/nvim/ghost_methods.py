"""What Lua asks for ghost text. A failure is part of the answer, since Lua reports it only once."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from lca_core.completion.completer import CodeCompleter
from lca_core.completion.excerpt import CursorContext
from lca_core.completion.files import WithheldError
from lca_core.config.live import LiveSettings
from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import LcaError, ProviderError, ServerFailure
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates

_MAX_PROJECTS = 8


class GhostTarget(TypedDict):
    root: str
    path: str
    settings: Json
    forced: NotRequired[bool]
    """The user has switched ghost text on by hand."""


class _GhostProject(NamedTuple):
    config: LiveSettings
    completer: CodeCompleter


class GhostMethods:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._projects: dict[str, _GhostProject] = {}
        """The one that was used last comes last."""
        self._suggestion_task: asyncio.Task[Json] | None = None

    async def prepare(self, where: GhostTarget, retry: bool = False) -> Json:
        """Load the model. With `retry`, try it even if it has just failed."""

        async def work(completer: CodeCompleter, providers: Providers) -> Json:
            if retry:
                completer.forget_failure()
            return {"model": await completer.prepare(where["path"], providers)}

        return await _result_unless_cancelled(asyncio.create_task(self._answer(where, work)))

    async def suggest(self, where: GhostTarget, before: str, after: str, line: int) -> Json:
        async def work(completer: CodeCompleter, providers: Providers) -> Json:
            return {"text": await completer.suggest(CursorContext(where["path"], before, after, line), providers)}

        await self.cancel()
        self._suggestion_task = asyncio.create_task(self._answer(where, work))
        return await _result_unless_cancelled(self._suggestion_task)

    async def cancel(self) -> None:
        if self._suggestion_task:
            self._suggestion_task.cancel()
            self._suggestion_task = None  # A second cancellation would interrupt the closing of the connection.

    async def _answer(self, where: GhostTarget, work: Callable[[CodeCompleter, Providers], Awaitable[Json]]) -> Json:
        try:
            config, completer = await self._get_project(where["root"])
            config.editor_layer = where["settings"] or {}
            config.load()
            if not (where.get("forced") or config.settings.autocomplete.enabled):
                return {"off": True}
            return await work(completer, config.providers)
        except WithheldError as error:
            return {"withheld": error.message}
        except LcaError as error:
            if isinstance(error, ProviderError) and error.failure == ServerFailure.LOADING:
                return {}
            is_chat_hint = isinstance(error, ProviderError) and error.suggests_resend
            hint = "See :Lca log." if is_chat_hint else error.hint
            return {"problem": fix_surrogates(f"{error.message} {hint}".strip())}

    async def _get_project(self, root: str) -> _GhostProject:
        project = self._projects.pop(root, None)
        if not project:
            guard = PathGuard(Path(root))
            project = _GhostProject(LiveSettings(guard.root, self._variables), CodeCompleter(guard, Redactor()))
        self._projects[root] = project
        if len(self._projects) > _MAX_PROJECTS:
            oldest_root = next(iter(self._projects))
            await self._projects.pop(oldest_root).completer.close()
        return project


async def _result_unless_cancelled(task: asyncio.Task[Json]) -> Json:
    """Wait for a task. One that was cancelled gives an empty answer, since Lua waits for a reply."""
    await asyncio.wait([task])
    return {} if task.cancelled() else task.result()
