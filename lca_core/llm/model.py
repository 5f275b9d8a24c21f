"""One model: what is known of it, and how a request is fitted to that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.config.schema import Settings
from lca_core.llm import quirks, text_calls, tokens
from lca_core.llm.connection import Connection
from lca_core.llm.discovery import ModelInfo
from lca_core.llm.history import without_images
from lca_core.llm.quirks import Quirk
from lca_core.llm.request import ChatRequest, RequestSpec
from lca_core.protocol.errors import ContextError, ProviderError
from lca_core.protocol.events import Usage
from lca_core.protocol.messages import AssistantMessage, Message

_MIN_OUTPUT_TOKENS = 128
_DEFAULT_OUTPUT_TOKENS = 8_192
_MAX_OUTPUT_TOKENS = 32_000
_MIN_WINDOW = 4_096
_ASSUMED_WINDOW = 32_000
_USABLE_WINDOW_SHARE = 0.95


class Model:
    def __init__(self, endpoint: Endpoint, connection: Connection, info: ModelInfo) -> None:
        self.endpoint = endpoint
        self.connection = connection
        self.info = info
        self.estimator = tokens.TokenEstimator()
        self.quirks = quirks.load(endpoint)
        self._proven_window = 0
        """What an overflow has shown, which outranks the settings and the listing."""

    @property
    def window(self) -> int:
        """The context window in tokens; 0 if it is not known."""
        if self._proven_window:
            return self._proven_window
        configured = self.endpoint.options.context_window
        if configured and self.info.truncates and not self.info.window_is_assumed:
            # No setting can make a server that truncates in silence take more.
            return min(configured, self.info.window) or self.quirks.window
        return configured or self.info.window or self.quirks.window

    @property
    def takes_images(self) -> bool:
        return self.info.images is not False and Quirk.NO_IMAGES not in self.quirks.refused

    def has_native_tools(self, settings: Settings, prefers_text: bool = False) -> bool:
        """Tell whether tools go in the request's own field. `prefers_text` yields to the provider's settings."""
        if settings.tool_call_style == "prompt" or Quirk.NO_TOOLS in self.quirks.refused:
            return False
        if self.endpoint.options.supports_tools is not None:
            return self.endpoint.options.supports_tools
        return not prefers_text and self.info.tools is not False

    def output_limit(self, settings: Settings) -> int:
        """Return the most tokens of a reply, however much room the window has."""
        limit = settings.max_tokens
        is_flat_default = self.endpoint.uses_flat_keys and self.endpoint.preset is COMPATIBLE
        if "max_tokens" not in settings.model_fields_set and not is_flat_default:
            known = self.info.max_output or self.endpoint.preset.max_output or self.window // 2
            limit = min(known or _DEFAULT_OUTPUT_TOKENS, _MAX_OUTPUT_TOKENS)
        return min(limit, self.quirks.max_output or limit)

    def message_budget(self, spec: RequestSpec) -> int:
        """Return the weight that a request's messages may have, with space left for the reply."""
        window = self.window or _ASSUMED_WINDOW
        usable = window * _USABLE_WINDOW_SHARE - min(self.output_limit(spec.settings), window // 4)
        return max(int(usable / self.estimator.factor) - tokens.prompt_weight(spec.system, spec.tools), 0)

    def estimate_tokens(self, spec: RequestSpec, messages: Sequence[Message]) -> int:
        return self.estimator.tokens(tokens.prompt_weight(spec.system, spec.tools) + tokens.messages_weight(messages))

    def fit(self, spec: RequestSpec, messages: Sequence[Message], weight: int, prefers_text: bool) -> ChatRequest:
        """Leave out what this model cannot take. Raises ContextError if its server would cut the request."""
        settings = spec.settings
        native_tools = spec.tools if self.has_native_tools(settings, prefers_text) else ()
        system = spec.system
        if spec.tools and not native_tools:
            system += text_calls.describe_tools(spec.tools)
        if not self.takes_images:
            messages = [without_images(message) for message in messages]
        if not native_tools:
            messages = [text_calls.as_text(message) for message in messages]
        limits = (spec.max_tokens, self.output_limit(settings), self._tokens_left(weight))
        return ChatRequest(
            self.endpoint,
            system,
            messages,
            native_tools,
            max_tokens=min(limit for limit in limits if limit),
            temperature=settings.temperature,
            stream=settings.stream,
            effort=settings.reasoning_effort,
            schema=spec.schema,
            quirks=self.quirks.refused,
        )

    def learn_from_overflow(self, error: ProviderError, weight: int, max_tokens: int) -> None:
        """Correct the window and the estimate, after the server refused a request as too long."""
        estimate = self.estimator.tokens(weight)
        stated = quirks.stated_window(error)
        if stated and stated != self.window:
            self._proven_window = stated
        elif not self.window:
            self._proven_window = max(estimate * 4 // 5, _MIN_WINDOW)
        if estimate + max_tokens < self.window:  # The estimate was too low.
            self.estimator.raise_above(self.window - max_tokens, weight)
        if stated:
            quirks.save(self.endpoint, replace(self.quirks, window=stated))

    def learn_from_usage(self, usage: Usage | None, weight: int) -> None:
        """Calibrate the estimate. Raises ContextError if the count shows that the server cut the request."""
        count = usage.input if usage else 0
        if self.info.truncates and count and self.estimator.was_truncated(count, weight, self.window):
            self.estimator.raise_above(self.window, weight)
            raise ContextError(f"{self.endpoint.name} cut the request to its window of {self.window:,} tokens.")
        self.estimator.calibrate(count, weight)

    def with_cost(self, usage: Usage | None, cache_written: int) -> Usage | None:
        """Price a reply, if the provider's settings have `prices`."""
        prices = self.endpoint.options.prices
        if not usage or not prices:
            return usage
        cost = usage.input * prices.input + usage.output * prices.output
        if prices.cached is not None:
            cost += usage.cached * (prices.cached - prices.input)
        if prices.cache_write is not None:
            cost += cache_written * (prices.cache_write - prices.input)
        return replace(usage, cost=cost / 1e6)

    def _tokens_left(self, weight: int) -> int | None:
        """Return what the window leaves for the reply, or None if the window is not known."""
        if not self.window:
            return None
        needed = self.estimator.tokens(weight)
        if self.info.truncates and needed + _MIN_OUTPUT_TOKENS > self.window:
            raise ContextError(
                f"The request has about {needed:,} tokens, and {self.endpoint.name} would cut it to {self.window:,} "
                "without saying so, so it was not sent."
            )
        margin = max(needed // 20, 32)
        return max(self.window - needed - margin, _MIN_OUTPUT_TOKENS)


@dataclass(frozen=True, slots=True)
class Reply:
    model: Model
    message: AssistantMessage
    usage: Usage | None = None
    cut_off: bool = False
    """It ran into the output limit."""
    final: bool = False
    """Asking again would change nothing."""
    request_weight: int = 0

    @property
    def total_tokens(self) -> int:
        """Of it and the request that it answers. That is an estimate if the server gave no usage."""
        if self.usage:
            return self.usage.input + self.usage.output
        return self.model.estimator.tokens(self.request_weight + tokens.message_weight(self.message))
