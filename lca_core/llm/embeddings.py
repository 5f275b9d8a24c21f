"""Asking an OpenAI-compatible server for the vectors of texts."""

import math
from collections.abc import Sequence
from typing import Any

from lca_core.config.endpoint import Endpoint
from lca_core.llm.connection import Connection
from lca_core.protocol.errors import ProviderError, SettingsError

_LONGEST, _SHORTEST = 1_600, 200
"""Characters. The first is about the 512 tokens that small models take."""
_MOST_DIMENSIONS = 16_384
INPUT_ERROR_STATUSES = (400, 413, 422, 500)
"""The statuses with which servers refuse a text, or too many."""
# These models were trained with a word in front that says what a text is for: a query, or a document.
_PREFIXES = {"nomic-embed": ("search_query: ", "search_document: "), "e5-": ("query: ", "passage: ")}


async def embed(
    connection: Connection, endpoint: Endpoint, texts: Sequence[str], query: bool, seconds: float
) -> list[list[float]]:
    """Of the start of each text. Raises LcaError."""
    if endpoint.wire != "openai":
        raise SettingsError(f"{endpoint.name} has no embeddings.", 'Name another provider in "routing.embedding".')
    prefix = next((pair[not query] for name, pair in _PREFIXES.items() if name in endpoint.model.lower()), "")
    await connection.connect()
    longest = _LONGEST
    while True:
        body = {"model": endpoint.model, "input": [prefix + text[:longest] for text in texts]}
        try:
            return _vectors(await connection.fetch("/embeddings", body, seconds, log_body=False), len(texts), endpoint)
        except ProviderError as error:
            # Servers have no common way to say that a text is too long.
            longest = min(longest, max(map(len, texts))) // 2
            if error.status not in INPUT_ERROR_STATUSES or longest < _SHORTEST:
                if error.suggests_resend:
                    error.hint = "`lca index` tries again."
                raise


def _vectors(reply: Any, count: int, endpoint: Endpoint) -> list[list[float]]:
    try:
        vectors = [item["embedding"] for item in sorted(reply["data"], key=lambda item: item.get("index", 0))]
        (width,) = set(map(len, vectors))
        if len(vectors) == count and 0 < width <= _MOST_DIMENSIONS and math.isfinite(sum(map(sum, vectors))):
            return vectors
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        pass
    raise ProviderError(
        f"{endpoint.display_url} did not answer with one vector for each text.",
        f"Check that {endpoint.model} is an embedding model.",
    )
