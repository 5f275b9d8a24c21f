"""The conversation, in no provider's format."""

import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lca_core.protocol.text import fenced

Json = dict[str, Any]
LOCATION_TOPIC = "location"
"""That of the note before a message that says where in the editor the user is."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json
    problem: str = ""
    """Why the call must not run, if it arrived cut off or unreadable. Its arguments are then empty."""

    @cached_property
    def arguments_json(self) -> str:
        """The arguments as text, which every later request repeats."""
        return json.dumps(self.arguments, ensure_ascii=False)


@dataclass(frozen=True, slots=True)
class Image:
    name: str
    media_type: str
    data: str = field(repr=False)
    """In base64."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """Text that goes with a message, and shows as a folded card."""

    title: str
    """Such as `src/a.py:10-20`, for the card and for the model."""
    text: str
    summary: str = ""
    language: str = ""
    path: str = ""
    """The project's file that the text is from, if there is one."""
    open: bool = False
    """The user asked to see it."""


@dataclass(frozen=True, slots=True)
class UserMessage:
    text: str
    typed: str = ""
    """What the user wrote, where a skill expanded it to other text."""
    images: tuple[Image, ...] = ()
    note: bool = False
    """LCA wrote it, not the user."""
    attachments: tuple[Attachment, ...] = ()
    topic: str = ""
    """The latest note on each topic is kept through a compaction."""


@dataclass(frozen=True, slots=True)
class AssistantMessage:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    opaque: Json = field(default_factory=dict)
    """What a server wants back unchanged, keyed by that server's address so that no other gets it."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    name: str
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()
    """A file's is named by its path in the project."""


Message = UserMessage | AssistantMessage | ToolResult


@dataclass(frozen=True)
class ToolSpec:
    """A tool as it is described to the model."""

    name: str
    description: str
    parameters: Json

    @cached_property
    def size(self) -> int:
        """Roughly how many bytes it takes in a request."""
        return len(f"{self.name}{self.description}{self.parameters}".encode(errors="replace"))


def text_with_attachments(message: UserMessage) -> str:
    """Join a message and its attachments, which come first so that the request is what the model reads last."""
    parts = [f"{part.title}:\n{fenced(part.text, part.language)}" for part in message.attachments]
    return "\n\n".join([*parts, message.text])


def object_schema(properties: Json) -> Json:
    """Return the JSON schema of an object that has just these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def new_call_id() -> str:
    # Mistral's templates take nine letters or digits, and nothing else.
    return os.urandom(5).hex()[:9]
