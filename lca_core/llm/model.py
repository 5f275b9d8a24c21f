"""One model that can be asked: what is known of it, and a request that adapts to it until it is answered."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.config.schema import Prices, Settings
from lca_core.llm import failures, quirks, tokens
from lca_core.llm.discovery import ModelInfo
from lca_core.llm.encoding import Encoder, Form
from lca_core.llm.history import History
from lca_core.llm.link import Link
from lca_core.llm.parsing.draft import Draft
from lca_core.llm.parsing.reader import Reader
from lca_core.llm.retries import RetryBudget, count_down
from lca_core.llm.wire import Body, Request
from lca_core.protocol.errors import ContextError, ProviderError, ServerFailure
from lca_core.protocol.events import Emit, Notice, Reasoning, Retracted, Text, Usage
from lca_core.protocol.messages import AssistantMessage, Json, Message, ToolSpec
from lca_core.storage.log import Log

LEAST_OUTPUT = 128
_LONGEST_OUTPUT = 32_000
_LEAST_WINDOW = 4_096
_USUAL_OUTPUT = 8_192
_REASONS = {
    ServerFailure.BUSY: "is busy or failing",
    ServerFailure.LOADING: "is loading the model",
    ServerFailure.DROPPED: "broke off",
    ServerFailure.DOWN: "cannot be reached",
}


@dataclass(frozen=True, slots=True)
class Reply:
    model: "Model"
    message: AssistantMessage
    usage: Usage | None
    cut_off: bool
    final: bool = False
    """Asking again would change nothing."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """What the caller gives one request to work with."""

    settings: Settings
    budget: RetryBudget
    emit: Emit
    patient: bool = True
    """No other provider can take over."""


class Model:
    def __init__(self, endpoint: Endpoint, link: Link, info: ModelInfo, log: Log) -> None:
        self.endpoint = endpoint
        self.link = link
        self.info = info
        self.scale = tokens.Scale()
        self.as_text = False
        """This chat has found that it does better without native tools."""
        self.quirks = quirks.recall(endpoint)
        self._log = log
        self._proven_window = 0
        self._history, self._weigh, self._encoder = History(), tokens.Weigher(), Encoder()

    @property
    def window(self) -> int:
        """0 if it is not known."""
        given, told = self.endpoint.options.context_window or 0, self.info.window
        # No setting can make a server that truncates in silence take more.
        known = min(given, told) if given and self.info.truncates and not self.info.assumed else given or told
        return self._proven_window or known or self.quirks.window

    def native_tools(self, settings: Settings) -> bool:
        given = self.endpoint.options.supports_tools
        if settings.tool_call_style == "prompt" or "tools" in self.quirks.refused:
            return False
        return not self.as_text and self.info.tools is not False if given is None else given

    def output_limit(self, settings: Settings) -> int:
        limit = settings.max_tokens
        flat = self.endpoint.flat and self.endpoint.preset is COMPATIBLE
        if "max_tokens" not in settings.model_fields_set and not flat:
            fitting = self.info.max_output or self.endpoint.preset.max_output or self.window // 2 or _USUAL_OUTPUT
            limit = min(fitting, _LONGEST_OUTPUT)
        return min(limit, self.quirks.max_output or limit)

    async def ask(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        attempt: Attempt,
        schema: Json | None = None,
        most: int = 0,
    ) -> Reply:
        """Text and reasoning are emitted as they arrive. Raises ProviderError, and ContextError if it cannot fit."""
        settings, messages, failed = attempt.settings, self._history.repaired(messages), 0
        weight = tokens.of_brief(system, tools) + self._weigh(messages)
        known = self.quirks
        while True:
            limit = min(most or _LONGEST_OUTPUT * 100, self.output_limit(settings), self._room(weight))
            request = Request(
                system, messages, tools, limit, settings.temperature, settings.stream, settings.reasoning_effort, schema
            )
            sent: Json = {}
            try:
                wire = await self.link.connect(attempt.emit)
                form = Form(wire, self.endpoint, self.quirks.refused, self.takes_images, self.native_tools(settings))
                body = self._encoder.body(request, form)
                sent = body.fields
                reply = await self._exchange(body, tools, attempt)
                break
            except ProviderError as error:
                if quirks.is_overflow(error):
                    raise self._overflowed(error, weight, limit) from error
                if better := quirks.adapted(self.quirks, error, sent):
                    self._adapt(better, attempt.emit)
                    continue
                failed += 1
                if (seconds := attempt.budget.delay(error, failed, attempt.patient)) is None:
                    self.quirks = known
                    error.hint = (
                        f"It asks for a wait of {error.retry_after:,.0f} seconds."
                        if error.retry_after > 10
                        else error.hint
                    )
                    raise
                await count_down(f"{self.endpoint.name} {_REASONS[error.failure]}", seconds, attempt.emit)
        if self.quirks != known:
            quirks.remember(self.endpoint, self.quirks)
        self._check_for_truncation(reply, weight, attempt.emit)
        return reply

    def _room(self, weight: int) -> int:
        if not self.window:
            return _LONGEST_OUTPUT * 100
        needed = self.scale.tokens(weight)
        if self.info.truncates and needed + LEAST_OUTPUT > self.window:
            raise ContextError(
                f"The request has about {needed:,} tokens, and {self.endpoint.name} would cut it to {self.window:,} "
                "without saying so, so it was not sent."
            )
        return max(self.window - needed - max(needed // 20, 32), LEAST_OUTPUT)

    async def _exchange(self, body: Body, tools: Sequence[ToolSpec], attempt: Attempt) -> Reply:
        emit, shown = attempt.emit, False

        def show(event: Text | Reasoning) -> None:
            nonlocal shown
            shown = True
            emit(event)

        reader = Reader(tools, lambda text: show(Text(text)), lambda text: show(Reasoning(text)))
        draft, began = reader.draft, time.monotonic()
        try:
            await self.link.chat(body, draft, attempt.settings.timeout, emit)
            if draft.failure:
                raise failures.refused(self.endpoint, None, draft.failure)
        except ProviderError:
            if shown:
                emit(Retracted())
            raise
        reading = reader.finish()
        message = replace(reading.message, opaque={self.endpoint.label: draft.opaque} if draft.opaque else {})
        if reading.revised:
            again = [Reasoning(message.reasoning)] * bool(message.reasoning) + [Text(message.text)] * bool(message.text)
            for event in (Retracted(), *again):
                emit(event)
        self._log.write(
            f"200 after {time.monotonic() - began:.2f} s, with the reply",
            "\n".join([message.text, *(f"{c.name} {c.problem or c.arguments}" for c in message.calls)]),
        )
        return Reply(self, message, _priced(draft, self.endpoint.options.prices), draft.cut_off)

    @property
    def takes_images(self) -> bool:
        return self.info.images is not False and "images" not in self.quirks.refused

    def _adapt(self, better: quirks.Quirks, emit: Emit) -> None:
        lost, self.quirks = better.refused - self.quirks.refused, better
        self._log.write(f"{self.endpoint.title} is asked again without {', '.join(lost) or 'so long an output limit'}")
        if "tools" in lost:
            emit(Notice("info", f"{self.endpoint.model} has no native tool calls, so it gets its tools in the prompt."))
        if "images" in lost:
            emit(Notice("warning", f"{self.endpoint.model} takes no images, so it is not shown them."))
        if lost & {"reasoning_effort", "thinking"}:
            emit(Notice("info", f"{self.endpoint.model} refuses that reasoningEffort, so it is left out."))

    def _overflowed(self, error: ProviderError, weight: int, limit: int) -> ContextError:
        needed, stated = self.scale.tokens(weight), quirks.stated_window(error)
        if stated and stated != self.window:
            self._proven_window = stated
        elif not self.window:
            self._proven_window = max(needed * 4 // 5, _LEAST_WINDOW)
        if needed + limit < self.window:  # The estimate was too low.
            self.scale.at_least(self.window - limit, weight)
        if stated:
            quirks.remember(self.endpoint, replace(self.quirks, window=stated))
        return ContextError(error.message, error.hint, status=error.status)

    def _check_for_truncation(self, reply: Reply, weight: int, emit: Emit) -> None:
        counted = reply.usage.input if reply.usage else 0
        if self.info.truncates and counted and self.scale.was_cut(counted, weight, self.window):
            self.scale.at_least(self.window, weight)
            emit(Retracted())
            raise ContextError(f"{self.endpoint.name} cut the request to its window of {self.window:,} tokens.")
        self.scale.learn(counted, weight)


def _priced(draft: Draft, prices: Prices | None) -> Usage | None:
    if not (draft.usage and prices):
        return draft.usage
    usage = draft.usage
    cost = usage.input * prices.input + usage.output * prices.output
    for count, price in (usage.cached, prices.cached), (draft.cache_written, prices.cache_write):
        cost += 0 if price is None else count * (price - prices.input)
    return replace(usage, cost=cost / 1e6)
