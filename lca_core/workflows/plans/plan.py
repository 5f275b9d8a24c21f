"""What a plan is."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from lca_core.config.layer import normalize_key
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import Json
from lca_core.protocol.text import CONTROL_CHARACTERS
from lca_core.workflows.validation import LenientModel, SchemaError

Action = Literal["read", "write", "suggestwrite", "run"]
FEWEST, MOST = 3, 10
"""Steps, in a plan by the model."""
_MOST_BY_HAND = 50
_TEXT = {"type": "string"}
STEP_SCHEMA: Json = {
    "anyOf": [
        {
            "type": "object",
            "properties": {"action": {"type": "string", "enum": actions}}
            | dict.fromkeys(("description", *keys), _TEXT),
            "required": ["action", "description", *keys],
            "additionalProperties": False,
        }
        for actions, keys in (
            (["read"], ["path"]),
            (["write", "suggestwrite"], ["path", "prompt"]),
            (["run"], ["command"]),
        )
    ]
}
SCHEMA: Json = {
    "type": "object",
    "properties": {
        "summary": _TEXT,
        "steps": {"type": "array", "items": STEP_SCHEMA, "minItems": FEWEST, "maxItems": MOST},
    },
    "required": ["summary", "steps"],
    "additionalProperties": False,
}

_OneLine = Annotated[str, BeforeValidator(lambda text: " ".join(text.split()) if isinstance(text, str) else text)]


class Step(LenientModel):
    model_config = ConfigDict(extra="ignore")

    action: Annotated[Action, BeforeValidator(lambda a: normalize_key(str(a)))]
    description: Annotated[_OneLine, Field(min_length=1)]
    path: str = ""
    command: str = ""
    prompt: str = ""

    @model_validator(mode="before")
    @classmethod
    def _with_content(cls, given: object) -> object:
        """Some models write the file's text into the plan."""
        if isinstance(given, dict) and isinstance(given.get("content"), str):
            return given | {"prompt": f"{given.get('prompt') or ''}\nIts text:\n{given['content']}"}
        return given

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        key = "command" if self.action == "run" else "path"
        if not self.target:
            raise SchemaError(f'a {self.action} step needs a "{key}"')
        if CONTROL_CHARACTERS.search(self.target + self.description + self.prompt) or "\n" in self.path:
            raise SchemaError("it holds a control character", key)
        return self

    @property
    def target(self) -> str:
        return self.command if self.action == "run" else self.path

    def check(self, guard: PathGuard) -> None:
        try:
            if self.action != "run":
                guard.resolve(self.path)
        except ToolError as error:
            raise SchemaError(error.message.rstrip("."), "path") from None


class Plan(LenientModel):
    model_config = ConfigDict(extra="ignore")

    summary: _OneLine = ""
    steps: Annotated[list[Step], Field(min_length=1, max_length=_MOST_BY_HAND)]

    @classmethod
    def checked(cls, given: object, guard: PathGuard) -> Self:
        """Raises SchemaError."""
        plan = cls.of(given)
        for index, step in enumerate(plan.steps):
            try:
                step.check(guard)
            except SchemaError as misfit:
                raise SchemaError(str(misfit), "steps", index, *misfit.place) from None
        return plan
