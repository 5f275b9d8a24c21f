"""What a team file holds. doc/teams.md describes each key."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from lca_core.config.schema import lower
from lca_core.workflows.validation import LenientModel, listed

MOST_AGENTS = 200
FAIL = "fail"
"""A route to it fails its own agent."""
NAME = r"\w[\w-]{0,63}"


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError("should be up to 64 letters, digits, `_` and `-`")
    return text


_Name = Annotated[str, AfterValidator(_name)]
_Names = Annotated[list[str], BeforeValidator(listed)]


class Execution(LenientModel):
    max_parallel: Annotated[int, Field(ge=1, le=64)] = 3
    total_token_budget: Annotated[int, Field(ge=0)] = 0
    timeout_seconds: Annotated[float, Field(ge=0, le=1e7)] = 0
    retries: Annotated[int, Field(ge=0, le=10_000)] | None = None
    mode: Annotated[Literal["safe", "supervised", "auto"], BeforeValidator(lower)] = "auto"
    max_dynamic_agents: Annotated[int, Field(ge=0, le=MOST_AGENTS)] | None = None


class Route(LenientModel):
    when: str = ""
    to: str
    max: Annotated[int, Field(ge=1, le=100)] = 3


class Defaults(LenientModel):
    tools: _Names = Field(default_factory=list)
    model: str = ""
    max_tokens: Annotated[int, Field(gt=0)] | None = None
    output_format: Annotated[Literal["text", "markdown", "json"], BeforeValidator(lower)] = "text"


class Member(Defaults):
    id: _Name
    name: Annotated[str, AfterValidator(lambda name: " ".join(name.split())[:80])] = ""
    role: str = ""
    system_prompt: str = ""
    depends_on: _Names = Field(default_factory=list)
    condition: str = ""
    command: str = ""
    output_key: _Name | None = None
    routes: Annotated[list[Route], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)] = (
        Field(default_factory=list)
    )

    @property
    def title(self) -> str:
        return self.name or self.id

    @property
    def key(self) -> str:
        return self.output_key or self.id


class Team(LenientModel):
    name: str = ""
    description: str = ""
    defaults: Defaults = Field(default_factory=Defaults)
    execution: Execution = Field(default_factory=Execution)
    agents: Annotated[list[Member], Field(min_length=1, max_length=MOST_AGENTS)]

    def members(self) -> list[Member]:
        """With the defaults filled in."""
        given = {name: getattr(self.defaults, name) for name in self.defaults.model_fields_set}
        return [
            member.model_copy(update={name: given[name] for name in given.keys() - member.model_fields_set}, deep=True)
            for member in self.agents
        ]
