"""The models that may do a chat's work: the routed one first, then its stand-ins."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from lca_core.agent.conversation import Conversation
from lca_core.config.schema import Settings
from lca_core.llm import ollama
from lca_core.llm.model import Attempt, Model
from lca_core.llm.retries import CircuitBreaker, RetryBudget
from lca_core.llm.routing import Router
from lca_core.protocol.errors import ContextError, ProviderError, SettingsError
from lca_core.protocol.events import Emit, Event, Notice

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Panel:
    conversation: Conversation
    router: Router
    settings: Callable[[], Settings]
    _breaker: CircuitBreaker = field(default_factory=CircuitBreaker)
    _said: set[str] = field(default_factory=set)
    _standing_in: set[str] = field(default_factory=set)
    """The providers whose work another has taken over."""

    async def consult(
        self,
        kind: str,
        budget: RetryBudget,
        emit: Emit,
        work: Callable[[Model, Attempt], Awaitable[T]],
        probing: bool = False,
    ) -> T:
        """Have the first model that can do `work`. Raises the last one's error.

        With `probing` the work asks the model nothing, and so does not show that it is well.
        """
        route = await self.router.route(kind, self.conversation.tell)
        assert route
        chain = [first := self.router.endpoint(route), *self.router.stand_ins(route, self.once)]
        awake = [endpoint for endpoint in chain if not self._breaker.resting(endpoint.title)] or chain
        for endpoint, following in zip(awake, [*awake[1:], None], strict=True):
            try:
                model = await self.router.client.model(endpoint, emit)
                self._introduce(model)
                result = await work(model, Attempt(self.settings(), budget, emit, patient=following is None))
            except (ProviderError, SettingsError) as error:
                if not isinstance(error, ContextError) and len(chain) > 1:
                    self._breaker.failed(endpoint.title, getattr(error, "retry_after", 0))
                if following is None:
                    raise
                self._standing_in.add(endpoint.title)
                self.conversation.tell(
                    Notice("warning", f"{endpoint.name} failed, so {following.title} takes over.", error.message)
                )
                continue
            if probing:
                return result
            self._breaker.succeeded(endpoint.title)
            if endpoint is first and first.title in self._standing_in:
                self._standing_in.remove(first.title)
                self.conversation.tell(Notice("info", f"{first.title} answers again."))
            return result
        raise AssertionError("the last one returns or raises")

    def once(self, event: Event) -> None:
        """Tell something that would otherwise come with every request."""
        if isinstance(event, Notice) and event.text not in self._said:
            self._said.add(event.text)
            self.conversation.tell(event)

    def _introduce(self, model: Model) -> None:
        name, settings = model.endpoint.model, self.settings()
        model.as_text = bool(self.conversation.choice(f"as_text.{model.endpoint.title}"))
        if ollama.is_cramped(model.info):
            text = f"Ollama gives {name} a context of only {model.info.window:,} tokens, too few for real work."
            self.once(
                Notice("warning", text, f":Lca context, or `lca context`, raises it to {ollama.offer(model.info):,}.")
            )
        if (
            model.info.tools is False
            and settings.tools_enabled
            and settings.tool_call_style == "native"
            and not model.native_tools(settings)
        ):
            self.once(Notice("info", f"{name} has no native tool calls, so it gets its tools in the prompt."))
