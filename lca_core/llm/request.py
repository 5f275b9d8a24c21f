"""A request to a model, in no wire format: as its caller specifies it, and as it is fitted to one model."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from lca_core.config.endpoint import Endpoint
from lca_core.config.schema import Settings
from lca_core.llm.model_info import Engine
from lca_core.llm.quirks import Quirk
from lca_core.protocol.messages import AssistantMessage, Json, Message, ToolSpec

MILDER_EFFORTS = {"off": "low", "minimal": "low", "xhigh": "high", "max": "high"}
"""For a model that has only the levels low, medium and high."""
_MAX_CALL_ID_LENGTH = 40
_SHORT_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")
_GPT_MODEL = r"(?<![a-z0-9])(?:(?:chat)?gpt[-_]?(?:[4-9](?!all)|oss)|codex|o[134](?![a-z0-9]))"


class ReplyWatcher(Protocol):
    def should_stop(self, text: str, reasoning: str) -> bool:
        """Tell from what has streamed so far that the rest of the reply is not worth waiting for."""


@dataclass(frozen=True, slots=True)
class RequestSpec:
    """All of a request but its messages and its model."""

    task: str
    """The kind of work, one of TASK_KINDS, by which it is routed."""
    settings: Settings
    system: str
    tools: Sequence[ToolSpec] = ()
    schema: Json | None = None
    """What the reply must fit, where the server can enforce that."""
    max_tokens: int | None = None
    """A lower output limit than the usual one."""
    temperature: float | None = None
    """In place of the setting, unless the model reasons."""
    gpt_tools: Mapping[str, ToolSpec] = field(default_factory=dict)
    """What a GPT model is offered in place of some of the tools, by their names."""
    watcher: ReplyWatcher | None = None
    top_logprobs: int = 0
    """How many alternatives to report for each token. Only an engine is asked for them."""

    def for_model(self, name: str) -> "RequestSpec":
        """Give a GPT model the tools that it is trained on, in the system prompt too."""
        if not self.gpt_tools or not re.search(_GPT_MODEL, name.lower()):
            return self
        system = self.system
        for replaced, tool in self.gpt_tools.items():
            system = system.replace(replaced, tool.name)
        return replace(self, system=system, tools=[self.gpt_tools.get(tool.name, tool) for tool in self.tools])


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """What a wire format encodes. It has no images or tools that the model cannot take."""

    endpoint: Endpoint
    """`endpoint.model` is the model's name."""
    system: str
    messages: Sequence[Message]
    """They begin with the user, none is empty, attachments are in the text, and every call has one result."""
    tools: Sequence[ToolSpec] = ()
    max_tokens: int = 4096
    temperature: float | None = None
    stream: bool = True
    effort: str = "auto"
    """The setting `reasoningEffort`."""
    schema: Json | None = None
    quirks: frozenset[Quirk] = frozenset()
    """Those that the format must apply. The others have been applied to the fields above."""
    reasons: bool | None = None
    """Whether it is a reasoning model, if that is known."""
    engine: Engine | None = None
    top_logprobs: int = 0

    def opaque_of(self, message: AssistantMessage) -> Json:
        """Return what this same server sent with a reply and takes back, or nothing."""
        opaque: Json = message.opaque.get(self.endpoint.display_url, {})
        return {} if Quirk.NO_REASONING_ECHO in self.quirks else opaque

    def call_id(self, stored: str) -> str:
        """Return a call's id in a form that the server takes, although another server may have made it."""
        is_too_long = Quirk.NO_LONG_CALL_IDS in self.quirks and len(stored) > _MAX_CALL_ID_LENGTH
        if is_too_long or (Quirk.NEEDS_SHORT_CALL_IDS in self.quirks and not _SHORT_CALL_ID.fullmatch(stored)):
            return hashlib.sha256(stored.encode()).hexdigest()[:9]
        return stored
