"""One model that writes suggestions: by filling in the middle while its server allows that, and else by chat."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lca_core.completion import cleaning
from lca_core.completion.excerpt import Excerpt
from lca_core.completion.filling import MOST_TOKENS, TEMPERATURE, Filler
from lca_core.config.schema import Settings
from lca_core.llm.client import ModelClient
from lca_core.llm.fallback import Attempt
from lca_core.llm.model import Model
from lca_core.llm.request import RequestSpec
from lca_core.protocol.errors import ProviderError, ServerFailure
from lca_core.protocol.events import discard
from lca_core.protocol.messages import Json, UserMessage

_CANNOT_FILL = (400, 404, 405, 422, 501)


@dataclass(eq=False, slots=True)
class Writer:
    client: ModelClient
    model: Model
    filler: Filler | None

    async def write(self, around: Excerpt, settings: Settings) -> str:
        """Raises LcaError. Nothing is tried again: the next pause in the typing does that."""
        if self.filler:
            try:
                with self.client.recorded(self.model.endpoint, "completion", _audit_facts(around)):
                    text, cut_off = await self.filler.fill(self.model, around, settings.timeout)
                return cleaning.suggestion(text, around, cut_off)
            except ProviderError as error:
                if error.status not in _CANNOT_FILL and error.failure != ServerFailure.NO_SUCH_PATH:
                    raise
                self.filler = None
        return await self._chat(around, settings)

    async def _chat(self, around: Excerpt, settings: Settings) -> str:
        settings = settings.model_copy(update={"temperature": TEMPERATURE, "reasoning_effort": "auto"})
        spec = RequestSpec("completion", settings, _prompt(), max_tokens=MOST_TOKENS)
        message = UserMessage(f"{around.name}\n```\n{around.prefix}{cleaning.CURSOR}{around.suffix}```")
        reply = await self.client.send(Attempt(self.model, discard), spec, [message], _audit_facts(around))
        if reply.cut_off and not reply.message.text.strip():
            raise ProviderError(
                f"{self.model.endpoint.model} spends its whole reply on reasoning.",
                'Set "routing.completion" to a model that does not reason.',
            )
        return cleaning.suggestion(cleaning.from_chat(reply.message.text, around), around, reply.cut_off)


def _audit_facts(around: Excerpt) -> Json:
    return {"purpose": "completion", "file": around.name}


@cache
def _prompt() -> str:
    return Path(__file__).with_name("prompt.md").read_text(encoding="utf-8").strip()
