"""Which model does a piece of work, and which may stand in for it. No other provider ever gets it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from lca_core.config.endpoint import Endpoint
from lca_core.config.providers import TASK_KINDS, Providers
from lca_core.config.schema import RoutingRule, Target
from lca_core.environment.files.walk import glob_matcher
from lca_core.llm import ranking
from lca_core.llm.client import Client
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import Emit, Notice

_TALKING = ("coding", "chat")


class Choices(Protocol):
    """What is settled for one chat. It lasts as long as the chat."""

    def choice(self, name: str) -> Any: ...

    def choose(self, name: str, value: Any) -> None: ...


class MemoryChoices(dict[str, Any]):
    """The choices of work that belongs to no chat."""

    def choice(self, name: str) -> Any:
        return self.get(name)

    def choose(self, name: str, value: Any) -> None:
        self[name] = value


@dataclass(frozen=True, slots=True)
class Route:
    target: Target
    reason: str
    pinned: bool = False
    """A file rule chose it, so only a server on the user's own network may stand in."""


@dataclass(frozen=True, slots=True)
class PrivacyRules:
    """What the file rules ask of a search that is made for a chat."""

    held: str = ""
    """The query may quote this file."""
    withheld: tuple[str, ...] = ()
    """The globs of the files that the chat's model must not be handed."""


@dataclass(frozen=True, slots=True)
class Router:
    client: Client
    choices: Choices
    providers: Callable[[], Providers]

    def held(self) -> str:
        """The file whose rule holds for this chat, if one does."""
        return self.choices.choice("file") or ""

    def note_file(self, name: str) -> None:
        """The chat may hold this file from now on, so its rule lasts. A later one must name a private server."""
        rule = self._file_rule(name) if name != self.held() else None
        if rule and (not self._file_rule(self.held()) or self.endpoint(Route(rule, "")).private):
            self.choices.choose("file", name)

    def pick(self, target: Target | None) -> None:
        """The user's own choice for this chat. None takes it back."""
        self.choices.choose("model", target and target.model_dump())
        if target and self.held():
            self.choices.choose("file", "")

    def settled(self, kind: str) -> Route | None:
        """All that needs no server. None if nothing is set for it, or the choice is still to be made."""
        routing, picked = self.providers().settings.routing, self._stored("model") if kind in _TALKING else None
        # Before any other, or a rule for summaries could carry the file off.
        if kind in _TALKING and (by_file := self._file_rule(held := self.held())):
            return Route(by_file, f'the rule "{by_file.match}" matches {held}', pinned=True)
        for rule in routing.rules:
            if rule.match.lower() == kind and not picked:
                return Route(rule, f'the rule "{rule.match}"')
        if picked:
            return Route(picked, "you picked it for this chat")
        if target := getattr(routing, kind):
            return Route(target, f"routing.{kind}")
        if routing.mode == "smart":
            target = self._stored(f"smart.{kind}")
            return Route(target, self.choices.choice(f"smart.{kind}")["reason"]) if target else None
        return Route(Target(), "it is the provider in the settings") if kind in _TALKING else None

    async def route(self, kind: str, emit: Emit) -> Route | None:
        """Never None for coding and chat."""
        if (route := self.settled(kind)) or self.providers().settings.routing.mode != "smart":
            return route
        listings = await asyncio.gather(*(self.client.listing(endpoint) for endpoint in self._open_to(kind)))
        # Of a cloud's many models, only the one that the user named is on offer.
        candidates = [
            (listing.endpoint, model)
            for listing in listings
            for model in listing.models
            if listing.endpoint.local or model.name.removeprefix("models/") == listing.endpoint.model
        ]
        if not (best := ranking.best(kind, candidates)):
            return Route(Target(), "no server listed a model to choose") if kind in _TALKING else None
        endpoint, model = best
        reason = (
            f"the best for {kind} of {len(candidates)} found: {', '.join(ranking.facts(model)) or 'nothing is known'}"
        )
        self.choices.choose(f"smart.{kind}", {"provider": endpoint.name, "model": model.name, "reason": reason})
        emit(Notice("info", f"Using {endpoint.name}/{model.name}, {reason}."))
        return self.settled(kind)

    def endpoint(self, route: Route) -> Endpoint:
        return self.providers().endpoint(route.target.provider, route.target.model)

    def stand_ins(self, route: Route, emit: Emit) -> list[Endpoint]:
        found, providers = [], self.providers()
        for name in dict.fromkeys(providers.settings.fallback.providers):
            try:
                endpoint = providers.endpoint(name)
            except LcaError as error:
                emit(Notice("warning", f"The fallback {name} cannot be used: {error.message}", error.hint))
                continue
            if endpoint.title != self.endpoint(route).title and (endpoint.private or not route.pinned):
                found.append(endpoint)
        return found

    def withheld(self, endpoint: Endpoint | None) -> list[str]:
        """The globs of the files that a rule keeps from that endpoint, or from one that is not chosen yet."""
        if endpoint and endpoint.private:
            return []
        providers = self.providers()
        rules = (rule for rule in providers.settings.routing.rules if rule.match.lower() not in TASK_KINDS)
        named = endpoint and not endpoint.local and endpoint.name
        return [rule.match for rule in rules if (rule.provider or providers.main) != named]

    def discretion(self, kind: str) -> PrivacyRules:
        route, endpoint = self.settled(kind), None
        with suppress(LcaError):
            endpoint = self.endpoint(route) if route else None
        return PrivacyRules(self.held(), tuple(self.withheld(endpoint)))

    def _stored(self, name: str) -> Target | None:
        """A saved chat does not bring back a provider that has since left the settings."""
        saved = self.choices.choice(name)
        if saved and saved["provider"] in self.providers().names:
            return Target(provider=saved["provider"], model=saved["model"])
        return None

    def _file_rule(self, name: str) -> RoutingRule | None:
        globs = (
            rule for rule in self.providers().settings.routing.rules if name and rule.match.lower() not in TASK_KINDS
        )
        return next((rule for rule in globs if glob_matcher(rule.match, "")(name)), None)

    def _open_to(self, kind: str) -> list[Endpoint]:
        """The main provider, and those on the user's own network that are not listed for some other use."""
        providers = self.providers()
        routing = providers.settings.routing
        targets = (*routing.rules, *filter(None, (getattr(routing, other) for other in TASK_KINDS)))
        spoken_for = {*providers.settings.fallback.providers, *(target.provider for target in targets)}
        found = []
        for name in providers.names:
            with suppress(LcaError):
                endpoint = providers.endpoint(name)
                is_main = name == providers.main
                if (is_main and kind in _TALKING) or (endpoint.local and (is_main or name not in spoken_for)):
                    found.append(endpoint)
        return found
