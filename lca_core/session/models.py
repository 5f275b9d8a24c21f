"""Which model one chat uses, as its user sees and changes that."""

import asyncio
from contextlib import suppress

from lca_core.agent.conversation import Conversation
from lca_core.agent.panel import Panel
from lca_core.config.endpoint import Endpoint
from lca_core.config.providers import TASK_KINDS
from lca_core.config.schema import Target
from lca_core.llm import discovery, ollama
from lca_core.llm.client import Client, local_model
from lca_core.llm.model import Model
from lca_core.llm.routing import Router
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.events import Notice
from lca_core.session.configuration import Configuration


class Models:
    def __init__(self, conversation: Conversation, configuration: Configuration) -> None:
        self.client = Client(conversation.redactor)
        self.router = Router(self.client, conversation, lambda: configuration.providers)
        self.panel = Panel(conversation, self.router, lambda: configuration.settings)
        self._conversation = conversation
        self._configuration = configuration
        self._answering: tuple[Endpoint | None, str] = None, ""
        """What was routed to, and the model that really took the work."""

    def endpoint(self, kind: str) -> Endpoint | None:
        """None while smart routing has yet to choose. Raises SettingsError if no server is set up."""
        if route := self.router.settled(kind):
            return self.router.endpoint(route)
        if not self._configuration.providers.names:
            self._configuration.providers.endpoint()
        return None

    def name(self, kind: str) -> str:
        """For a title bar."""
        with suppress(LcaError):
            if (endpoint := self.endpoint(kind)) == self._answering[0] and endpoint:
                return self._answering[1]
            return (endpoint.model or (endpoint.managed and local_model()) or endpoint.name) if endpoint else "auto"
        return ""

    def note_answering(self, kind: str, model: Model) -> None:
        self._answering = self.endpoint(kind), model.endpoint.model

    async def pick(self, written: str, kind: str) -> None:
        """`provider/model`, `provider` or `model`, for the rest of this chat; `auto` goes back to the settings."""
        providers, current = self._configuration.providers, self.router.settled(kind)
        target = None if written.strip().lower() == "auto" else providers.target(written)
        if target:
            here = (current and current.target.provider) or providers.main
            if here and target.provider != here and await self._is_own_model(here, written.strip(), target):
                target = Target(model=written)
            provider = target.provider or here
            target = target.model_copy(update={"provider": providers.endpoint(provider, target.model).name})
        self.router.pick(target)
        self.client.forget_models()
        self._answering = None, ""
        endpoint = self.endpoint(kind)
        where = "" if not endpoint or endpoint.private else f" Your code goes to a cloud, through {endpoint.label}."
        self._conversation.tell(
            Notice(
                "warning" if where else "info",
                f"The model is now {endpoint.title if endpoint else 'chosen by LCA'}.{where}",
            )
        )

    async def _is_own_model(self, provider: str, written: str, target: Target) -> bool:
        """`openai/gpt-oss-20b` is a model in LM Studio, and must not send the chat to OpenAI."""
        providers = self._configuration.providers
        if target.provider and (not target.model or providers.endpoint(target.provider).local):
            return False
        listing = await self.client.listing(providers.endpoint(provider))
        if discovery.find(listing.models, written):
            return True
        if not target.provider and listing.models:
            self._conversation.tell(Notice("warning", f'{provider} lists no model "{written}".', "See :Lca models."))
        elif target.provider and listing.error and listing.endpoint.local:
            raise UsageError(
                f'{provider} cannot be asked whether "{written}" is one of its own models, so nothing was changed.',
                f"To use the cloud, pick {target.provider} first, and then the model.",
            )
        return False

    async def choices(self, kind: str, listed: bool) -> list[str]:
        providers, now = self._configuration.providers, self.endpoint(kind)
        endpoints = [now] if now else []
        for name in providers.names:
            with suppress(LcaError):
                endpoints.append(providers.endpoint(name))
        titles = ["auto"] * (not now) + [endpoint.title for endpoint in endpoints]
        near = {endpoint.name: endpoint for endpoint in endpoints if listed and endpoint.local}
        for listing in await asyncio.gather(*map(self.client.listing, near.values())):
            titles += [f"{listing.endpoint.name}/{model.name}" for model in listing.models if model.chats]
        return list(dict.fromkeys(titles))

    async def reasons(self) -> list[str]:
        """For each kind of work, its model and why."""
        lines = []
        for kind in TASK_KINDS:
            try:
                route = await self.router.route(kind, lambda _: None)
                lines.append(
                    f"{kind}: {self.router.endpoint(route).title} ({route.reason})" if route else f"{kind}: none"
                )
            except LcaError as error:
                lines.append(f"{kind}: {error.message}")
        return lines

    async def widen(self, kind: str, window: int) -> str:
        """Raise the context window of the model in use, which must be one of Ollama's."""
        if not (route := await self.router.route(kind, self._conversation.tell)):
            raise UsageError("No model is chosen.")
        endpoint = await self.client.completed(self.router.endpoint(route), self._conversation.emit)
        link = await self.client.link(endpoint)
        await link.connect(self._conversation.emit)
        said = await ollama.widen(link, endpoint, window)
        self.client.forget_models()
        return said
