"""Fill in the middle, in each server's own way. `suffix` goes only to Ollama: others take it and ignore it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lca_core.completion.excerpt import Excerpt
from lca_core.llm import failures
from lca_core.llm.model import Model
from lca_core.protocol.errors import ProviderError, ServerFailure
from lca_core.protocol.messages import Json

MOST_TOKENS = 128
TEMPERATURE = 0.1
_OWNERS = {"llamacpp": "llamacpp", "vllm": "vllm", "organization_owner": "lmstudio"}
_PIPED = "<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}<|fim_middle|>"
# For each family of models: its prompt, and the tokens that end its answer.
_FAMILIES = {
    r"qwen(2\.5|3)-?coder": (_PIPED, ["<|endoftext|>", "<|fim_pad|>", "<|file_sep|>"]),
    r"codegemma": (_PIPED, ["<|file_separator|>", "<|fim_prefix|>", "<|fim_suffix|>"]),
    r"starcoder": ("<fim_prefix>{prefix}<fim_suffix>{suffix}<fim_middle>", ["<|endoftext|>", "<file_sep>"]),
    r"codestral": ("[SUFFIX]{suffix}[PREFIX]{prefix}", ["[PREFIX]", "[SUFFIX]"]),
    r"codellama": ("<PRE> {prefix} <SUF>{suffix} <MID>", ["<EOT>"]),
    r"deepseek-coder": (
        "<\uff5cfim\u2581begin\uff5c>{prefix}<\uff5cfim\u2581hole\uff5c>{suffix}<\uff5cfim\u2581end\uff5c>",
        ["<|EOT|>"],
    ),
}


@dataclass(frozen=True, slots=True)
class Filler:
    path: str
    fields: Callable[[Excerpt], Json]
    stops: tuple[str, ...] = ()

    async def fill(self, model: Model, around: Excerpt, seconds: float) -> tuple[str, bool]:
        """The text, and whether it was cut off. Raises ProviderError."""
        body = {"model": model.endpoint.model, "max_tokens": MOST_TOKENS, "temperature": TEMPERATURE, "stream": False}
        # Only one line can be shown in front of other text, and what lies past a blank one is not worth the wait.
        stops = ["\n" if around.tail.strip() else "\n\n", *self.stops]
        await model.connection.connect()
        reply = await model.connection.fetch(self.path, body | self.fields(around) | {"stop": stops}, seconds)
        match reply:
            case {"choices": [{"text": str(text)} as choice, *_]}:
                return text, choice.get("finish_reason") == "length"
            case {"content": str(text)}:
                return text, reply.get("stop_type") == "limit"
        raise failures.unreadable(model.endpoint, json.dumps(reply).encode())


_SUFFIX = Filler("/completions", lambda around: {"prompt": around.prefix or "\n", "suffix": around.suffix})
_INFILL = Filler(
    "/../infill",
    lambda around: {"input_prefix": around.prefix, "input_suffix": around.suffix, "n_predict": MOST_TOKENS},
)


async def filler_for(model: Model) -> Filler | None:
    """None if it can only chat. Raises ProviderError if the server is not there."""
    if model.endpoint.wire != "openai" or model.endpoint.preset.is_cloud:
        return None
    if model.info.truncates:  # It is Ollama, which tells what each model can do.
        return _SUFFIX if model.info.fills else None
    server = "llamacpp" if model.endpoint.is_managed else await _server(model)
    if server == "llamacpp":  # It knows the model's tokens, and refuses if there are none.
        return _INFILL
    for family, (prompt, stops) in _FAMILIES.items() if server in ("vllm", "lmstudio") else ():
        if re.search(family, model.endpoint.model, re.IGNORECASE):
            return _with_tokens(prompt, stops)
    return None


def _with_tokens(prompt: str, stops: list[str]) -> Filler:
    return Filler(
        "/completions",
        lambda around: {"prompt": prompt.format(prefix=around.prefix, suffix=around.suffix)},
        tuple(stops),
    )


async def _server(model: Model) -> str:
    listing: Any = None
    try:
        listing = await model.connection.fetch("/models")
    except ProviderError as error:
        if error.failure not in (ServerFailure.REFUSED, ServerFailure.NO_SUCH_PATH):
            raise
    with suppress(LookupError, TypeError):
        return _OWNERS[listing["data"][0]["owned_by"]]
    return model.endpoint.preset.name
