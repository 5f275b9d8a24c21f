"""Answering a path that leads nowhere with the real ones nearest to it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps
from itertools import islice
from typing import Any, TypeVar

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.walk import walk
from lca_core.protocol.errors import WrongPathError
from lca_core.tools.tool import ToolContext

T = TypeVar("T")

_MOST_CONSIDERED = 50_000
_SHOWN = 3
_LIKE_ENOUGH = 55
_SMALL_PROJECT = 15


def with_nearest_paths(
    prepare: Callable[[Any, ToolContext], Awaitable[T]],
) -> Callable[[Any, ToolContext], Awaitable[T]]:
    """For a tool whose arguments have a `path`."""

    @wraps(prepare)
    async def suggesting(arguments: Any, context: ToolContext) -> T:
        try:
            return await prepare(arguments, context)
        except WrongPathError as error:
            hint, nearest = await asyncio.to_thread(_suggest, context.workspace.guard, arguments.path)
            raise WrongPathError(error.message, hint, nearest) from None

    return suggesting


def _suggest(guard: PathGuard, wrong: str) -> tuple[str, list[str]]:
    """Return a hint for the model, and the existing paths that are most like the wrong one."""
    from rapidfuzz.fuzz import ratio

    names = [entry.name + "/" * entry.is_folder for entry in islice(walk(guard, guard.root, True), _MOST_CONSIDERED)]
    wanted = wrong.replace("\\", "/").removeprefix(f"{guard.root}/").strip("/").lower()[-300:]

    def likeness(name: str) -> float:
        name = name.rstrip("/").lower()
        stems = [path.rpartition("/")[2].rpartition(".")[0] or path.rpartition("/")[2] for path in (name, wanted)]
        return 0.7 * ratio(*stems) + 0.3 * ratio(name, wanted)

    scored = sorted(((likeness(name), name) for name in names), key=lambda pair: -pair[0])[:_SHOWN]
    if near := [name for score, name in scored if score >= max(_LIKE_ENOUGH, scored[0][0] - 20)]:
        return f"The nearest real paths: {', '.join(near)}", near
    if 0 < len(names) <= _SMALL_PROJECT:
        return f"The project has: {', '.join(names)}", []
    return "list_files shows what there is.", []
