"""What Lua asks for ghost text. A failure is part of the answer, since Lua tells it only once."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from lca_core.completion.completer import CodeCompleter
from lca_core.completion.excerpt import CursorContext
from lca_core.completion.files import WithheldError
from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import LcaError, ProviderError, ServerFailure
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.session.configuration import Configuration

_MOST_PROJECTS = 8


class Ghost:
    """`where` has the root, the path, the editor's settings, and `forced` if the user has switched it on by hand."""

    def __init__(self) -> None:
        self._projects: dict[str, tuple[Configuration, CodeCompleter]] = {}
        self._asking: asyncio.Task[Json] | None = None
        self.methods = (self.ghost_prepare, self.ghost_suggest, self.ghost_cancel)

    async def ghost_prepare(self, where: Json, afresh: bool = False) -> Json:
        async def work(completer: CodeCompleter, providers: Providers) -> Json:
            if afresh:
                completer.wake()
            return {"model": await completer.prepare(where["path"], providers)}

        return await _outcome(asyncio.create_task(self._answer(where, work)))

    async def ghost_suggest(self, where: Json, before: str, after: str, line: int) -> Json:
        async def work(completer: CodeCompleter, providers: Providers) -> Json:
            return {"text": await completer.suggest(CursorContext(where["path"], before, after, line), providers)}

        await self.ghost_cancel()
        self._asking = asyncio.create_task(self._answer(where, work))
        return await _outcome(self._asking)

    async def ghost_cancel(self) -> None:
        # A second cancellation would interrupt the closing of the connection.
        asking, self._asking = self._asking, None
        if asking:
            asking.cancel()

    async def _answer(self, where: Json, work: Callable[[CodeCompleter, Providers], Awaitable[Json]]) -> Json:
        try:
            configuration, completer = await self._project(where["root"])
            configuration.editor = where["settings"] or {}
            configuration.reload()
            if not (where.get("forced") or configuration.settings.autocomplete.enabled):
                return {"off": True}
            return await work(completer, configuration.providers)
        except WithheldError as error:
            return {"withheld": error.message}
        except LcaError as error:
            if isinstance(error, ProviderError) and error.failure == ServerFailure.LOADING:
                return {}
            is_chat_hint = isinstance(error, ProviderError) and error.suggests_resend
            hint = "See :Lca log." if is_chat_hint else error.hint
            return {"problem": fix_surrogates(f"{error.message} {hint}".strip())}

    async def _project(self, root: str) -> tuple[Configuration, CodeCompleter]:
        if not (project := self._projects.pop(root, None)):
            guard, redactor = PathGuard(Path(root)), Redactor()
            # The warnings about the settings are for the chat to show.
            project = Configuration(guard, None, redactor, lambda _: None), CodeCompleter(guard, redactor)
        self._projects[root] = project
        if len(self._projects) > _MOST_PROJECTS:
            await self._projects.pop(next(iter(self._projects)))[1].close()
        return project


async def _outcome(task: asyncio.Task[Json]) -> Json:
    """A request that was cancelled is answered too, with nothing."""
    await asyncio.wait([task])
    return {} if task.cancelled() else task.result()
