"""The conversation, in no provider's format."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lca_core.values import frozen

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
HIDING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
"""Controls other than tab and newline, and the marks that reorder text."""


@frozen
class ToolCall:
    id: str
    name: str
    arguments: Json
    problem: str = ""
    """Why the call must not run, if it arrived cut off or unreadable. Its arguments are then empty."""


@frozen
class Image:
    name: str
    media_type: str
    data: str = field(repr=False)
    """In base64."""


@frozen
class Attachment:
    """Text that goes with a message, and shows as a folded card."""

    title: str
    """Such as `src/a.py:10-20`, for the card and for the model."""
    text: str
    summary: str = ""
    language: str = ""
    path: str = ""
    """Of the project's file that it is from, if there is one."""
    open: bool = False
    """The user asked to see it."""


@frozen
class UserMessage:
    text: str
    typed: str = ""
    """What the user wrote, where a skill expanded it to other text."""
    images: tuple[Image, ...] = ()
    note: bool = False
    """LCA wrote it, not the user."""
    attachments: tuple[Attachment, ...] = ()
    topic: str = ""
    """A note that has one is made once, and outlasts a compaction."""


@frozen
class AssistantMessage:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    opaque: Json = field(default_factory=dict)
    """What a server wants back unchanged, keyed by that server's address so that no other gets it."""


@frozen
class ToolResult:
    call_id: str
    name: str
    text: str
    failed: bool = False


Message = UserMessage | AssistantMessage | ToolResult


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model is told of it."""

    name: str
    description: str
    parameters: Json

    @cached_property
    def size(self) -> int:
        """About its bytes in a request."""
        return len(f"{self.name}{self.description}{self.parameters}".encode(errors="replace"))


def backticks(text: str, fewest: int = 3) -> str:
    """A run of them that the text cannot close."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def code_span(line: str) -> str:
    marks, pad = backticks(line, 1), " " * ("`" in line)
    return f"{marks}{pad}{line}{pad}{marks}"


def fenced(text: str, language: str = "") -> str:
    marks = backticks(text)
    return f"{marks}{language}\n{text.rstrip(chr(10))}\n{marks}"


def spelled_out(message: UserMessage) -> str:
    """With its attachments, which come first so that the request is what the model reads last."""
    return "\n\n".join([*(f"{a.title}:\n{fenced(a.text, a.language)}" for a in message.attachments), message.text])


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def new_call_id() -> str:
    # Mistral's templates take nine letters or digits, and nothing else.
    return os.urandom(5).hex()[:9]


def harmless(text: str) -> str:
    """With each control character spelt out."""
    return HIDING.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def well_formed(text: str) -> str:
    """Text that can be encoded: undecodable bytes and lone surrogates become U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
