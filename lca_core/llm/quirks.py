"""Where a model's server differs from its wire format's rules, and the words for telling the user so."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Quirk(StrEnum):
    """Something that a server refuses, or that it or its model needs. The values are stored."""

    NEEDS_RESPONSES = "responses"
    NEEDS_CHAT_COMPLETIONS = "chat"
    NO_MAX_TOKENS = "max_tokens"
    NO_STREAM_OPTIONS = "stream_options"
    NO_TEMPERATURE = "temperature"
    NO_REASONING_ECHO = "echo"
    NEEDS_ALL_REASONING = "all_reasoning"
    NEEDS_THOUGHT_SIGNATURE = "thought_signature"
    NEEDS_SHORT_CALL_IDS = "short_call_ids"
    NO_LONG_CALL_IDS = "long_call_ids"
    NO_REASONING_EFFORT = "reasoning_effort"
    NO_REASONING_SUMMARY = "summary"
    NO_ENCRYPTED_REASONING = "include"
    NO_RESPONSE_FORMAT = "response_format"
    NO_LOGPROBS = "logprobs"
    NO_ADAPTIVE_THINKING = "adaptive"
    NO_OUTPUT_CONFIG = "output_config"
    NO_THINKING = "thinking"
    NO_TOP_LEVEL_CACHE_CONTROL = "top_cache_control"
    NO_CACHE_CONTROL = "cache_control"
    NO_IMAGES = "images"
    NO_IMAGES_IN_RESULTS = "result_images"
    NO_TOOLS = "tools"
    NO_STREAM = "stream"
    NO_SYSTEM_ROLE = "system"
    NO_USER_AFTER_TOOL = "user"
    # These come from the model's replies, and not from its server's errors.
    NEEDS_FILES = "needs_files"
    NEEDS_CALL_SCHEMA = "needs_call_schema"
    NEEDS_GUIDANCE = "needs_guidance"
    NEEDS_GUIDED_REPAIR = "needs_guided_repair"
    THINKS_TOO_LONG = "thinks_too_long"


DESCRIPTIONS = {
    Quirk.NEEDS_RESPONSES: "needs the Responses API, so it is asked there",
    Quirk.NEEDS_CHAT_COMPLETIONS: "is not served by the Responses API, so it is asked through Chat Completions",
    Quirk.NO_MAX_TOKENS: "refuses max_tokens, so it gets max_completion_tokens",
    Quirk.NO_STREAM_OPTIONS: "refuses stream_options, so that is left out",
    Quirk.NO_TEMPERATURE: "takes no temperature, so that is left out",
    Quirk.NO_REASONING_ECHO: "does not take its earlier reasoning back, so that is left out",
    Quirk.NEEDS_ALL_REASONING: "wants the reasoning of every earlier reply, so that is sent back",
    Quirk.NEEDS_THOUGHT_SIGNATURE: "wants a signature on each call, so another model's calls get a stand-in",
    Quirk.NEEDS_SHORT_CALL_IDS: "wants call ids of nine letters or digits, so other ids are replaced",
    Quirk.NO_LONG_CALL_IDS: "refuses long call ids, so they are shortened",
    Quirk.NO_REASONING_EFFORT: "takes no reasoningEffort, so that is left out",
    Quirk.NO_REASONING_SUMMARY: "gives no summary of its reasoning, so none is asked for",
    Quirk.NO_ENCRYPTED_REASONING: "gives no encrypted reasoning, so none is asked for",
    Quirk.NO_RESPONSE_FORMAT: "takes no schema for its reply, so that is left out",
    Quirk.NO_LOGPROBS: "gives no token probabilities, so none are asked for",
    Quirk.NO_ADAPTIVE_THINKING: "has no adaptive thinking, so reasoningEffort becomes a budget of tokens",
    Quirk.NO_OUTPUT_CONFIG: "refuses output_config, so that is left out",
    Quirk.NO_THINKING: "takes no setting for thinking, so reasoningEffort is left out",
    Quirk.NO_TOP_LEVEL_CACHE_CONTROL: "refuses cache_control on a request, so it goes on the last message",
    Quirk.NO_CACHE_CONTROL: "refuses cache_control, so that is left out",
    Quirk.NO_IMAGES: "takes no images, so it is not shown them",
    Quirk.NO_IMAGES_IN_RESULTS: "takes no images in a tool's result, so they follow it",
    Quirk.NO_TOOLS: "has no native tool calls, so it gets its tools in the prompt",
    Quirk.NO_STREAM: "does not stream, so each reply comes whole",
    Quirk.NO_SYSTEM_ROLE: "takes no system message, so that goes with the first of yours",
    Quirk.NO_USER_AFTER_TOOL: "takes no message right after a tool's result, so a filler goes between them",
    Quirk.NEEDS_FILES: "did better when given the files that a request names, so it gets them at once",
    Quirk.NEEDS_CALL_SCHEMA: "did better with a schema for its calls, so it gets one at once",
    Quirk.NEEDS_GUIDANCE: "did better when guided, so it is guided at once",
    Quirk.NEEDS_GUIDED_REPAIR: "fixed a failing test when guided, so for such a request it is guided at once",
    Quirk.THINKS_TOO_LONG: "did better without thinking, so that is turned off unless reasoningEffort is set",
}
"""Each continues a sentence that begins with the model's name."""
_OPPOSITES = (
    {Quirk.NEEDS_RESPONSES, Quirk.NEEDS_CHAT_COMPLETIONS},
    {Quirk.NO_REASONING_ECHO, Quirk.NEEDS_ALL_REASONING},
)


@dataclass(frozen=True, slots=True)
class ModelQuirks:
    """What one model's server has said in its errors, and which help has worked for the model."""

    flags: frozenset[Quirk] = frozenset()
    efforts: Mapping[str, str] = field(default_factory=dict)
    """Each refused `reasoningEffort`, with the one that is sent in its place. That is `auto` for none."""
    temperatures: frozenset[float] = frozenset()
    """The refused ones."""
    max_output: int = 0
    """The output limit that the server has named, or 0."""
    window: int = 0
    """The context window that the server has named, or 0."""

    def __or__(self, newer: "ModelQuirks") -> "ModelQuirks":
        outdated = {quirk for pair in _OPPOSITES if pair & newer.flags for quirk in pair}
        return ModelQuirks(
            (self.flags - outdated) | newer.flags,
            {**self.efforts, **newer.efforts},
            self.temperatures | newer.temperatures,
            newer.max_output or self.max_output,
            newer.window or self.window,
        )

    def effort_for(self, wanted: str) -> str:
        """Return the effort to send. A replacement may have been refused in its turn."""
        effort = wanted
        for _ in self.efforts:
            effort = self.efforts.get(effort, effort)
        return "auto" if effort in self.efforts else effort

    def describe(self, model: str) -> list[str]:
        """Say what LCA does differently for this model, in a sentence each."""
        phrases = [DESCRIPTIONS[quirk] for quirk in Quirk if quirk in self.flags]
        for refused in self.efforts:
            sent = self.effort_for(refused)
            outcome = "that is left out" if sent == "auto" else f"it gets {sent}"
            phrases.append(f"refuses the reasoningEffort {refused}, so {outcome}")
        phrases += [f"refuses the temperature {value:g}, so that is left out" for value in sorted(self.temperatures)]
        if self.max_output:
            phrases.append(f"writes at most {self.max_output:,} tokens in one reply")
        if self.window:
            phrases.append(f"has a context window of {self.window:,} tokens, by its server's own count")
        return [f"{model} {phrase}." for phrase in phrases]
