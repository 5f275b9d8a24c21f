"""A chat's connections, and what it has found out about each provider's models."""

import asyncio
from dataclasses import dataclass, replace

from lca_core.config.endpoint import Endpoint
from lca_core.guards.secrets import Redactor
from lca_core.llm import discovery, quirks, ranking
from lca_core.llm.discovery import ModelInfo
from lca_core.llm.link import Link
from lca_core.llm.model import Model
from lca_core.protocol.errors import LcaError, ProviderError, ServerFailure
from lca_core.protocol.events import Emit, Waiting
from lca_core.storage.log import Log

_PROBE_SECONDS = 5
_OLLAMA_PORT = 11434


@dataclass(frozen=True, slots=True)
class Listing:
    endpoint: Endpoint
    models: list[ModelInfo]
    error: LcaError | None = None


def local_model() -> str:
    """The one that `lca local` has set up, if any."""
    from lca_core.llm.local.server import installed_model

    return installed_model()


class Client:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._log = Log(redactor.redact)
        self._links: dict[str, Link] = {}
        self._models: dict[tuple[str, str], Model] = {}
        self._unprobed: set[Model] = set()

    async def link(self, endpoint: Endpoint) -> Link:
        """It lasts for as long as the provider's settings stay the same."""
        server, earlier = endpoint.server, self._links.get(endpoint.name)
        if earlier and earlier.endpoint == server:
            return earlier
        link = self._links[endpoint.name] = Link(server, self._redactor)
        if earlier:
            await earlier.close()
        return link

    async def listing(self, endpoint: Endpoint, emit: Emit = lambda _: None) -> Listing:
        try:
            if endpoint.managed:  # Listing it is no reason to load it.
                return Listing(endpoint, [ModelInfo.named(name) for name in filter(None, [local_model()])])
            link = await self.link(endpoint)
            await link.connect(emit)
            return Listing(endpoint, await discovery.list_models(link))
        except LcaError as error:
            return Listing(endpoint, [], error)

    async def model(self, endpoint: Endpoint, emit: Emit) -> Model:
        """Asks the server about it the first time. Raises LcaError."""
        link, key = await self.link(endpoint), (endpoint.name, endpoint.model)
        known = self._models.get(key)
        if known and known.link is link and known not in self._unprobed:
            return known
        await link.connect(emit)
        endpoint = await self.completed(endpoint, emit)
        info = await self._probe(link, endpoint, emit)
        if known and known.link is link and not info:
            return known
        named = replace(endpoint, model=info.name) if info and info.name == quirks.stand_in(endpoint) else endpoint
        model = self._models[key] = Model(named, link, info or ModelInfo.named(endpoint.model), self._log)
        self._unprobed = self._unprobed - {known} | ({model} if info is None else set())
        return model

    async def completed(self, endpoint: Endpoint, emit: Emit, kind: str = "coding") -> Endpoint:
        """With the best model that its server lists, if it names none."""
        return endpoint if endpoint.model else replace(endpoint, model=await self._best(endpoint, emit, kind))

    def forget_models(self) -> None:
        """Servers get restarted with another model or window."""
        self._models.clear()

    async def close(self) -> None:
        while self._links:
            await self._links.popitem()[1].close()

    async def _best(self, endpoint: Endpoint, emit: Emit, kind: str) -> str:
        listing = await self.listing(endpoint, emit)
        if best := ranking.best(kind, [(endpoint, model) for model in listing.models]):
            return best[1].name
        if endpoint.managed:
            raise ProviderError("No local model is set up.", "Run `lca local` or :Lca local.")
        use = "to chat with" if kind == "coding" else f"for {kind}"
        raise listing.error or ProviderError(
            f"{endpoint.label} lists no model {use}.",
            f'Get one, or set "{endpoint.setting("model")}".',
        )

    async def _probe(self, link: Link, endpoint: Endpoint, emit: Emit) -> ModelInfo | None:
        """None if the server should be asked again later. The request itself will say what is wrong with it."""
        derived, info, models = quirks.stand_in(endpoint), None, list[ModelInfo]()
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                if derived and (info := discovery.find(await discovery.list_models(link, derived), derived)):
                    info = replace(info, name=derived)
                else:
                    info = discovery.find(models := await discovery.list_models(link, endpoint.model), endpoint.model)
        except TimeoutError:
            pass
        except ProviderError as error:
            if error.failure in (ServerFailure.DOWN, ServerFailure.LOADING, ServerFailure.DROPPED):
                return None
        is_ollama = endpoint.preset.name == "ollama" or f":{_OLLAMA_PORT}" in endpoint.url
        if not info and endpoint.private and (is_ollama or any(model.truncates for model in models)):
            info = discovery.in_ollama(ModelInfo.named(endpoint.model))
        if info and info.assumed:
            emit(Waiting(f"Loading {endpoint.model}"))
            return await discovery.with_real_window(link, info)
        return info or ModelInfo.named(endpoint.model)
