"""What a plan is."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from lca_core.config.layer import normalize_key
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import Json, object_schema
from lca_core.protocol.text import CONTROL_CHARACTERS
from lca_core.workflows.validation import LenientModel, SchemaError

StepAction = Literal["read", "write", "suggestwrite", "run"]
# Of a plan by the model.
MIN_STEPS = 3
MAX_STEPS = 10
_MAX_EDITED_STEPS = 50
_STRING = {"type": "string"}


def _step_schema(actions: list[StepAction], keys: list[str]) -> Json:
    properties: Json = {"action": {"type": "string", "enum": actions}}
    properties |= dict.fromkeys(("description", *keys), _STRING)
    return object_schema(properties)


STEP_SCHEMA: Json = {
    "anyOf": [
        _step_schema(["read"], ["path"]),
        _step_schema(["write", "suggestwrite"], ["path", "prompt"]),
        _step_schema(["run"], ["command"]),
    ]
}
PLAN_SCHEMA = object_schema(
    {"summary": _STRING, "steps": {"type": "array", "items": STEP_SCHEMA, "minItems": MIN_STEPS, "maxItems": MAX_STEPS}}
)

_OneLine = Annotated[str, BeforeValidator(lambda text: " ".join(text.split()) if isinstance(text, str) else text)]


class PlanStep(LenientModel):
    model_config = ConfigDict(extra="ignore")

    action: Annotated[StepAction, BeforeValidator(lambda action: normalize_key(str(action)))]
    description: Annotated[_OneLine, Field(min_length=1)]
    path: str = ""
    command: str = ""
    prompt: str = ""

    @model_validator(mode="before")
    @classmethod
    def _move_content_to_prompt(cls, given: object) -> object:
        """Move a file's text into the prompt, because some models write it into the plan."""
        if isinstance(given, dict) and isinstance(given.get("content"), str):
            return given | {"prompt": f"{given.get('prompt') or ''}\nIts text:\n{given['content']}"}
        return given

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        key = "command" if self.action == "run" else "path"
        if not self.target:
            raise SchemaError(f'a {self.action} step needs a "{key}"')
        if CONTROL_CHARACTERS.search(self.target + self.description + self.prompt) or "\n" in self.path:
            raise SchemaError("it holds a control character", key)
        return self

    @property
    def target(self) -> str:
        return self.command if self.action == "run" else self.path

    def check_path(self, guard: PathGuard) -> None:
        """Raise SchemaError if the step names a path that no tool may use."""
        if self.action == "run":
            return
        try:
            guard.resolve(self.path)
        except ToolError as error:
            raise SchemaError(error.message.rstrip("."), "path") from None


class TaskPlan(LenientModel):
    model_config = ConfigDict(extra="ignore")

    summary: _OneLine = ""
    steps: Annotated[list[PlanStep], Field(min_length=1, max_length=_MAX_EDITED_STEPS)]

    @classmethod
    def for_project(cls, given: object, guard: PathGuard) -> Self:
        """Parse a plan, and check its paths. Raises SchemaError."""
        plan = cls.parse(given)
        for index, step in enumerate(plan.steps):
            try:
                step.check_path(guard)
            except SchemaError as error:
                raise SchemaError(str(error), "steps", index, *error.location) from None
        return plan
