"""A program's function as a tool."""

import asyncio
import inspect
import re
import warnings
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import PydanticUserError, create_model
from pydantic_core import to_json

from lca_core.protocol.errors import UsageError
from lca_core.tools.change_tracker import ChangeTracker
from lca_core.tools.mcp.tools import format_for_approval
from lca_core.tools.tool import Action, Arguments, Grant, GrantScope, Tool, ToolContext, ToolOutcome

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


def function_tool(function: Callable[..., object], read_only: bool) -> Tool[Any]:
    """Raises UsageError for one that a model could not be told of."""
    name = getattr(function, "__name__", "")
    if not _NAME.fullmatch(name) or not (about := inspect.getdoc(function)):
        raise UsageError(f"The tool {name or function} needs a plain name and a docstring, which the model reads.")

    def in_thread(arguments: Arguments) -> object:
        try:
            return function(**dict(arguments))
        except StopIteration as error:  # No future can carry it.
            raise LookupError(repr(error)) from error

    async def call(arguments: Arguments) -> ToolOutcome:
        try:
            value = await asyncio.to_thread(in_thread, arguments)
            value = await value if inspect.isawaitable(value) else value
            text = value if isinstance(value, str) else to_json(value, serialize_unknown=True).decode()
        except (Exception, SystemExit) as error:
            return ToolOutcome(f"The tool failed: {error!r}", type(error).__name__, ok=False)
        return ToolOutcome("Done." if value is None else text, "done")

    async def prepare(arguments: Arguments, context: ToolContext) -> Action | ToolOutcome:
        if read_only:
            return await call(arguments)
        footprint = ChangeTracker(context)

        async def run() -> ToolOutcome:
            async with footprint.track(context.sandbox.snapshot_protected_files):
                done = await call(arguments)
            text = f"{done.text}\n{await footprint.ask_to_keep()}".strip()
            return ToolOutcome(text, done.summary, ok=done.ok, files=footprint.files)

        return Action(
            run,
            format_for_approval(arguments.model_dump(mode="json")),
            grant=Grant(GrantScope.TOOL, name),
            outcome_if_stopped=lambda: ToolOutcome(
                "The call was stopped, and may have had effects.", "stopped", files=footprint.files
            ),
        )

    try:
        tool = Tool(name, about, "read" if read_only else "external", _arguments(function), lambda _: name, prepare)
        _ = tool.spec
    except (PydanticUserError, TypeError, NameError, ValueError, RecursionError) as error:
        raise UsageError(f"The parameters of {name} cannot be described to a model: {error}") from error
    return tool


def _arguments(function: Callable[..., object]) -> type[Arguments]:
    hints, fields = get_type_hints(function, include_extras=True), dict[str, Any]()
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{name} should be a named parameter with a type")
        if name.startswith("_"):
            raise TypeError(f"{name} begins with an underscore")
        fields[name] = hints[name], ... if parameter.default is parameter.empty else parameter.default
    with warnings.catch_warnings(action="ignore"):  # Of a name, such as `json`, that pydantic uses too.
        return create_model("Arguments", __base__=Arguments, **fields)
