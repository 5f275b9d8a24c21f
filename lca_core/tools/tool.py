"""What a tool is: checked arguments, a preview that changes nothing, and then the deed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from lca_core.config.schema import Settings
from lca_core.environment.files.text import TextFile
from lca_core.environment.files.workspace import Snapshot, Workspace
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.guards.secrets import Redactor
from lca_core.protocol.editor import Approval, Diff
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import ChangedFile, Emit, RanCommand
from lca_core.protocol.messages import Json, ToolSpec
from lca_core.storage.outputs import OUTPUT_LIMIT

EDITS = "edits in this project"
"""The grant that covers every edit."""
PlannedEdits = dict[Path, tuple[Snapshot, TextFile]]

# Models add these to explain themselves.
_REMARKS = frozenset(("description", "explanation", "reason"))


class Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, frozen=True, defer_build=True)


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True, slots=True)
class ToolContext:
    call_id: str
    settings: Settings
    workspace: Workspace
    sandbox: Sandbox
    redactor: Redactor
    emit: Emit
    ask_person: Callable[[Approval], Awaitable[bool]]
    room: int = OUTPUT_LIMIT
    """The most characters of a result that the model's window takes."""
    planned: PlannedEdits = field(default_factory=dict)
    """Among edits that are reviewed together: each file as it is, and as the ones so far would leave it."""


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    text: str
    """What the model reads."""
    summary: str = ""
    detail: str | None = None
    """What the user sees in the opened card; None for the same as the model."""
    language: str = ""
    ok: bool = True
    files: tuple[ChangedFile, ...] = ()
    command: RanCommand | None = None


@dataclass(frozen=True, slots=True)
class Action:
    """A call that is ready to run, and what a person must see to approve it."""

    run: Callable[[], Awaitable[ToolOutcome]]
    detail: str = ""
    diff: Diff | None = None
    notes: tuple[str, ...] = ()
    danger: str = ""
    """Why it needs a person whatever the settings say."""
    allowed: bool = False
    """The user's own rules cover it."""
    confined: bool = True
    """It can reach nothing but the project."""
    shortfalls: tuple[str, ...] = ()
    """What the sandbox cannot ensure for it. They are shown before the notes."""
    grant: str = ""
    """What an approval for the rest of the chat covers, in words. Actions with the same words are covered alike."""
    facts: Json = field(default_factory=dict)
    """For the audit log."""
    so_far: Callable[[], ToolOutcome] | None = None
    """What it had done when it was stopped. A change without this is never stopped midway."""
    run_revised: Callable[[Diff], Awaitable[ToolOutcome]] | None = None
    """In place of `run`, if a person approved another text than the one in `diff`."""


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    effect: Literal["read", "write", "delete", "command", "external"]
    """The last is for whatever another program does, which may be anything."""
    arguments: type[A]
    title: Callable[[A], str]
    prepare: Callable[[A, ToolContext], Awaitable[Action | ToolOutcome]]
    """Changes nothing. Gives an Outcome if there is nothing more to do; raises ToolError to refuse."""

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema()
        return ToolSpec(self.name, self.description, _compact(schema, schema.get("$defs", {})))

    def parse(self, given: Json) -> A:
        """Raises ToolError with a correction."""
        fields = self.arguments.model_fields
        # To ignore `append` or `cwd` would do something other than what the model meant.
        unknown = given.keys() - fields.keys() - _REMARKS if self.effect != "read" else ()
        problems = [f'there is no argument "{name}"' for name in sorted(unknown)]
        try:
            parsed = self.arguments.model_validate({key: value for key, value in given.items() if value is not None})
            if not problems:
                return parsed
        except ValidationError as error:
            for found in error.errors()[:5]:
                why = "is missing" if found["type"] == "missing" else found["msg"].removeprefix("Input ")
                problems.append(f'"{".".join(map(str, found["loc"]))}" {why}')
        usage = ", ".join(name if info.is_required() else f"{name}?" for name, info in fields.items())
        raise ToolError(f"Wrong arguments: {'; '.join(problems)}. Call it again as {self.name}({usage}).")


def _compact(schema: Json, definitions: Json) -> Json:
    """Only what every server understands, and no more bytes than it takes."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        schema = schema["anyOf"][0] | schema
    kept: dict[str, Any] = {key: schema[key] for key in ("type", "description", "enum") if key in schema}
    if "items" in schema:
        kept["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        kept["properties"] = {name: _compact(part, definitions) for name, part in schema["properties"].items()}
    return kept | ({"required": schema["required"]} if "required" in schema else {})
